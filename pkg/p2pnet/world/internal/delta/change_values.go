package delta

import (
	"bytes"
	"encoding/binary"
	"math"
)

// This file splits a CBOR value into its shape, which goes into the form, and its contents. The value comes back byte for byte.

// A shape is one of these bytes, the head of a float, or the head of a map or short array followed by the shapes of its items.
// Every shape takes at least one byte of the arguments.
const (
	shapeInt   = 0x00 // an integer, as a signed varint
	shapeList  = 0x9f // an array of any length, whose items all have the shape that follows
	shapeBytes = 0xfe // any bytes, after their length
	shapeItem  = 0xff // any CBOR item, as it is
)

// CBOR's major types, and the heads of its floats.
const (
	cborUint   = 0
	cborNegint = 1
	cborBytes  = 2
	cborText   = 3
	cborArray  = 4
	cborMap    = 5
	cborTag    = 6

	cborHalf   = 0xf9
	cborDouble = 0xfb
)

const (
	maxShape      = 512 // bytes
	maxShapeDepth = 6
	maxTuple      = 4  // items of an array whose length is part of its shape
	maxStruct     = 64 // entries of a map whose keys are part of its shape
	// maxMixedFloats bounds the forms of one variable. CBOR gives 0.5 fewer bytes than 0.3, so each float doubles them.
	maxMixedFloats = 4
)

// floatTally follows the floats of the value that is being split.
type floatTally struct {
	plain bool // their widths stay out of the shape
	count int
	head  byte
	mixed bool
}

// Value codes a CBOR value, or any other bytes.
func (f *Fields) Value(data *[]byte) { f.Values(1, func(int) *[]byte { return data }) }

// Values codes n values with one shape. Each that is read has its own memory.
func (f *Fields) Values(n int, at func(i int) *[]byte) {
	switch {
	case n == 0:
	case f.reading:
		f.readValues(n, at)
	default:
		f.writeValues(n, at)
	}
}

func (f *Fields) writeValues(n int, at func(i int) *[]byte) {
	wellFormed := true
	for i := range n {
		data := *at(i)
		f.expanded += len(data)
		wellFormed = wellFormed && len(data) > 0 && cborLength(data) == len(data)
	}
	form, args := len(f.form), len(f.args)
	for _, plain := range []bool{false, true} {
		f.floats = floatTally{plain: plain}
		alike := wellFormed && f.splitAlike(n, func(i int) { f.split(*at(i), 0) })
		if alike && len(f.form)-form <= maxShape && (!f.floats.mixed || f.floats.count <= maxMixedFloats) {
			return
		}
		f.form, f.args = f.form[:form], f.args[:args]
	}
	f.form = append(f.form, shapeBytes)
	for i := range n {
		f.args = append(binary.AppendUvarint(f.args, uint64(len(*at(i)))), *at(i)...)
	}
}

// splitAlike splits n items and keeps the shape of the first. It reports whether they all have that shape.
func (f *Fields) splitAlike(n int, split func(i int)) bool {
	start := len(f.form)
	split(0)
	end := len(f.form)
	for i := 1; i < n; i++ {
		split(i)
		if !bytes.Equal(f.form[start:end], f.form[end:]) {
			return false
		}
		f.form = f.form[:end]
	}
	return true
}

// split takes apart the first item of data, which is well formed, and returns what follows it.
func (f *Fields) split(data []byte, depth int) []byte {
	major, n, size := cborHead(data)
	head, rest := data[:size], data[size:]
	shortest, opens := size == cborHeadSize(n), n > 0 && depth < maxShapeDepth
	switch {
	case major <= cborNegint && shortest && n <= math.MaxInt64:
		f.form, f.args = append(f.form, shapeInt), binary.AppendUvarint(f.args, n<<1|uint64(major))
		return rest
	case head[0] >= cborHalf && !f.floats.plain:
		t := &f.floats
		t.count, t.head, t.mixed = t.count+1, head[0], t.mixed || t.count > 0 && t.head != head[0]
		f.form, f.args = append(f.form, head[0]), append(f.args, head[1:]...)
		return rest
	case opens && (major == cborArray && n <= maxTuple || major == cborMap && n <= maxStruct):
		f.form = append(f.form, head...)
		for range n {
			if major == cborMap {
				key := cborLength(rest)
				f.form, rest = append(f.form, rest[:key]...), rest[key:]
			}
			rest = f.split(rest, depth+1)
		}
		return rest
	case opens && major == cborArray && shortest:
		form, args := len(f.form), len(f.args)
		f.form, f.args = append(f.form, shapeList), binary.AppendUvarint(f.args, n)
		if f.splitAlike(int(n), func(int) { rest = f.split(rest, depth+1) }) {
			return rest
		}
		f.form, f.args = f.form[:form], f.args[:args]
		f.floats.count += int(n) // without the widths of their floats, the items may be alike
	}
	size = cborLength(data)
	f.form, f.args = append(f.form, shapeItem), append(f.args, data[:size]...)
	return data[size:]
}

