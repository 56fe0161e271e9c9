package patch

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// MaxBlock bounds a block's content, and so what one message can inflate to.
	MaxBlock = 32 << 10
	// stepRoom is more than the three numbers of a step take.
	stepRoom = 32
	// Fewer bytes than minDeflated are not worth a compressor.
	minDeflated = 128

	plain    = 0
	deflated = 1
)

// A compressor takes over a megabyte, and a mirror may need one in each frame.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // it fails only for an unknown level
	return w
}}

// Pack returns the blocks that rebuild target. No block has bytes from both sides of one of the
// rising offsets in walls, so the compressed size of one side says nothing about the other.
func Pack(target []byte, copies []Copy, walls []int) [][]byte {
	var p packer
	for at := 0; at < len(target); {
		for len(walls) > 0 && walls[0] <= at {
			walls = walls[1:]
			p.endBlock()
		}
		if len(p.content) >= MaxBlock-stepRoom {
			p.endBlock()
		}
		end := min(len(target), at+MaxBlock-stepRoom-len(p.content))
		if len(walls) > 0 {
			end = min(end, walls[0])
		}
		var next Copy
		if len(copies) > 0 && copies[0].To <= end {
			next, copies, end = copies[0], copies[1:], copies[0].To
		}
		p.addStep(target[at:end], next)
		at = end + next.Size
	}
	p.endBlock()
	return p.blocks
}

type packer struct {
	blocks  [][]byte
	content []byte // of the open block
	cursor  int    // where in the base the last copy ended
	scratch bytes.Buffer
}

func (p *packer) addStep(literal []byte, c Copy) {
	p.content = binary.AppendUvarint(wire.AppendBytes(p.content, literal), uint64(c.Size))
	if c.Size > 0 {
		p.content, p.cursor = binary.AppendVarint(p.content, int64(c.From-p.cursor)), c.From+c.Size
	}
}

func (p *packer) endBlock() {
	if len(p.content) == 0 {
		return
	}
	mode, body := byte(plain), p.content
	if len(body) >= minDeflated {
		w, _ := compressors.Get().(*flate.Writer)
		p.scratch.Reset()
		w.Reset(&p.scratch)
		_, _ = w.Write(body) // a bytes.Buffer takes everything
		_ = w.Close()
		compressors.Put(w)
		if p.scratch.Len() < len(body) {
			mode, body = deflated, p.scratch.Bytes()
		}
	}
	p.blocks, p.content = append(p.blocks, slices.Concat([]byte{mode}, body)), p.content[:0]
}

// Builder rebuilds a target from its blocks. It never holds more than the size that it was given.
type Builder struct {
	base, data []byte
	size       int
	cursor     int

	inflater io.Reader
	content  bytes.Buffer
}

// NewBuilder returns a builder for a target of size bytes. The base must not change while it is in use.
func NewBuilder(base []byte, size int) *Builder { return &Builder{base: base, size: size} }

// Bytes returns what has been rebuilt so far.
func (b *Builder) Bytes() []byte { return b.data }

// Add applies the next block.
func (b *Builder) Add(block []byte) error {
	content, err := b.open(block)
	if err != nil {
		return err
	}
	for r := (wire.Reader{Rest: content}); len(r.Rest) > 0; {
		literal, size := r.Bytes(MaxBlock), int(r.Uvarint(uint64(len(b.base))))
		from := int64(b.cursor)
		if size > 0 {
			from += r.Varint()
		}
		if r.Err() != nil || from < 0 || from > int64(len(b.base)-size) {
			return wire.ErrMalformed
		}
		b.cursor = int(from) + size
		if err := errors.Join(b.Append(literal), b.Append(b.base[from:b.cursor])); err != nil {
			return wire.ErrMalformed
		}
	}
	return nil
}

// Append adds bytes that came as they are.
func (b *Builder) Append(data []byte) error {
	if len(data) > b.size-len(b.data) {
		return wire.ErrMalformed
	}
	if need := len(b.data) + len(data); need > cap(b.data) {
		// Doubling copies less than append would, and memory still follows what has arrived.
		b.data = slices.Grow(b.data, min(need, b.size-need)+len(data))
	}
	b.data = append(b.data, data...)
	return nil
}

func (b *Builder) open(block []byte) ([]byte, error) {
	switch {
	case len(block) < 2 || len(block) > 1+MaxBlock || block[0] > deflated:
		return nil, wire.ErrMalformed
	case block[0] == plain:
		return block[1:], nil
	}
	source := bytes.NewReader(block[1:])
	if inflater, ok := b.inflater.(flate.Resetter); ok {
		_ = inflater.Reset(source, nil) // it never fails
	} else {
		b.inflater = flate.NewReader(source)
	}
	b.content.Reset()
	n, err := b.content.ReadFrom(io.LimitReader(b.inflater, MaxBlock+1))
	if err != nil || n > MaxBlock || source.Len() > 0 {
		return nil, wire.ErrMalformed
	}
	return b.content.Bytes(), nil
}
