package stream

import (
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/ring"
)

const chunkSize = 8 << 10

type chunk [chunkSize]byte

// Connections share their chunks, so that an idle one holds none.
var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// A Buffer holds a stretch of an endless stream of bytes. It spends memory
// only on the chunks that were written to.
type Buffer struct {
	chunks ring.Queue[*chunk]
	first  uint64 // the index in the stream of chunks.At(0)
	end    uint64 // one more than the highest offset written
}

// from returns the rest of the chunk that holds offset, which must have been
// written and not discarded.
func (b *Buffer) from(offset uint64) []byte {
	return (*b.chunks.At(int(offset/chunkSize - b.first)))[offset%chunkSize:]
}

// room is like from, but provides the chunk if it is missing.
func (b *Buffer) room(offset uint64) []byte {
	i := int(offset/chunkSize - b.first)
	for b.chunks.Len() <= i {
		b.chunks.Push()
	}
	slot := b.chunks.At(i)
	if *slot == nil {
		*slot, _ = chunkPool.Get().(*chunk)
	}
	return (*slot)[offset%chunkSize:]
}

func (b *Buffer) writeAt(offset uint64, data []byte) {
	for len(data) > 0 {
		n := copy(b.room(offset), data)
		offset, data = offset+uint64(n), data[n:]
	}
	b.end = max(b.end, offset)
}

// Write appends data.
func (b *Buffer) Write(data []byte) { b.writeAt(b.end, data) }

// End returns the offset after the last byte.
func (b *Buffer) End() uint64 { return b.end }

// Shrink frees what a past burst left behind.
func (b *Buffer) Shrink() { b.chunks.Shrink() }

// AppendTo appends size bytes from offset to dst.
func (b *Buffer) AppendTo(dst []byte, offset uint64, size int) []byte {
	for size > 0 {
		part := b.from(offset)
		n := min(size, len(part))
		dst = append(dst, part[:n]...)
		offset, size = offset+uint64(n), size-n
	}
	return dst
}

// Discard frees the bytes below offset.
func (b *Buffer) Discard(offset uint64) {
	keep := offset / chunkSize
	for ; b.chunks.Len() > 0 && (b.first < keep || offset == b.end); b.first++ {
		if c := *b.chunks.At(0); c != nil {
			chunkPool.Put(c)
		}
		b.chunks.Pop()
	}
	b.first = keep
}
