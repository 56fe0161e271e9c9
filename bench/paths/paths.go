// Package paths has the ways in which the benchmarks' objects move.
package paths

import (
	"math"
	"math/rand/v2"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// A Path starts one object, which moves rate times a second. Each call of next returns its pose for another tick.
type Path func(rng *rand.Rand, rate float64) (next func() geom.Pose)

// Bob rises and sinks in place.
func Bob(rng *rand.Rand, rate float64) func() geom.Pose {
	centre, speed, height, tick := InCube(rng, 100), Between(rng, 0.5, 1), Between(rng, 0.5, 1), 0.0
	return func() geom.Pose {
		tick++
		return geom.Pose{Pos: centre.Add(geom.Vec3{Y: height * math.Sin(speed*tick/rate)}), Rot: geom.Identity()}
	}
}

// Wander flies at up to 3 m/s, faces where it goes, and picks a sharp turn about three times in two seconds.
func Wander(rng *rand.Rand, rate float64) func() geom.Pose {
	pos, velocity := InCube(rng, 100), InCube(rng, 1).Unit()
	goal := velocity
	return func() geom.Pose {
		if rng.Float64() < 1.5/rate {
			angle, reach := Between(rng, 0, 2*math.Pi), 35*math.Sqrt(rng.Float64())
			goal = facing(velocity).Rotate(geom.Vec3{X: reach * math.Cos(angle), Y: reach * math.Sin(angle), Z: 1}).Unit()
		}
		velocity = velocity.Lerp(goal.Scale(3), 2/rate)
		pos = pos.Add(velocity.Scale(1 / rate))
		return geom.Pose{Pos: pos, Rot: facing(velocity)}
	}
}

// Drone is a simulated flight in gusts, which tumbles about all three axes. Its poses have the noise of
// a tracking system: 1 mm and 0.1° on each axis.
func Drone(rng *rand.Rand, rate float64) func() geom.Pose {
	pos, rot := InCube(rng, 100), geom.Identity()
	var thrust, velocity, spin geom.Vec3
	// drift makes v a random walk of about that size, which forgets its past in half a second.
	drift := func(v geom.Vec3, size float64) geom.Vec3 {
		return v.Scale(1 - 2/rate).Add(noise(rng, size*math.Sqrt(4/rate)))
	}
	return func() geom.Pose {
		thrust, spin = drift(thrust, 2), drift(spin, 1)
		velocity = velocity.Add(thrust.Sub(velocity.Scale(0.3)).Scale(1 / rate))
		pos, rot = pos.Add(velocity.Scale(1/rate)), rot.Mul(turn(spin.Scale(1/rate))).Unit()
		return geom.Pose{Pos: pos.Add(noise(rng, 0.001)), Rot: rot.Mul(turn(noise(rng, 0.1*math.Pi/180)))}
	}
}

// StopAndGo walks on the ground at 4 m/s, and stands still, each for about a second at a time.
func StopAndGo(rng *rand.Rand, rate float64) func() geom.Pose {
	pose, walking := geom.Pose{Pos: InCube(rng, 100), Rot: geom.Identity()}, false
	return func() geom.Pose {
		if rng.Float64() < 1/rate {
			walking = !walking
			if walking {
				pose.Rot = geom.AxisAngle(geom.Vec3{Y: 1}, Between(rng, 0, 2*math.Pi))
			}
		}
		if walking {
			pose.Pos = pose.Pos.Add(pose.Rot.Rotate(geom.Vec3{Z: 4 / rate}))
		}
		return pose
	}
}

// Jerky is a player in a shooter: it changes its way at once three times a second, at 6 m/s, and flicks its view.
func Jerky(rng *rand.Rand, rate float64) func() geom.Pose {
	pos, velocity, yaw, pitch := InCube(rng, 100), geom.Vec3{}, 0.0, 0.0
	return func() geom.Pose {
		if rng.Float64() < 3/rate {
			velocity = geom.Vec3{X: float64(rng.IntN(3) - 1), Z: float64(rng.IntN(3) - 1)}.Scale(6)
		}
		reach := 0.01
		if rng.Float64() < 2/rate {
			reach = 0.5
		}
		yaw, pitch = yaw+reach*rng.NormFloat64(), 0.9*pitch+reach/4*rng.NormFloat64()
		pos = pos.Add(velocity.Scale(1 / rate))
		return geom.Pose{Pos: pos, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, yaw).Mul(geom.AxisAngle(geom.Vec3{X: 1}, pitch))}
	}
}

// Teleports is Wander, with a jump to a random place about every two seconds.
func Teleports(rng *rand.Rand, rate float64) func() geom.Pose {
	next := Wander(rng, rate)
	return func() geom.Pose {
		if rng.Float64() < 0.5/rate {
			next = Wander(rng, rate)
		}
		return next()
	}
}

// Far is Wander, 900,000 km from the origin on every axis, which is near the edge of what a world holds.
func Far(rng *rand.Rand, rate float64) func() geom.Pose {
	next := Wander(rng, rate)
	return func() geom.Pose {
		pose := next()
		pose.Pos = pose.Pos.Add(geom.Vec3{X: 9e8, Y: -9e8, Z: 9e8})
		return pose
	}
}

// Between returns a random number in a range.
func Between(rng *rand.Rand, low, high float64) float64 { return low + (high-low)*rng.Float64() }

// InCube returns a random point that is at most half from the origin on each axis.
func InCube(rng *rand.Rand, half float64) geom.Vec3 {
	return geom.Vec3{X: Between(rng, -half, half), Y: Between(rng, -half, half), Z: Between(rng, -half, half)}
}

func noise(rng *rand.Rand, deviation float64) geom.Vec3 {
	return geom.Vec3{X: rng.NormFloat64(), Y: rng.NormFloat64(), Z: rng.NormFloat64()}.Scale(deviation)
}

// turn returns the rotation about v by as many radians as v is long.
func turn(v geom.Vec3) geom.Quat { return geom.AxisAngle(v, v.Len()) }

// facing turns +Z towards v, keeping Y up.
func facing(v geom.Vec3) geom.Quat {
	yaw := geom.AxisAngle(geom.Vec3{Y: 1}, math.Atan2(v.X, v.Z))
	return yaw.Mul(geom.AxisAngle(geom.Vec3{X: 1}, -math.Atan2(v.Y, math.Hypot(v.X, v.Z))))
}