func (f *Fields) readValues(n int, at func(i int) *[]byte) {
	shape := f.form
	for i := 0; i < n && !f.failed; i++ {
		f.form, f.value = shape, f.value[:0]
		f.join(0)
		f.expanded += len(f.value)
		*at(i) = append([]byte(nil), f.value...)
	}
}

// join appends the item that the next shape and its arguments describe.
func (f *Fields) join(depth int) {
	if len(f.form) == 0 || depth > maxShapeDepth || f.expanded+len(f.value) > maxExpanded {
		f.failed = true
		return
	}
	switch shape := f.form[0]; {
	case shape == shapeInt:
		n := f.takeUvarint(&f.args)
		f.form, f.value = f.form[1:], appendCBORHead(f.value, byte(n&1), n>>1)
	case shape == shapeItem:
		f.form, f.value = f.form[1:], append(f.value, f.takeItem(&f.args)...)
	case shape == shapeBytes:
		f.form, f.value = f.form[1:], append(f.value, f.takeSized(&f.args)...)
	case shape >= cborHalf && shape <= cborDouble:
		f.form, f.value = f.form[1:], append(append(f.value, shape), f.take(&f.args, 2<<(shape-cborHalf))...)
	case shape == shapeList:
		n, item := f.takeCount(&f.args, len(f.args)), f.form[1:]
		f.failed, f.value = f.failed || n == 0, appendCBORHead(f.value, cborArray, uint64(n))
		for i := 0; i < n && !f.failed; i++ {
			f.form = item
			f.join(depth + 1)
		}
	default:
		major, n, size := cborHead(f.form)
		f.failed = f.failed || n == 0 || major != cborArray && major != cborMap
		f.value = append(f.value, f.take(&f.form, size)...)
		for ; n > 0 && !f.failed; n-- {
			if major == cborMap {
				f.value = append(f.value, f.takeItem(&f.form)...)
			}
			f.join(depth + 1)
		}
	}
}

func (f *Fields) takeItem(part *[]byte) []byte {
	size := cborLength(*part)
	f.failed = f.failed || size == 0
	return f.take(part, size)
}

// cborHead reads the head that data starts with. Its size is 0 if it is cut short, or gives no definite number.
func cborHead(data []byte) (major byte, n uint64, size int) {
	if len(data) == 0 {
		return 0, 0, 0
	}
	major, info := data[0]>>5, data[0]&31
	if info < 24 {
		return major, uint64(info), 1
	}
	size = 1 + 1<<(info-24)
	if info > 27 || size > len(data) {
		return 0, 0, 0
	}
	for _, b := range data[1:size] {
		n = n<<8 | uint64(b)
	}
	return major, n, size
}

// cborHeadSize returns the size of the shortest head for n.
func cborHeadSize(n uint64) int {
	switch {
	case n < 24:
		return 1
	case n <= math.MaxUint8:
		return 2
	case n <= math.MaxUint16:
		return 3
	case n <= math.MaxUint32:
		return 5
	}
	return 9
}

func appendCBORHead(dst []byte, major byte, n uint64) []byte {
	major <<= 5
	switch cborHeadSize(n) {
	case 1:
		return append(dst, major|byte(n))
	case 2:
		return append(dst, major|24, byte(n))
	case 3:
		return binary.BigEndian.AppendUint16(append(dst, major|25), uint16(n))
	case 5:
		return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, major|27), n)
}

// cborLength returns the size of the item that data starts with, or 0 if it is cut short or has a part of indefinite length.
func cborLength(data []byte) (length int) {
	for left := uint64(1); left > 0; left-- {
		major, n, size := cborHead(data[length:])
		length += size
		if size == 0 || major >= cborBytes && major <= cborMap && n > uint64(len(data)-length) {
			return 0
		}
		switch major {
		case cborBytes, cborText:
			length += int(n)
		case cborArray:
			left += n
		case cborMap:
			left += 2 * n
		case cborTag:
			left++
		}
	}
	return length
}
