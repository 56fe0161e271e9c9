package game

import (
	"math"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// BotControls plays by what this peer draws, as a person would. Every bot goes for the same crate, so they fight over it.
func (g *Game) BotControls() Controls {
	hero := g.Hero()
	if !g.Stage.Playing() || hero == nil {
		return Controls{Ready: true}
	}
	level, me := g.Stage.Level, hero.Pose().Pos
	if g.Carried() != nil {
		dock := geom.Vec3{X: level.Dock.middle(), Y: level.Lift.Height}
		c := g.headFor(me, dock)
		c.Use = me.Dist(dock) < 2 && c.Walk*g.Facing.Get(hero) > 0.9 || me.Dist(dock) < 0.3
		return c
	}
	for _, crate := range g.all(KindCrate) {
		if at := crate.Pose().Pos; crate.Holder() == 0 && !level.overDock(at) {
			c := g.headFor(me, at)
			c.Use, c.Eat = me.Dist(at) < reach/2, me.Dist(at) > 12 && g.Session.Now() > g.player.dashUntil
			return c
		}
	}
	return Controls{}
}

func (g *Game) headFor(me, goal geom.Vec3) (c Controls) {
	lift, x := g.Stage.Lift.Pose().Pos, goal.X
	if math.Abs(goal.Y-me.Y) > 2.5 || g.Hero().Parent() != nil && math.Abs(goal.Y-me.Y) > stepHeight/2 {
		x = lift.X // the lift takes it up, and its shaft takes it down
	}
	if math.Abs(x-me.X) > 0.15 {
		c.Walk = math.Copysign(1, x-me.X)
	}
	for _, rat := range g.all(KindRat) {
		ahead := rat.Pose().Pos.Sub(me)
		c.Jump = c.Jump || ahead.X*c.Walk > 0 && ahead.Len() < 2
	}
	return c
}
