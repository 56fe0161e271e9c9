package world

import (
	"cmp"
	"fmt"
	"math"
	"reflect"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

const (
	defaultPrecision           = 0.001
	minPrecision, maxPrecision = 1e-12, 1e12
	maxSteps                   = 1 << 62 // in a quantized number
)

// Streamable is what a MotionVar can hold. Floats, vectors and rotations are blended, and the others are stepped.
type Streamable interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | geom.Vec3 | geom.Quat
}

// MotionVar is a variable that travels with an object's motion, such as its animation, aim or scale. It may be set
// in every frame: its latest value is sent with the samples, and follows exactly once it stops changing.
//
// Tools, snapshots and peers of the first release see an ordinary variable with the latest value.
type MotionVar[T Streamable] struct {
	decl   *varDecl
	column delta.Column
}

// NewMotionVar declares a motion variable. While a float, or a component of a vector or rotation, keeps changing,
// it is sent to within precision, for which 0 means a thousandth. A bad name or precision is reported by each Set.
func NewMotionVar[T Streamable](w *World, name string, precision float64) *MotionVar[T] {
	v := &MotionVar[T]{NewVar[T](w, name).decl, delta.Column{Name: name, Kind: kindOf[T]()}}
	precision = cmp.Or(precision, defaultPrecision)
	switch {
	case v.decl.err != nil:
		return v
	case !(precision >= minPrecision && precision <= maxPrecision):
		v.decl.err = fmt.Errorf("%w: the precision of %q is %v, and must be from %v to %v",
			p2pnet.ErrBadConfig, name, precision, minPrecision, maxPrecision)
	case v.column.Kind.Quantized():
		v.column.Exponent = int8(math.Ilogb(precision)) // a power of two keeps the values short in CBOR too
	}
	w.replica.motionVars.declared[name] = true
	return v
}

// Set writes o's value. Only its mover may, whether or not the object is moving.
func (v *MotionVar[T]) Set(o *Object, value T) error {
	if o.isRoot() { // it has no motion to travel with
		return v.decl.write(o, edit{}, value)
	}
	if err := cmp.Or(v.decl.err, o.movable()); err != nil {
		return err
	}
	parts, ok := quantize(value, v.column)
	if !ok {
		return fmt.Errorf("%w value for %q: %v is not finite, or too large for its precision", ErrInvalid, v.decl.name, value)
	}
	data, err := codec.Marshal(value)
	if err != nil {
		return fmt.Errorf("%w value for %q: %w", ErrInvalid, v.decl.name, err)
	}
	return o.world.setMotionVar(o, delta.VarSample{Column: v.column, Parts: parts}, data)
}

// Get returns the value to draw in this frame: on o's mover the latest, elsewhere that of the moment which Pose shows.
// It returns the zero value if o has none, or is nil.
func (v *MotionVar[T]) Get(o *Object) T {
	c := o.cell(v.decl.name)
	if c == nil {
		return decode[T](nil)
	}
	s := c.stream
	if s == nil || !s.current() || len(s.timeline) == 0 || !o.delayed() {
		return decode[T](c.Bytes())
	}
	from, to, share := s.timeline.at(o.renderTime())
	if !v.column.Kind.Quantized() || from == nil || to == nil {
		return decode[T](from)
	}
	return blendValues(decode[T](from), decode[T](to), share)
}

// Initial returns value as a first value for Spec.Vars.
func (v *MotionVar[T]) Initial(value T) Initial { return v.decl.initial(value) }

func kindOf[T Streamable]() delta.Kind {
	switch v := reflect.Zero(reflect.TypeFor[T]()); {
	case v.Type() == reflect.TypeFor[geom.Vec3]():
		return delta.Vector
	case v.Type() == reflect.TypeFor[geom.Quat]():
		return delta.Rotation
	case v.CanFloat():
		return delta.Float
	case v.CanInt():
		return delta.Int
	case v.CanUint():
		return delta.Uint
	}
	return delta.Bool
}

// quantize returns a value's parts as they are streamed, unless they are out of range.
func quantize[T Streamable](value T, column delta.Column) (parts [4]int64, ok bool) {
	var numbers [4]float64
	switch v := reflect.ValueOf(&value).Elem(); column.Kind {
	case delta.Bool:
		if v.Bool() {
			parts[0] = 1
		}
		return parts, true
	case delta.Int:
		return [4]int64{v.Int()}, true
	case delta.Uint:
		return [4]int64{int64(v.Uint())}, true
	case delta.Float:
		numbers[0] = v.Float()
	case delta.Vector, delta.Rotation:
		for i := range v.NumField() {
			numbers[i] = v.Field(i).Float()
		}
	}
	for i, number := range numbers {
		steps := math.Round(math.Ldexp(number, -int(column.Exponent)))
		if !(math.Abs(steps) <= maxSteps) {
			return parts, false
		}
		parts[i] = int64(steps)
	}
	return parts, true
}

// encodeSample returns a streamed value as the CBOR that a variable holds.
func encodeSample(s *delta.VarSample) []byte {
	part := func(i int) float64 { return math.Ldexp(float64(s.Parts[i]), int(s.Exponent)) }
	var value any
	switch s.Kind {
	case delta.Bool:
		value = s.Parts[0] != 0
	case delta.Int:
		value = s.Parts[0]
	case delta.Uint:
		value = uint64(s.Parts[0])
	case delta.Float:
		value = part(0)
	case delta.Vector:
		value = geom.Vec3{X: part(0), Y: part(1), Z: part(2)}
	case delta.Rotation:
		value = geom.Quat{X: part(0), Y: part(1), Z: part(2), W: part(3)}.Unit()
	}
	data, _ := codec.Marshal(value) // none of these types can fail
	return data
}

// blendValues returns the value that is share of the way from one float, vector or rotation to another.
func blendValues[T Streamable](from, to T, share float64) T {
	switch a := any(&from).(type) {
	case *geom.Vec3:
		b, _ := any(to).(geom.Vec3)
		*a = a.Lerp(b, share)
	case *geom.Quat:
		b, _ := any(to).(geom.Quat)
		*a = a.Slerp(b, share)
	default:
		v := reflect.ValueOf(a).Elem()
		v.SetFloat(v.Float() + (reflect.ValueOf(to).Float()-v.Float())*share)
	}
	return from
}
