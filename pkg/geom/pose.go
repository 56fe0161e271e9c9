package geom

// Pose is a position and a rotation. The zero value is the origin, unrotated.
type Pose struct {
	Pos Vec3
	Rot Quat
}

// Lerp returns the pose that is the fraction t of the way from p to q: the position in a straight
// line, the rotation by Slerp. A t outside 0..1 extrapolates.
func (p Pose) Lerp(q Pose, t float64) Pose {
	return Pose{p.Pos.Lerp(q.Pos, t), p.Rot.Slerp(q.Rot, t)}
}

// Local returns where point lies as seen from p: +X to its right, +Y above it and -Z ahead.
func (p Pose) Local(point Vec3) Vec3 { return p.Rot.Inverse().Rotate(point.Sub(p.Pos)) }

// IsFinite reports whether no component is NaN or infinite.
func (p Pose) IsFinite() bool { return p.Pos.IsFinite() && p.Rot.IsFinite() }

// Mul returns the pose that q is in the world, if it is given relative to p.
func (p Pose) Mul(q Pose) Pose { return Pose{p.Pos.Add(p.Rot.Rotate(q.Pos)), p.Rot.Mul(q.Rot)} }

// Inverse returns the pose that undoes p, so p.Inverse().Mul(q) is q relative to p.
func (p Pose) Inverse() Pose { return Pose{p.Local(Vec3{}), p.Rot.Inverse()} }
