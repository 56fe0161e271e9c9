package soak

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// animation is a player's motion variables, and an event that waits to be drawn.
type animation struct {
	clip   *world.MotionVar[int]
	aim    *world.MotionVar[geom.Vec3]
	spark  *world.Event[bool]
	sparks map[*world.Object]int // that have arrived, and have not been drawn
}

func (p *player) watchAnimation() {
	a := &p.animation
	a.clip, a.aim = world.NewMotionVar[int](p.world, "clip", 0), world.NewMotionVar[geom.Vec3](p.world, "aim", 0.01)
	a.spark, a.sparks = world.NewEvent[bool](p.world, "spark"), map[*world.Object]int{}
	a.spark.On(func(o *world.Object, _ p2pnet.PeerID, _ bool) { a.sparks[o]++ })
	a.spark.OnDrawn(func(o *world.Object, _ p2pnet.PeerID, _ bool) { a.sparks[o]-- })
	p.world.OnDespawn(func(o *world.Object) {
		if a.sparks[o] != 0 {
			p.journal.fail("an event is drawn before its object goes", "%v has %d left on object %d", p, a.sparks[o], o.ID())
		}
		delete(a.sparks, o)
	})
}

// animate changes the looks of something that this player may move. Crates change hands and zones meanwhile.
func (p *player) animate() {
	a, o := &p.animation, p.oneOf(p.owned(pick(p.dice, crate, crate, chest, rocket, walker)))
	switch n := p.dice.IntN(8); {
	case o == nil:
	case n == 0:
		p.accepted(a.spark.Raise(o, world.ToAll, true))
	case n < 3:
		p.accepted(a.clip.Set(o, p.dice.IntN(4)))
	default:
		p.accepted(a.aim.Set(o, geom.Vec3{X: p.dice.Float64(), Z: p.dice.Float64()}))
	}
}

// animationDiffers says what p draws otherwise than the host, or has yet to draw.
func (p *player) animationDiffers(host *player) string {
	ours, theirs := &p.animation, &host.animation
	for _, o := range p.world.Objects() {
		switch truth := host.world.Object(o.ID()); {
		case ours.clip.Get(o) != theirs.clip.Get(truth) || ours.aim.Get(o) != theirs.aim.Get(truth):
			return fmt.Sprintf("draws object %d with clip %d and aim %v, and the host with %d and %v",
				o.ID(), ours.clip.Get(o), ours.aim.Get(o), theirs.clip.Get(truth), theirs.aim.Get(truth))
		case ours.sparks[o] != 0:
			return fmt.Sprintf("has yet to draw an event of object %d", o.ID())
		}
	}
	return ""
}
