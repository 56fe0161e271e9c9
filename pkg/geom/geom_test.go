package geom_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

var up = geom.Vec3{Y: 1}

func ExamplePose_Local() {
	listener := geom.Pose{Pos: geom.Vec3{X: 1}, Rot: geom.AxisAngle(up, math.Pi/2)} // turned left
	at := listener.Local(geom.Vec3{X: -2, Z: -4})
	fmt.Printf("%.0f m to the right, %.0f m ahead\n", at.X, -at.Z)
	// Output: 4 m to the right, 3 m ahead
}

func TestMulAppliesItsArgumentFirst(t *testing.T) {
	q, r := geom.AxisAngle(up, 1), geom.AxisAngle(geom.Vec3{X: 3}, 2)
	v := geom.Vec3{X: 1, Y: 2, Z: 3}
	if got, want := q.Mul(r).Rotate(v), q.Rotate(r.Rotate(v)); got.Dist(want) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestZeroQuatRotatesNothing(t *testing.T) {
	v := geom.Vec3{X: 1, Y: 2, Z: 3}
	if got := (geom.Quat{}).Rotate(v); got != v {
		t.Errorf("got %v", got)
	}
}

func TestUnitSurvivesExtremeLengths(t *testing.T) {
	for _, length := range []float64{5e-324, 1e-200, 2, 1e200, math.MaxFloat64} {
		if got := (geom.Quat{Y: length}).Unit(); got != (geom.Quat{Y: 1}) {
			t.Errorf("length %g: got %v", length, got)
		}
	}
}

func TestSlerpTakesTheShortWayAtConstantSpeed(t *testing.T) {
	from, to := geom.AxisAngle(up, 0.2), geom.AxisAngle(up, 1.2)
	negated := geom.Quat{X: -to.X, Y: -to.Y, Z: -to.Z, W: -to.W}
	for _, fraction := range []float64{0, 0.25, 1, 1.5} {
		for _, end := range []geom.Quat{to, negated} {
			if off := from.Slerp(end, fraction).Angle(geom.AxisAngle(up, 0.2+fraction)); off > 1e-9 {
				t.Errorf("%v of the way to %v: off by %g rad", fraction, end, off)
			}
		}
	}
}

func TestNaNAndInfinityAreNotFinite(t *testing.T) {
	if !(geom.Pose{}).IsFinite() {
		t.Error("the zero pose is not finite")
	}
	for _, p := range []geom.Pose{{Pos: geom.Vec3{Z: math.NaN()}}, {Rot: geom.Quat{W: math.Inf(-1)}}} {
		if p.IsFinite() {
			t.Errorf("%v is finite", p)
		}
	}
}

func TestBoxesThatOnlyTouchDoNotOverlap(t *testing.T) {
	for _, height := range []float64{0, 3} {
		box := func(from, to float64) geom.Box {
			return geom.Box{Min: geom.Vec3{X: from}, Max: geom.Vec3{X: to, Y: height, Z: 1}}
		}
		if box(0, 1).Overlaps(box(1, 2)) || !box(0, 1.1).Overlaps(box(1, 2)) {
			t.Errorf("height %v: wrong overlap", height)
		}
		if edge := box(0, 1).Clamp(geom.Vec3{X: 5}); edge != (geom.Vec3{X: 1}) || !box(0, 1).Contains(edge) {
			t.Errorf("height %v: clamped to %v", height, edge)
		}
	}
}

// Small angles take a short cut, which must agree with the turn itself.
func TestSlerpKeepsItsSpeedOverSmallAngles(t *testing.T) {
	axis := geom.Vec3{X: 1, Y: 2, Z: -1}
	for angle := 1e-9; angle < 1; angle *= 1.1 {
		for _, share := range []float64{0, 0.1, 0.5, 0.9, 1} {
			got, want := geom.AxisAngle(axis, 2).Slerp(geom.AxisAngle(axis, 2+angle), share), geom.AxisAngle(axis, 2+share*angle)
			if off := math.Abs(got.X-want.X) + math.Abs(got.Y-want.Y) + math.Abs(got.W-want.W); off > 1e-13 {
				t.Fatalf("%v of the way through %v is off by %v", share, angle, off)
			}
		}
	}
}
