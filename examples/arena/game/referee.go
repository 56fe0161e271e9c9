package game

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// This file runs on the host. All that matters is in the world and the lobby,
// so whoever becomes host simply carries on.

const (
	gemEvery    = 700 * time.Millisecond
	gemsAtMost  = 8 // lying around, before new ones stop coming
	pickupRange = Radius + 0.3
	dropRange   = 2
	knockback   = 8 // metres a second
)

func (g *Game) referee() {
	if !g.Playing() {
		for _, o := range g.world.Objects() {
			g.check(o.Despawn(nil))
		}
		return
	}
	// Whoever has no fighter gets one: at the start, on joining late, and after being shot down.
	for _, peer := range g.Session.Peers() {
		if g.world.Avatar(peer.ID) == nil {
			g.spawn(world.Spec{
				Kind: kindFighter, Owner: peer.ID, Avatar: true,
				Vars: []world.Initial{g.health.Initial(MaxHealth)},
			}, floor)
		}
	}
	if now := g.Session.Now(); now >= g.nextGem && len(g.all(kindGem)) < gemsAtMost {
		g.nextGem = now + gemEvery
		g.spawn(world.Spec{Kind: kindGem}, floor)
	}
	for _, fighter := range g.all(kindFighter) {
		g.collect(fighter)
		if g.gems.Get(fighter) >= GemsToWin {
			g.announce("%s wins the round", g.name(fighter.Owner()))
			g.check(g.Lobby.Reset())
			return
		}
	}
}

func (g *Game) collect(fighter *world.Object) {
	for _, gem := range g.all(kindGem) {
		if gem.Latest().Pose.Pos.Dist(fighter.Latest().Pose.Pos) <= pickupRange {
			g.check(gem.Despawn(nil))
			g.check(g.gems.Set(fighter, g.gems.Get(fighter)+1))
		}
	}
}

// judgeShot runs once for each input. The targets are rewound to where the shooter saw them.
func (g *Game) judgeShot(shooter *world.Object, in input) {
	b, _ := g.bodies.State(shooter)
	if !b.fired() {
		return
	}
	var targets []*world.Object
	var seen []geom.Vec3
	for _, o := range g.enemiesOf(shooter) {
		if pose, ok := g.history.Seen(shooter.Owner(), in.View, o); ok {
			targets, seen = append(targets, o), append(seen, pose.Pos)
		}
	}
	end, hit := trace(b.Pos, b.Aim, seen)
	g.check(shotFired.RaiseToAll(g.Session, Shot{By: shooter.Owner(), From: b.Pos, To: end, Hit: hit >= 0}))
	if hit >= 0 {
		g.hurt(targets[hit], shooter, Heading(b.Aim))
	}
}

func (g *Game) hurt(victim, shooter *world.Object, dir geom.Vec3) {
	health := g.health.Get(victim) - 1
	if health == 0 {
		g.announce("%s shot %s down", g.name(shooter.Owner()), g.name(victim.Owner()))
		g.check(victim.Despawn(nil))
		return
	}
	b, _ := g.bodies.State(victim)
	b.Velocity = b.Velocity.Add(dir.Scale(knockback))
	g.check(g.bodies.Set(victim, b)) // the victim's prediction restarts from this state
	g.check(g.health.Set(victim, health))
}

// dropGems scatters the gems of a fighter who was shot down, or has left.
func (g *Game) dropGems(o *world.Object) {
	if !g.Session.IsHost() || !g.Playing() {
		return
	}
	at, reach := o.Latest().Pose.Pos, geom.Vec3{X: dropRange, Z: dropRange}
	for range g.gems.Get(o) {
		g.spawn(world.Spec{Kind: kindGem}, geom.Box{Min: at.Sub(reach), Max: at.Add(reach)})
	}
}

func (g *Game) spawn(spec world.Spec, within geom.Box) {
	spec.Pose.Pos = freeSpot(g.random, within)
	_, err := g.world.Spawn(spec, nil)
	g.check(err)
}

func (g *Game) announce(format string, args ...any) {
	g.check(announced.RaiseToAll(g.Session, fmt.Sprintf(format, args...)))
}
