// Package capturefile writes and reads captures. docs/spec/captures.md has the format.
package capturefile

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"
)

const (
	magic   = "P2PCAP\r\n"
	version = 1

	preambleSize = len(magic) + 2
	headSize     = 1 + 8 + 4 + 4 + crc32.Size

	// MaxChunk is the most bytes in a chunk before compression, and so in the state of a session.
	MaxChunk = 256 << 20
	// maxTime is about 139 years, as for the times of the world.
	maxTime = (1 << 42) * time.Millisecond
)

// ErrDamaged means that a file is no capture, or not the one that was written.
var ErrDamaged = errors.New("bad capture")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ChunkKind says what a chunk holds.
type ChunkKind byte

// The kinds of chunk. A reader skips those that it does not know.
const (
	headerChunk ChunkKind = iota + 1
	StateChunk
	SecondChunk
	endChunk
)

// Chunk is a part of a capture, before compression.
type Chunk struct {
	Kind ChunkKind
	Time time.Duration // on the session's clock: that of a state, or the end of a second
	Body []byte
}

// Writer writes a capture. Each chunk is one Write, so a crash cuts off at most one.
type Writer struct {
	to     io.Writer
	packer *flate.Writer
	buffer bytes.Buffer
	sum    uint32
	last   time.Duration
}

// NewWriter starts a capture.
func NewWriter(to io.Writer, header *Header) (*Writer, error) {
	w := &Writer{to: to}
	w.packer, _ = flate.NewWriter(&w.buffer, flate.BestSpeed) // only a wrong level fails
	if _, err := to.Write(binary.BigEndian.AppendUint16([]byte(magic), version)); err != nil {
		return nil, err
	}
	return w, w.Write(header.chunk())
}

func (w *Writer) Write(c Chunk) error {
	w.buffer.Reset()
	w.buffer.Write(make([]byte, headSize))
	w.packer.Reset(&w.buffer)
	_, _ = w.packer.Write(c.Body) // a buffer takes everything
	_ = w.packer.Close()

	data := w.buffer.Bytes()
	head := binary.BigEndian.AppendUint64(append(data[:0], byte(c.Kind)), uint64(c.Time.Milliseconds()))
	head = binary.BigEndian.AppendUint32(head, uint32(len(data)-headSize))
	head = binary.BigEndian.AppendUint32(head, uint32(len(c.Body)))
	w.sum = crc32.Update(w.sum, castagnoli, head)
	binary.BigEndian.PutUint32(data[len(head):], w.sum)
	w.sum, w.last = crc32.Update(w.sum, castagnoli, data[headSize:]), c.Time
	_, err := w.to.Write(binary.BigEndian.AppendUint32(data, w.sum))
	return err
}

// End marks the capture as complete.
func (w *Writer) End() error { return w.Write(Chunk{Kind: endChunk, Time: w.last}) }

// head is the start of a chunk in a file.
type head struct {
	kind         ChunkKind
	time         time.Duration
	stored, size int64
	offset       int64
}

func (h *head) end() int64 { return h.offset + headSize + h.stored + crc32.Size }

func parseHead(b []byte, offset int64) (head, error) {
	millis := binary.BigEndian.Uint64(b[1:])
	h := head{
		kind: ChunkKind(b[0]), time: time.Duration(millis) * time.Millisecond, offset: offset,
		stored: int64(binary.BigEndian.Uint32(b[9:])), size: int64(binary.BigEndian.Uint32(b[13:])),
	}
	if millis > uint64(maxTime/time.Millisecond) || h.size > MaxChunk {
		return h, fmt.Errorf("%w: the chunk at byte %d has an impossible time or size", ErrDamaged, offset)
	}
	return h, nil
}

// chunkReader reads the chunks of a file whose checksums have been checked.
type chunkReader struct {
	from     io.ReaderAt
	offset   int64
	unpacker io.ReadCloser
	body     bytes.Buffer
}

func (r *chunkReader) nextHead() (head, error) {
	var b [headSize]byte
	if _, err := r.from.ReadAt(b[:], r.offset); err != nil {
		return head{}, err
	}
	h, err := parseHead(b[:], r.offset)
	r.offset = h.end()
	return h, err
}

// read returns a chunk's body, which is valid until the next call.
func (r *chunkReader) read(h head) ([]byte, error) {
	stored := io.NewSectionReader(r.from, h.offset+headSize, h.stored)
	if again, ok := r.unpacker.(flate.Resetter); ok {
		_ = again.Reset(stored, nil) // it cannot fail
	} else {
		r.unpacker = flate.NewReader(stored)
	}
	r.body.Reset()
	n, err := r.body.ReadFrom(io.LimitReader(r.unpacker, h.size+1))
	if err == nil && n != h.size {
		err = errors.New("its size is wrong")
	}
	if err != nil {
		return nil, h.malformed(err)
	}
	return r.body.Bytes(), nil
}

func (h *head) malformed(cause error) error {
	return fmt.Errorf("%w: the chunk at byte %d is malformed: %w", ErrDamaged, h.offset, cause)
}
