package soak

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	maxRockets = 3
	maxItems   = 300 // With small queues, an object holds only 4 KiB.
	maxCrates  = 6
	// callTimeout is longer than any round, so a call that times out has lost its answer.
	callTimeout = time.Hour
)

// actions are what a player may do in a frame. One that is listed twice is twice as likely.
var actions = []func(*player){
	(*player).raiseNote, (*player).raiseNote, (*player).raiseNoise, (*player).buy,
	(*player).writeChest, (*player).writeChest, (*player).writeChest, (*player).moveChest, (*player).pingChest,
	(*player).animate, (*player).animate, (*player).flyRocket, (*player).fightOverCrate, (*player).govern, (*player).writeShelf, (*player).changeLobbyOrBans, (*player).playScene,
}

// act is one frame of play.
func (p *player) act() {
	if p.current && p.world.Avatar(p.ID()) == nil {
		p.spawnOnce(world.Spec{Kind: walker, Avatar: true, Global: true})
	}
	p.walk()
	if mine := p.ownChest(); mine != nil {
		// The torch is written in every frame, so this owner always has a write that the host has not answered.
		p.do(setTorch, mine, func(s stamp) error { return p.bag.Set(mine, 0, s) })
	} else if p.current {
		p.spawnOnce(world.Spec{Kind: chest, Locked: true, Global: true, Vars: []world.Initial{p.bag.Initial(stamp{})}})
	}
	for range p.dice.IntN(3) {
		pick(p.dice, actions...)(p)
	}
	if p.game.settings.salvos && p.dice.oneIn(400) {
		p.fireSalvo()
	}
}

// do makes an act, and records it unless the library refuses it. Its object may be nil.
func (p *player) do(k kind, o *world.Object, try func(stamp) error, audience ...*player) bool {
	a := &act{kind: k, audience: audience}
	if o != nil {
		a.object, a.birth, a.onCrate = o.ID(), p.birth.Get(o), o.Kind() == crate
	}
	return p.perform(a, try)
}

func (p *player) perform(a *act, try func(stamp) error) bool {
	a.stamp, a.by = stamp{Process: p.process, Serial: p.serial + 1}, p
	if !p.accepted(try(a.stamp)) {
		return false
	}
	p.serial++
	p.journal.did(a)
	return true
}

// accepted reports whether err is nil, and fails the game for an error that fair play cannot cause.
func (p *player) accepted(err error) bool {
	fair := []error{p2pnet.ErrQueueFull, p2pnet.ErrUnknownPeer, p2pnet.ErrClosed, world.ErrGone, world.ErrDenied, predict.ErrAhead}
	if err != nil && !slices.ContainsFunc(fair, func(target error) bool { return errors.Is(err, target) }) {
		p.journal.fail("fair play gets no other error", "%v at %v: %v", p, p.journal.now(), err)
	}
	return err == nil
}

// ask counts a request to the world until its done has run.
func (p *player) ask(request func(done func(error)) error) error {
	err := request(func(error) { p.unanswered-- })
	if err == nil {
		p.unanswered++
	}
	return err
}

// others returns the players in p's roster who have had their first snapshot.
func (p *player) others() (others []*player) {
	for _, peer := range p.Peers() {
		if other := p.game.cast.withKey(peer.Key); other != nil && other != p && other.arrived.Load() {
			others = append(others, other)
		}
	}
	return others
}

func (p *player) objects(kind string) []*world.Object {
	return slices.DeleteFunc(p.world.Objects(), func(o *world.Object) bool { return o.Kind() != kind })
}

func (p *player) owned(kind string) []*world.Object {
	return slices.DeleteFunc(p.objects(kind), func(o *world.Object) bool { return !o.Mine() })
}

func (p *player) ownChest() *world.Object {
	if mine := p.owned(chest); len(mine) > 0 {
		return mine[0]
	}
	return nil
}

// oneOf returns one of the objects, or nil if there are none.
func (p *player) oneOf(objects []*world.Object) *world.Object {
	if len(objects) == 0 {
		return nil
	}
	return pick(p.dice, objects...)
}

// padding is mostly short, and now and then fills several packets.
func (p *player) padding() []byte {
	return randomBytes(p.dice, p.dice.IntN(pick(p.dice, 20, 20, 20, 20, 100, 100, 500, p.game.settings.longestNote)))
}

func randomBytes(d dice, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(d.Uint32())
	}
	return data
}

