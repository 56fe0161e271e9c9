package game

import (
	"math"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	dt         = 1.0 / TickRate
	gravity    = 30
	friction   = 0.8 // what a tick leaves of a sliding crate's speed
	stepHeight = 0.3
)

// bodies is the physics of the heroes and crates that this player owns.
type bodies struct {
	*Game
	velocity map[*world.Object]geom.Vec3
}

// takeOver lets a crate fly on when its thrower leaves.
func (b *bodies) takeOver(c world.OwnerChange) { b.velocity[c.Object] = c.Velocity }

func (b *bodies) forget(o *world.Object) { delete(b.velocity, o) }

func (b *bodies) dropLooseCrates() {
	for _, crate := range b.all(KindCrate) {
		if crate.Mine() && crate.Holder() == 0 && b.fall(crate) {
			if v := b.velocity[crate].Scale(friction); v.Len() > 0.05 {
				b.velocity[crate] = v
			} else {
				delete(b.velocity, crate)
			}
		}
	}
}

// fall moves o for one tick, and reports whether it stands on something. What stands on the
// lift is attached to it, so every player draws it on the lift's floor, whatever their delays.
func (b *bodies) fall(o *world.Object) (landed bool) {
	v, from, lift := b.velocity[o], o.Pose().Pos, b.Stage.Lift.Pose()
	v.Y -= gravity * dt
	to := from.Add(v.Scale(dt))
	to.X = min(max(to.X, 0.5), Width-0.5)

	floor := b.Stage.Level.floorUnder(geom.Vec3{X: to.X, Y: from.Y})
	overLift := math.Abs(to.X-lift.Pos.X) <= LiftWidth/2.0 && from.Y >= lift.Pos.Y-stepHeight
	if overLift {
		floor = lift.Pos.Y
	}
	if landed = to.Y <= floor && v.Y <= 0; landed {
		to.Y, v.Y = floor, 0
	}
	b.velocity[o] = v

	if landed && overLift {
		b.setParent(o, b.Stage.Lift)
		to = lift.Local(to)
	} else {
		b.setParent(o, nil)
	}
	b.check(o.Move(geom.Pose{Pos: to}))
	return landed
}

func (b *bodies) setParent(o, parent *world.Object) {
	switch {
	case o.Parent() == parent:
	case parent == nil:
		b.check(o.Detach(b.check))
	default:
		b.check(o.Attach(parent, b.check))
	}
}
