package delta

import (
	"encoding/binary"
	"math/bits"
)

// maxField is the most bits that one load can read.
const maxField = 56

// bitWriter appends fields to a buffer, lowest bit first.
type bitWriter struct {
	data    []byte
	pending uint64
	used    uint // bits of pending
}

func (w *bitWriter) put(v uint64, width uint) {
	w.pending |= v << w.used
	w.used += width
	if w.used >= 64 {
		w.data = binary.LittleEndian.AppendUint64(w.data, w.pending)
		w.used -= 64
		w.pending = v >> (width - w.used)
	}
}

func (w *bitWriter) putFlag(set bool) { w.put(bitOf(set), 1) }

// putNumber writes v in the exponential Golomb code of that order. Any v up to 1<<63 fits.
func (w *bitWriter) putNumber(v uint64, order uint) {
	v += 1 << order
	width := uint(bits.Len64(v)) - 1
	w.put(1<<(width-order), width-order+1)
	w.put(v&^(1<<width), width)
}

func (w *bitWriter) size() int { return len(w.data) + int(w.used+7)/8 }

// finish pads the last byte with zeros, and returns all of the bytes.
func (w *bitWriter) finish() []byte {
	size := w.size()
	w.data = binary.LittleEndian.AppendUint64(w.data, w.pending)[:size]
	w.pending, w.used = 0, 0
	return w.data
}

// bitReader reads what a bitWriter wrote. Past the end it reads zeros, and failed reports that.
type bitReader struct {
	data []byte
	at   uint // in bits
}

// peek returns at least the next maxField bits.
func (r *bitReader) peek() uint64 {
	rest := r.data[min(int(r.at/8), len(r.data)):]
	if len(rest) >= 8 {
		return binary.LittleEndian.Uint64(rest) >> (r.at % 8)
	}
	var last [8]byte
	copy(last[:], rest)
	return binary.LittleEndian.Uint64(last[:]) >> (r.at % 8)
}

func (r *bitReader) get(width uint) uint64 {
	if width > maxField {
		low := r.get(maxField)
		return low | r.get(width-maxField)<<maxField
	}
	v := r.peek() & (1<<width - 1)
	r.at += width
	return v
}

func (r *bitReader) flag() bool { return r.get(1) == 1 }

func (r *bitReader) number(order uint) uint64 {
	zeros := min(uint(bits.TrailingZeros64(r.peek())), maxField)
	r.at += zeros
	if zeros == maxField { // one load does not show the end of so many
		more := uint(bits.TrailingZeros64(r.peek()))
		r.at, zeros = r.at+more, zeros+more
	}
	width := order + zeros
	if width > 63 {
		r.fail()
		return 0
	}
	r.at++
	return r.get(width) + 1<<width - 1<<order
}

func (r *bitReader) fail() { r.at = 8*uint(len(r.data)) + 1 }

func (r *bitReader) failed() bool { return r.at > 8*uint(len(r.data)) }

// done reports whether only padding is left.
func (r *bitReader) done() bool { return r.at+8 > 8*uint(len(r.data)) && r.peek() == 0 }

func bitOf(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// foldSign maps 0, -1, 1, -2 to 0, 1, 2, 3.
func foldSign(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

func unfoldSign(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// typicalWidth follows the widths of a message's differences, in sixteenths of a bit. Each width is coded against it.
type typicalWidth int

const firstWidth typicalWidth = 5 << 4

func (t *typicalWidth) put(w *bitWriter, width uint8) {
	v := foldSign(int64(width)-int64(*t+8)>>4) + 2
	n := uint(bits.Len64(v)) - 1
	w.put((v&^(1<<n)<<1|1)<<(n-1), 2*n) // putNumber of order 1, as one field because this is the hot path
	t.follow(width)
}

func (t *typicalWidth) get(r *bitReader) uint {
	width := unfoldSign(r.number(1)) + int64(*t+8)>>4
	if width < 0 || width > maxField {
		r.fail()
		return 0
	}
	t.follow(uint8(width))
	return uint(width)
}

func (t *typicalWidth) follow(width uint8) { *t += (typicalWidth(width)<<4 - *t + 2) >> 2 }
