package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrMalformed reports a message that breaks the format.
var ErrMalformed = errors.New("malformed message")

// A Reader takes fields off the front of Rest. After a failure it returns zeros, so callers check once, at the end.
type Reader struct {
	Rest   []byte
	failed bool
}

// Err returns ErrMalformed if a field was missing or out of range.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) take(n int) []byte {
	if n > len(r.Rest) {
		r.Rest, r.failed = nil, true
		return nil
	}
	field := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return field
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint32 reads four bytes, highest first.
func (r *Reader) Uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

// Uint64 reads eight bytes, highest first.
func (r *Reader) Uint64() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Varint reads a signed varint, zigzag-coded.
func (r *Reader) Varint() int64 {
	n := r.Number()
	return int64(n>>1) ^ -int64(n&1)
}

// Uvarint reads a varint of at most limit.
func (r *Reader) Uvarint(limit uint64) uint64 {
	v, n := binary.Uvarint(r.Rest)
	if n <= 0 || v > limit {
		r.Rest, r.failed = nil, true
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// Number reads any varint.
func (r *Reader) Number() uint64 { return r.Uvarint(math.MaxUint64) }

// Bytes reads what AppendBytes wrote, if that is at most limit bytes long.
func (r *Reader) Bytes(limit int) []byte { return r.take(int(r.Uvarint(uint64(limit)))) }

// AppendBytes appends s behind its length.
func AppendBytes[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
