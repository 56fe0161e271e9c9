package game

import (
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// TickRate is how many times a second to call [Game.Tick].
const TickRate = 60

const (
	speed       = 7    // metres a second
	grip        = 0.18 // the share of the way to that speed that one tick covers
	reloadTicks = 20
	shotRange   = 13
)

// Controls are what a player does in one tick.
type Controls struct {
	X    int8    `cbor:"1,keyasint,omitempty"` // -1 is left, 1 right
	Z    int8    `cbor:"2,keyasint,omitempty"` // -1 is up, 1 down
	Aim  float32 `cbor:"3,keyasint,omitempty"` // see Heading
	Fire bool    `cbor:"4,keyasint,omitempty"`
}

// input is all that a client tells the host about its fighter. It is repeated
// in every tick until the host confirms it, hence the short keys.
type input struct {
	Controls
	View predict.View `cbor:"5,keyasint,omitempty"` // what the player saw, if it fires
}

// body is the part of a fighter that its owner predicts.
type body struct {
	Pos, Velocity geom.Vec3
	Aim           float64
	Reload        int // ticks until it can fire
}

// movement is the same on every peer. Step has no effects, because it is run again after a misprediction.
var movement = predict.Config[input, body]{
	Kind:  kindFighter,
	Start: func(o *world.Object) body { return body{Pos: o.Latest().Pose.Pos} },
	Step:  func(_ *world.Object, b body, in input) body { return b.step(in.Controls) },
	Pose:  body.pose,
}

func (b body) step(c Controls) body {
	wanted := geom.Vec3{X: float64(c.X), Z: float64(c.Z)}.Unit().Scale(speed) // a diagonal or a forged input is no faster
	b.Velocity = b.Velocity.Lerp(wanted, grip)
	if b.Velocity.Len() < 0.01 {
		b.Velocity = geom.Vec3{} // an object at rest costs no traffic
	}
	b.Pos = slide(b.Pos.Add(b.Velocity.Scale(1.0 / TickRate)))
	b.Aim = float64(c.Aim)
	b.Reload = max(b.Reload-1, 0)
	if c.Fire && b.Reload == 0 {
		b.Reload = reloadTicks
	}
	return b
}

// fired reports whether the latest step fired a shot.
func (b body) fired() bool { return b.Reload == reloadTicks }

// pose turns the fighter's +X to its heading.
func (b body) pose() geom.Pose {
	return geom.Pose{Pos: b.Pos, Rot: geom.AxisAngle(geom.Vec3{Y: -1}, b.Aim)}
}