func (p *player) raiseNote() {
	to, audience := p2pnet.ToOthers, p.others()
	if len(audience) > 0 && p.dice.oneIn(2) {
		audience = []*player{pick(p.dice, audience...)}
		to = p2pnet.To(audience[0].ID())
	}
	p.do(sessionEvent, nil, func(s stamp) error { return noteEvent.Raise(p.Session, to, letter{s, p.padding()}) }, audience...)
}

func (p *player) raiseNoise() {
	p.accepted(noise.RaiseToHost(p.Session, make([]byte, 1+p.dice.IntN(1000))))
}

func (p *player) buy() {
	others := p.others()
	if len(others) == 0 {
		return
	}
	seller, answered := pick(p.dice, others...), false
	done := func(l letter, err error) {
		if answered {
			p.journal.fail("a call ends once", "%v got a second result, %v, %v", p, l.Stamp, err)
		}
		answered = true
		if err == nil && l.Stamp != (stamp{}) {
			p.received(l.Stamp)
		}
	}
	p.do(call, nil, func(s stamp) error { return buyCall.Go(p.Session, seller.ID(), letter{Stamp: s}, callTimeout, done) }, seller)
}

// sell answers a call, after a write that the caller must see first.
func (p *player) sell(request *act) (reply letter) {
	if request == nil {
		return reply
	}
	p.writeChest()
	p.perform(&act{kind: answer, request: request, audience: []*player{request.by}}, func(s stamp) error {
		reply = letter{s, p.padding()}
		return nil
	})
	return reply
}

// writeChest writes a client's own chest, or on the host anyone's.
func (p *player) writeChest() {
	o := p.ownChest()
	if p.IsHost() {
		o = p.oneOf(p.objects(chest))
	}
	if o == nil {
		return
	}
	switch n := p.dice.IntN(8); {
	case n < 2 && p.bag.Len(o) < maxItems:
		p.do(appended, o, func(s stamp) error { return p.bag.Append(o, s) })
	case n < 4:
		p.do(setLabel, o, func(s stamp) error { return p.label.Set(o, s) })
	case !p.IsHost():
		p.takeOldItem(o)
	case n < 5:
		p.do(setTorch, o, func(s stamp) error { return p.bag.Set(o, 0, s) })
	case n < 7 || !o.Mine():
		p.do(setGold, o, func(s stamp) error { return p.gold.Set(o, s) })
	default:
		p.takeOldItem(o)
	}
}

// takeOldItem removes the first item after the torch, if it is from an earlier round. Edits apply by index, and
// everyone else only appends, so that index means the same item on every peer.
func (p *player) takeOldItem(o *world.Object) {
	if items := p.bag.Get(o); len(items) > 1 && p.journal.find(items[1]) == nil {
		p.do(removed, o, func(stamp) error { return p.bag.Remove(o, 1) })
	}
}

func (p *player) moveChest() {
	switch o := p.ownChest(); {
	case o == nil:
	case p.dice.oneIn(4):
		p.do(teleport, o, func(s stamp) error { return o.Teleport(s.pose()) })
	default:
		p.do(move, o, func(s stamp) error { return o.Move(s.pose()) })
	}
}

func (p *player) pingChest() {
	if o := p.oneOf(p.objects(chest)); o != nil {
		p.do(objectEvent, o, func(s stamp) error { return p.ping.Raise(o, world.ToOthers, s) }, p.others()...)
	}
}

func (p *player) somewhere() geom.Pose {
	return geom.Pose{Pos: geom.Vec3{X: 30 * p.dice.Float64(), Z: 1}}
}

func (p *player) spawn(spec world.Spec, then func()) bool {
	a := &act{kind: spawn, lasting: spec.Kind == chest || spec.Kind == rocket}
	spec.Keep = p.game.settings.scenes && spec.Kind != litter
	return p.perform(a, func(s stamp) error {
		spec.Vars = append(spec.Vars, p.birth.Initial(s))
		return p.ask(func(done func(error)) error {
			_, err := p.world.Spawn(spec, func(_ *world.Object, err error) {
				done(err)
				then()
			})
			return err
		})
	})
}

// spawnOnce spawns unless this player is still waiting for another object of the kind.
func (p *player) spawnOnce(spec world.Spec) {
	if !p.spawning[spec.Kind] {
		p.spawning[spec.Kind] = p.spawn(spec, func() { p.spawning[spec.Kind] = false })
	}
}

