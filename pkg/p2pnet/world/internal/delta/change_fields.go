package delta

import (
	"encoding/binary"
	"math"
)

// Fields takes one change apart, or puts it together again. One function describes a change for both
// directions, by passing each of its fields to a method here. Writing leaves the fields as they are.
//
// A change has two parts. Its form is what many changes have in common: which fields are set, names, and the
// structure of values. A form travels once. Its arguments are the rest, and travel each time.
type Fields struct {
	reading, failed bool
	form, args      []byte // what has been written, or what is left to read
	flags           uint64
	flagCount       int
	expanded        int // about how much memory the change takes when it is read

	series       int
	id           uint64 // when reading, the difference from the last id of the series
	counters     [maxCounters]counter
	counterCount int

	history *batchHistory // only when reading
	past    *formHistory

	floats floatTally
	value  []byte // scratch
}

const (
	// IDSeries is how many series of ids a batch follows at once.
	IDSeries    = 4
	maxCounters = 5
	// itemMemory is what each item of a collection is taken to cost beyond its bytes.
	itemMemory = 16
)

// counter is a number that is coded as a difference, and its place in the arguments.
type counter struct {
	at    int
	value uint64
}

type integer interface {
	~uint8 | ~uint32 | ~uint64 | ~int | ~int64
}

// Reading reports whether the fields are being filled in.
func (f *Fields) Reading() bool { return f.reading }

// Flag puts a bit in the form, and returns it. A change has at most 64.
func (f *Fields) Flag(set bool) bool {
	bit := uint64(1) << f.flagCount
	f.flagCount++
	if set && !f.reading {
		f.flags |= bit
	}
	return f.flags&bit != 0
}

// Bool is Flag for a field.
func (f *Fields) Bool(v *bool) {
	if set := f.Flag(*v); f.reading {
		*v = set
	}
}

// ID codes the id that the change is about, as its difference from the last one in the same series.
// Each change has exactly one.
func ID[T ~uint64](f *Fields, series int, id *T) {
	if f.reading {
		f.history.ids[series] += f.id
		*id = T(f.history.ids[series])
	} else {
		f.series, f.id = series, uint64(*id)
	}
}

// Fixed codes a number that is the same in many changes.
func Fixed[T integer](f *Fields, v *T) { codeNumber(f, &f.form, v) }

// Number codes a number that differs from change to change. Zero takes no room.
func Number[T integer](f *Fields, v *T) { codeNumber(f, &f.args, v) }

func codeNumber[T integer](f *Fields, part *[]byte, v *T) {
	switch {
	case !f.Flag(*v != 0):
	case f.reading:
		setNumber(f, v, f.takeUvarint(part))
	default:
		*part = binary.AppendUvarint(*part, uint64(*v))
	}
}

func setNumber[T integer](f *Fields, v *T, n uint64) {
	*v = T(n)
	f.failed = f.failed || uint64(*v) != n
}

// Counter codes a number that is near that of the last change with the same form, such as a time. A change has at most five.
func Counter[T integer](f *Fields, v *T) {
	if !f.Flag(*v != 0) {
		return
	}
	if f.reading {
		last := &f.past.counters[f.counterCount]
		*last += unfoldStep(f.takeUvarint(&f.args))
		setNumber(f, v, *last)
	} else {
		f.counters[f.counterCount] = counter{len(f.args), uint64(*v)}
	}
	f.counterCount++
}

// Int codes a signed number among the arguments, and returns it. It uses no flag, so it may be called in a loop.
func (f *Fields) Int(n int) int {
	if f.reading {
		return int(unfoldStep(f.takeUvarint(&f.args)))
	}
	f.args = binary.AppendVarint(f.args, int64(n))
	return n
}

// Count codes the size of a collection among the arguments, and returns it. Reading fails beyond most.
func (f *Fields) Count(n, most int) int { return f.count(&f.args, n, most) }

// FixedCount is Count for a size that belongs to the form.
func (f *Fields) FixedCount(n, most int) int { return f.count(&f.form, n, most) }

func (f *Fields) count(part *[]byte, n, most int) int {
	if f.reading {
		n = f.takeCount(part, most)
	} else {
		*part = binary.AppendUvarint(*part, uint64(n))
	}
	f.expanded += n * itemMemory
	return n
}

// Name codes a text that is the same in many changes. It uses no flag.
func (f *Fields) Name(s *string) { f.text(&f.form, s) }

// Text codes a text that differs from change to change. An empty one takes no room.
func (f *Fields) Text(s *string) {
	if f.Flag(*s != "") {
		f.text(&f.args, s)
	}
}

func (f *Fields) text(part *[]byte, s *string) {
	if f.reading {
		*s = string(f.takeSized(part))
	} else {
		*part = append(binary.AppendUvarint(*part, uint64(len(*s))), *s...)
	}
}

// How a float is coded. The form has two bits for each.
const (
	floatIsZero = iota
	floatIsOne
	floatIsSingle
	floatIsDouble
)

// Floats codes up to four floats exactly, each in the fewest of 0, 4 and 8 bytes.
func (f *Fields) Floats(v []float64) {
	if f.reading {
		f.readFloats(v)
		return
	}
	var widths byte
	for i, x := range v {
		width := byte(floatIsDouble)
		switch bits := math.Float64bits(x); {
		case bits == 0:
			width = floatIsZero
		case x == 1:
			width = floatIsOne
		case float64(float32(x)) == x:
			width, f.args = floatIsSingle, binary.BigEndian.AppendUint32(f.args, math.Float32bits(float32(x)))
		default:
			f.args = binary.BigEndian.AppendUint64(f.args, bits)
		}
		widths |= width << (2 * i)
	}
	f.form = append(f.form, widths)
}

func (f *Fields) readFloats(v []float64) {
	widths := f.takeFixed(&f.form, 1)
	for i := range v {
		switch widths >> (2 * i) & 3 {
		case floatIsZero:
			v[i] = 0
		case floatIsOne:
			v[i] = 1
		case floatIsSingle:
			v[i] = float64(math.Float32frombits(uint32(f.takeFixed(&f.args, 4))))
		default:
			v[i] = math.Float64frombits(f.takeFixed(&f.args, 8))
		}
	}
}

// The take methods remove something from the start of a part. If it is not there they fail, and return nothing.

func (f *Fields) take(part *[]byte, n int) []byte {
	if f.failed || n > len(*part) {
		f.failed = true
		return nil
	}
	taken := (*part)[:n]
	*part = (*part)[n:]
	return taken
}

func (f *Fields) takeFixed(part *[]byte, size int) (n uint64) {
	for _, b := range f.take(part, size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (f *Fields) takeUvarint(part *[]byte) uint64 {
	n, size := binary.Uvarint(*part)
	if f.failed || size <= 0 {
		f.failed = true
		return 0
	}
	*part = (*part)[size:]
	return n
}

func (f *Fields) takeCount(part *[]byte, most int) int {
	n := f.takeUvarint(part)
	if n > uint64(most) {
		f.failed = true
		return 0
	}
	return int(n)
}

func (f *Fields) takeSized(part *[]byte) []byte { return f.take(part, f.takeCount(part, len(*part))) }

// foldStep is the zigzag coding of a difference: 0, -1, 1, -2 are 0, 1, 2, 3.
func foldStep(n uint64) uint64 { return n<<1 ^ -(n >> 63) }

func unfoldStep(n uint64) uint64 { return n>>1 ^ -(n & 1) }
