package delta

import (
	"errors"
	"math"
	"math/bits"
)

// This file codes the samples of motion variables. A message stands alone, and says what each value is,
// so that a host or a tool that has not declared a variable can pass it on and show it.

// Kind is what a motion variable holds.
type Kind uint8

// The kinds, as they are numbered on the wire. Those from Float on are quantized.
const (
	Bool Kind = iota
	Int
	Uint
	Float
	Vector
	Rotation
)

// The bounds of a Column's Exponent, and of its name.
const (
	MinExponent = -64
	MaxExponent = 63
	maxVarName  = 128
)

// ErrBadVars means a malformed message of motion variables.
var ErrBadVars = errors.New("malformed motion variables")

// Parts returns how many numbers a value has.
func (k Kind) Parts() int { return [...]int{1, 1, 1, 1, 3, 4}[k] }

// Quantized reports whether a value is a multiple of a step, and not exact.
func (k Kind) Quantized() bool { return k >= Float }

// Column is what the samples of one variable share.
type Column struct {
	Name     string
	Kind     Kind
	Exponent int8 // the step of a quantized value is 2 to this power
}

// VarSample is the value of one object's variable, and since when it has had it.
type VarSample struct {
	Column
	ID     uint64
	Millis int64
	Rest   bool
	Parts  [4]int64
}

// AppendVars codes as many of the samples as fit into limit bytes. Those of one column must be together, by rising id.
func AppendVars(dst []byte, samples []*VarSample, limit int) (data []byte, count int) {
	w := bitWriter{data: dst}
	var millis int64
	var widths [4]uint
	for i, s := range samples {
		before := w
		id := uint64(0)
		sameColumn := i > 0 && samples[i-1].Column == s.Column
		if i > 0 {
			w.putFlag(sameColumn)
		}
		if sameColumn {
			id = samples[i-1].ID
		} else {
			widths = columnWidths(samples[i:])
			s.put(&w, widths)
		}
		w.putNumber(s.ID-id-1, 0)
		w.putFlag(s.Millis != millis)
		if s.Millis != millis {
			w.putNumber(foldSign(s.Millis-millis), 4)
			millis = s.Millis
		}
		w.putFlag(s.Rest)
		for part, width := range widths[:s.Kind.Parts()] {
			w.put(foldSign(s.Parts[part]), width)
		}
		if w.size()-len(dst) > limit {
			return before.finish(), i
		}
	}
	return w.finish(), len(samples)
}

// columnWidths returns the bits that each part needs in the first sample's column.
func columnWidths(samples []*VarSample) (widths [4]uint) {
	for _, s := range samples {
		if s.Column != samples[0].Column {
			break
		}
		for i, part := range s.Parts {
			widths[i] = max(widths[i], uint(bits.Len64(foldSign(part))))
		}
	}
	return widths
}

func (c Column) put(w *bitWriter, widths [4]uint) {
	w.putNumber(uint64(len(c.Name)-1), 2)
	for i := range len(c.Name) {
		w.put(uint64(c.Name[i]), 8)
	}
	w.put(uint64(c.Kind), 3)
	if c.Kind.Quantized() {
		w.put(uint64(int(c.Exponent)-MinExponent), 7)
	}
	for _, width := range widths[:c.Kind.Parts()] {
		w.putNumber(uint64(width), 2)
	}
}

func readColumn(r *bitReader) (c Column, widths [4]uint, ok bool) {
	length := r.number(2) + 1
	if length > maxVarName {
		return c, widths, false
	}
	var name [maxVarName]byte
	for i := range length {
		name[i] = byte(r.get(8))
	}
	c.Name, c.Kind = string(name[:length]), Kind(r.get(3))
	if c.Kind > Rotation {
		return c, widths, false
	}
	if c.Kind.Quantized() {
		c.Exponent = int8(int(r.get(7)) + MinExponent)
	}
	for i := range c.Kind.Parts() {
		width := r.number(2)
		if width > 64 {
			return c, widths, false
		}
		widths[i] = uint(width)
	}
	return c, widths, true
}

// ReadVars calls visit for each sample of a message, up to the first that is malformed.
func ReadVars(data []byte, visit func(VarSample)) error {
	r := bitReader{data: data}
	var s VarSample
	var widths [4]uint
	for first := true; !r.done(); first = false {
		if first || !r.flag() {
			var ok bool
			if s.Column, widths, ok = readColumn(&r); !ok {
				return ErrBadVars
			}
			s.ID = 0
		}
		skipped, step := r.number(0), int64(0)
		if r.flag() {
			step = unfoldSign(r.number(4))
		}
		s.Rest = r.flag()
		for i, width := range widths {
			s.Parts[i] = unfoldSign(r.get(width))
		}
		if r.failed() || skipped >= math.MaxInt64-s.ID || step < -s.Millis || step > MaxMillis-s.Millis {
			return ErrBadVars
		}
		s.ID, s.Millis = s.ID+skipped+1, s.Millis+step
		visit(s)
	}
	return nil
}
