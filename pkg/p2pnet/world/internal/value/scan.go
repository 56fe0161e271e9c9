package value

import (
	"encoding/binary"
	"iter"
	"math"
)

// This file finds the items of CBOR arrays and maps without decoding them, which would allocate for each.

// CBOR's major types, and the bytes that stand alone.
const (
	majorUint   = 0
	majorNegint = 1
	majorBytes  = 2
	majorText   = 3
	majorArray  = 4
	majorMap    = 5
	majorTag    = 6

	cborNull  = 0xf6
	cborHalf  = 0xf9
	cborBreak = 0xff

	unknownLength = math.MaxUint64 // the contents run up to a break
	maxHead       = 9
)

func appendHead(dst []byte, major byte, n int) []byte {
	major <<= 5
	switch {
	case n < 24:
		return append(dst, major|byte(n))
	case n < 1<<8:
		return append(dst, major|24, byte(n))
	case n < 1<<16:
		return binary.BigEndian.AppendUint16(append(dst, major|25), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(n))
}

// AppendArrayHead appends the start of an array of n items.
func AppendArrayHead(dst []byte, n int) []byte { return appendHead(dst, majorArray, n) }

// Byte returns the encoding of a small number.
func Byte(n uint8) []byte { return appendHead(nil, majorUint, int(n)) }

// ReadByte returns the number in data, and whether that is one from 0 to 255. No data reads as 0.
func ReadByte(data []byte) (uint8, bool) {
	major, n, _ := readHead(data)
	return uint8(n), major == majorUint && n <= math.MaxUint8
}

// readHead returns the type and the number that data starts with. Any bytes are safe to give it.
func readHead(data []byte) (major byte, n uint64, rest []byte) {
	if len(data) == 0 {
		return 0, 0, nil
	}
	major, info, rest := data[0]>>5, data[0]&31, data[1:]
	switch {
	case info < 24:
		return major, uint64(info), rest
	case info > 27:
		return major, unknownLength, rest
	}
	width := min(1<<(info-24), len(rest))
	for _, b := range rest[:width] {
		n = n<<8 | uint64(b)
	}
	return major, n, rest[width:]
}

// isNumber reports whether data is exactly one integer or float.
func isNumber(data []byte) bool {
	if len(data) == 0 {
		return false
	}
	major, info := data[0]>>5, data[0]&31
	if info < 24 {
		return major <= majorNegint && len(data) == 1
	}
	return info <= 27 && len(data) == 1+1<<(info-24) && (major <= majorNegint || data[0] >= cborHalf)
}

// skipItem returns what follows the first item of data, which the codec must have found well formed.
func skipItem(data []byte) []byte {
	for left := uint64(1); left > 0; left-- {
		major, n, rest := readHead(data)
		data = rest
		switch {
		case major == majorTag:
			left++
		case major < majorBytes || major > majorTag:
		case n == unknownLength:
			for data[0] != cborBreak {
				data = skipItem(data)
			}
			data = data[1:]
		case major == majorArray:
			left += n
		case major == majorMap:
			left += 2 * n
		default:
			data = data[n:]
		}
	}
	return data
}

// itemsOf yields a well-formed array's items, or a map's keys and values in turn. Null has none.
func itemsOf(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, _, data := readHead(value); len(data) > 0 && data[0] != cborBreak; {
			rest := skipItem(data)
			if !yield(data[:len(data)-len(rest)]) {
				return
			}
			data = rest
		}
	}
}

// MostItems returns how many items value has if it is an array, or an upper bound if its head does not say.
func MostItems(value []byte) int {
	if major, n, rest := readHead(value); major == majorArray {
		return int(min(n, uint64(len(rest))))
	}
	return 0
}