func (p *player) flyRocket() {
	mine := slices.DeleteFunc(p.owned(rocket), func(o *world.Object) bool { return p.exploding[o.ID()] })
	switch o := p.oneOf(mine); {
	case len(mine) < maxRockets && p.dice.oneIn(2):
		p.spawnOnce(world.Spec{Kind: rocket, Locked: true, Global: true, Pose: p.somewhere()})
	case o == nil:
	case len(mine) > 2*maxRockets:
		for _, o := range mine {
			p.explode(o)
		}
	case p.dice.oneIn(2):
		p.explode(o)
	default:
		p.accepted(o.Move(p.somewhere()))
	}
}

func (p *player) explode(o *world.Object) {
	if !p.do(lastPose, o, func(s stamp) error { return o.Move(s.pose()) }) {
		return
	}
	p.exploding[o.ID()] = p.do(despawn, o, func(stamp) error {
		return p.ask(func(done func(error)) error {
			return o.Despawn(func(err error) {
				done(err)
				delete(p.exploding, o.ID())
			})
		})
	})
}

// fireSalvo spawns more at once than a small queue holds, and then says so.
func (p *player) fireSalvo() {
	for range 40 {
		cargo := p.cargo.Initial(randomBytes(p.dice, 1000))
		p.spawn(world.Spec{Kind: rocket, Locked: true, Global: true, Pose: p.somewhere(), Vars: []world.Initial{cargo}}, func() {})
	}
	p.raiseNote()
}

func (p *player) fightOverCrate() {
	crates := p.objects(crate)
	o := p.oneOf(crates)
	switch n := p.dice.IntN(10); {
	case o == nil || len(crates) < maxCrates && n == 0:
		if p.IsHost() || p.dice.oneIn(10) { // A client sees only some of the crates, and would make too many.
			p.spawnOnce(world.Spec{Kind: crate, Pose: p.somewhere(), Temporary: p.dice.oneIn(3)})
		}
	case !o.Mine() && n < 5:
		p.accepted(p.ask(o.Take))
	case n < 2 && len(crates) >= maxCrates:
		p.accepted(p.ask(o.Despawn))
	case n < 3:
		p.accepted(p.ask(func(done func(error)) error { return o.Give(pick(p.dice, p.Peers()...).ID, done) }))
	case n < 5:
		p.accepted(o.Move(p.somewhere()))
	case n < 7:
		p.do(setLabel, o, func(s stamp) error { return p.label.Set(o, s) })
	case n < 8:
		p.do(objectEvent, o, func(s stamp) error { return p.ping.Raise(o, world.ToOthers, s) })
	case p.bag.Len(o) > 8:
		p.accepted(p.bag.Remove(o, 0))
	default:
		p.do(appended, o, func(s stamp) error { return p.bag.Append(o, s) })
	}
}

func (p *player) walk() {
	o := p.world.Avatar(p.ID())
	if o != nil && p.accepted(p.walkers.Apply(o, stride{p.process, p.strides + 1, p.dice.IntN(4)})) {
		p.strides++
	}
}

var zones = []world.Zone{
	{Name: "street", Box: &geom.Box{Min: geom.Vec3{X: 5, Y: -1, Z: -1}, Max: geom.Vec3{X: 15, Y: 1, Z: 1}}},
	{Name: "bank", Parent: "street"},
	{Name: "park", Box: &geom.Box{Min: geom.Vec3{X: 12, Y: -1, Z: -1}, Max: geom.Vec3{X: 25, Y: 1, Z: 1}}},
}

// govern does what only the host may, and gets ready in the lobby.
func (p *player) govern() {
	zone, peer := pick(p.dice, zones...).Name, pick(p.dice, p.Peers()...).ID
	someCrate, someWalker := p.oneOf(p.objects(crate)), p.oneOf(p.objects(walker))
	switch n := p.dice.IntN(10); {
	case n < 2:
		if ready := !p.dice.oneIn(4); p.accepted(p.lobby.SetReady(ready)) {
			p.wish = &ready
		}
	case !p.IsHost() || !p.current:
	case n < 4:
		p.accepted(p.world.Enter(zone, peer))
	case n < 6:
		p.accepted(p.world.Leave(zone, peer))
	case n < 9 && someCrate != nil:
		p.accepted(someCrate.SetZone(pick(p.dice, zone, "")))
	case someWalker != nil:
		p.accepted(p.walkers.Set(someWalker, p.dice.IntN(trackLength)))
	}
}
