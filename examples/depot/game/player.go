package game

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// HeroHeight is where a carried crate's underside is.
const HeroHeight = 1.5

const (
	walkSpeed, dashSpeed = 5, 8
	jumpSpeed            = 11
	reach                = 1.2
	dashTime             = 3 * time.Second
)

// Controls are a player's wishes for one tick.
type Controls struct {
	Ready bool    // in the lobby
	Walk  float64 // from -1, left, to 1
	Jump  bool
	Use   bool // pick a crate up, or throw it
	Eat   bool // an apple, to run faster for a while
}

// player steers this peer's hero.
type player struct {
	*Game
	landed    bool
	dashUntil time.Duration
}

// Carried returns the crate that this player holds, or nil.
func (g *Game) Carried() *world.Object {
	for _, crate := range g.all(KindCrate) {
		if crate.Holder() == g.Session.ID() {
			return crate
		}
	}
	return nil
}

func (p *player) update(c Controls) {
	hero := p.Hero()
	if hero == nil {
		return
	}
	p.arrive(hero)
	if apples, _ := p.Bag.Get(hero, Apples); c.Eat && apples > 0 {
		p.check(p.Bag.Put(hero, Apples, apples-1))
		p.dashUntil = p.Session.Now() + dashTime
	}
	p.walk(hero, c)
	switch crate := p.Carried(); {
	case crate != nil && c.Use:
		p.throw(crate, geom.Vec3{X: 4 * p.Facing.Get(hero), Y: 3})
	case crate != nil:
		p.bodies.setParent(crate, hero)
		p.check(crate.Move(geom.Pose{Pos: crate.Local().Pos.Lerp(geom.Vec3{Y: HeroHeight}, 0.3)}))
	case c.Use:
		p.grab(hero)
	}
}

// arrive puts a hero at the start of a level that is new to it. One that returns to a level goes on from where it was.
func (p *player) arrive(hero *world.Object) {
	if scene := p.World.Scene(); p.visited.Get(hero) != scene {
		p.bodies.setParent(hero, nil)
		p.check(hero.Teleport(geom.Pose{Pos: geom.Vec3{X: p.Stage.Level.Start + 0.4*float64(p.Session.ID()%MaxPlayers)}}))
		p.check(p.visited.Set(hero, scene))
	}
}

func (p *player) walk(hero *world.Object, c Controls) {
	v, action := p.bodies.velocity[hero], Standing
	v.X = c.Walk * walkSpeed
	if p.Session.Now() < p.dashUntil {
		v.X = c.Walk * dashSpeed
	}
	if c.Jump && p.landed {
		v.Y = jumpSpeed
	}
	p.bodies.velocity[hero] = v
	p.landed = p.bodies.fall(hero)

	if c.Walk != 0 {
		action = Walking
		p.check(p.Facing.Set(hero, min(max(p.Facing.Get(hero)+c.Walk*0.25, -1), 1)))
	}
	if !p.landed {
		action = Jumping
	}
	p.check(p.Action.Set(hero, action))
}

// grab lifts the crate at once. If another player was quicker, the world takes it back.
func (p *player) grab(hero *world.Object) {
	for _, crate := range p.all(KindCrate) {
		if crate.Holder() == 0 && crate.Pose().Pos.Dist(hero.Pose().Pos) < reach {
			p.check(crate.Grab(p.check))
			return
		}
	}
}

func (p *player) throw(crate *world.Object, velocity geom.Vec3) {
	p.bodies.setParent(crate, nil)
	p.bodies.velocity[crate] = velocity
	p.check(crate.Release(p.check))
}

func (p *player) bitten(_ *world.Object, _ p2pnet.PeerID, victim world.ObjectID) {
	if hero := p.Hero(); hero.ID() == victim {
		p.bodies.velocity[hero] = geom.Vec3{Y: jumpSpeed / 2}
		if crate := p.Carried(); crate != nil {
			p.throw(crate, geom.Vec3{Y: 5})
		}
	}
}
