package geom

import "math"

// Quat is a rotation, as a unit quaternion. q and its negation are the same rotation.
// The zero value counts as no rotation, so a Pose needs no constructor.
type Quat struct{ X, Y, Z, W float64 }

// Identity returns the quaternion that rotates nothing.
func Identity() Quat { return Quat{W: 1} }

// AxisAngle returns the rotation by angle radians about axis, anticlockwise as seen from the axis's tip.
func AxisAngle(axis Vec3, angle float64) Quat {
	sin, cos := math.Sincos(angle / 2)
	v := axis.Unit().Scale(sin)
	return Quat{v.X, v.Y, v.Z, cos}.Unit()
}

// Unit returns q scaled to length 1. The zero value becomes Identity.
func (q Quat) Unit() Quat {
	square := q.dot(q)
	if math.Abs(square-1) < 1e-14 {
		return q
	}
	if square < 1e-100 || square > 1e100 {
		// Squaring underflowed or overflowed, or nearly so.
		largest := max(math.Abs(q.X), math.Abs(q.Y), math.Abs(q.Z), math.Abs(q.W))
		if largest == 0 {
			return Identity()
		}
		q = q.over(largest)
		square = q.dot(q)
	}
	return q.over(math.Sqrt(square))
}

// Mul returns the rotation that applies r first and then q.
func (q Quat) Mul(r Quat) Quat {
	q, r = q.Unit(), r.Unit()
	return Quat{
		q.W*r.X + q.X*r.W + q.Y*r.Z - q.Z*r.Y,
		q.W*r.Y - q.X*r.Z + q.Y*r.W + q.Z*r.X,
		q.W*r.Z + q.X*r.Y - q.Y*r.X + q.Z*r.W,
		q.W*r.W - q.X*r.X - q.Y*r.Y - q.Z*r.Z,
	}
}

// Inverse returns the rotation that undoes q.
func (q Quat) Inverse() Quat {
	q = q.Unit()
	return Quat{-q.X, -q.Y, -q.Z, q.W}
}

// Rotate returns v turned by q.
func (q Quat) Rotate(v Vec3) Vec3 {
	q = q.Unit()
	axis := Vec3{q.X, q.Y, q.Z}
	twice := axis.Cross(v).Scale(2)
	return v.Add(twice.Scale(q.W)).Add(axis.Cross(twice))
}

// Angle returns the smallest angle, from 0 to π, that turns q into r.
func (q Quat) Angle(r Quat) float64 {
	d := q.Inverse().Mul(r)
	return 2 * math.Atan2(Vec3{d.X, d.Y, d.Z}.Len(), math.Abs(d.W))
}

// Slerp returns the rotation that is the fraction t of the way from q to r, at constant speed
// and the short way round. A t outside 0..1 extrapolates.
func (q Quat) Slerp(r Quat, t float64) Quat {
	q, r = q.Unit(), r.Unit()
	if q == r {
		return q
	}
	cos := q.dot(r)
	if cos < 0 {
		r, cos = r.over(-1), -cos
	}
	a, b := 1-t, t
	switch {
	case cos > 0.99 && t >= 0 && t <= 1: // as between two samples of motion, which a game asks for most
		a, b = sineRatio(a, cos-1), sineRatio(b, cos-1)
	case cos < 0.99999: // any closer, and the sine is too small to divide by
		angle := math.Acos(cos)
		sin := math.Sin(angle)
		a, b = math.Sin(a*angle)/sin, math.Sin(b*angle)/sin
	}
	return Quat{a*q.X + b*r.X, a*q.Y + b*r.Y, a*q.Z + b*r.Z, a*q.W + b*r.W}.Unit()
}

// sineRatio is sin(t·angle) / sin(angle) for a small angle, by its power series in d = cos(angle) - 1.
// Term i is the one before it times d·(t² - i²) / (i·(2i + 1)).
func sineRatio(t, d float64) float64 {
	s := t * t
	sum := 1 + d*(s-25)*(1.0/55)
	sum = 1 + d*(s-16)*(1.0/36)*sum
	sum = 1 + d*(s-9)*(1.0/21)*sum
	sum = 1 + d*(s-4)*(1.0/10)*sum
	return t * (1 + d*(s-1)*(1.0/3)*sum)
}

// IsFinite reports whether no component is NaN or infinite.
func (q Quat) IsFinite() bool { return finite(q.X) && finite(q.Y) && finite(q.Z) && finite(q.W) }

func (q Quat) dot(r Quat) float64 { return q.X*r.X + q.Y*r.Y + q.Z*r.Z + q.W*r.W }

func (q Quat) over(k float64) Quat { return Quat{q.X / k, q.Y / k, q.Z / k, q.W / k} }
