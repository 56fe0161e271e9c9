package stream

import "encoding/binary"

const (
	// A body is shared if it has at least leastShared bytes, and shareAfter bytes wait ahead of it.
	leastShared = 64
	shareAfter  = 256 << 10
)

// tail is the end of an outgoing stream that has not been copied into its buffer,
// because it refers to bodies that other connections send as well.
type tail struct {
	pieces []piece
	bytes  int
	shared int // of bytes
}

type piece struct {
	data   []byte
	shared bool
}

// add appends a message with its length.
func (t *tail) add(head, body []byte, shared bool) {
	size := len(head) + len(body)
	t.bytes += Cost(size)
	if n := len(t.pieces); n == 0 || t.pieces[n-1].shared || len(t.pieces[n-1].data) >= chunkSize {
		t.pieces = append(t.pieces, piece{})
	}
	own := &t.pieces[len(t.pieces)-1]
	own.data = append(binary.AppendUvarint(own.data, uint64(size)), head...)
	if shared {
		t.pieces = append(t.pieces, piece{body, true})
		t.shared += len(body)
	} else {
		own.data = append(own.data, body...)
	}
}

// take removes and returns the first piece. There must be one.
func (t *tail) take() []byte {
	first := t.pieces[0]
	t.pieces[0], t.pieces = piece{}, t.pieces[1:]
	t.bytes -= len(first.data)
	if first.shared {
		t.shared -= len(first.data)
	}
	if t.bytes == 0 {
		t.pieces = nil
	}
	return first.data
}
