package world

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func place(x, y, z float64) geom.Pose {
	return geom.Pose{Pos: geom.Vec3{X: x, Y: y, Z: z}, Rot: geom.Identity()}
}

// overBad runs a test on several seeds of the bad link.
func overBad(t *testing.T, cfg Config, test func(*rig), options ...func(*rig)) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, cfg, test, append(options, over("bad"), func(r *rig) { r.link.Seed = seed })...)
		})
	}
}

// shared spawns an object, and waits until everyone has it.
func (r *rig) shared(p *player, spec Spec) *Object {
	o := r.spawn(p, spec)
	for _, other := range r.players {
		r.until("a copy", func() bool { return other.Object(o.id) != nil })
	}
	return o
}

func (r *rig) attach(o, parent *Object) error {
	return r.await(func(done func(error)) error { return o.Attach(o.world.Object(parent.id), done) })
}

func (r *rig) near(what string, got geom.Vec3, want geom.Pose, within float64) {
	r.t.Helper()
	if got.Dist(want.Pos) > within {
		r.t.Fatalf("%s is at %v, want %v", what, got, want.Pos)
	}
}

// film follows how one object is drawn on each peer.
type film struct {
	id      ObjectID
	last    map[*player]geom.Vec3
	longest float64 // step in one frame
	where   string

	still, longestStill map[*player]int // frames in a row without a step
}

func newFilm(o *Object) *film {
	return &film{id: o.id, last: map[*player]geom.Vec3{}, still: map[*player]int{}, longestStill: map[*player]int{}}
}

func (f *film) shoot(r *rig) {
	for _, p := range r.players {
		pos := p.Object(f.id).Pose().Pos
		if last, ok := f.last[p]; ok {
			step := pos.Dist(last)
			if step > f.longest {
				f.longest, f.where = step, fmt.Sprintf("on peer %d at %v", p.self, p.now)
			}
			f.still[p]++
			if step > rounding {
				f.still[p] = 0
			}
			f.longestStill[p] = max(f.longestStill[p], f.still[p])
		}
		f.last[p] = pos
	}
}

func (f *film) checkSteps(r *rig, most float64) {
	r.t.Helper()
	r.t.Logf("longest step %.3f m %s", f.longest, f.where)
	if f.longest > most {
		r.t.Errorf("a jump of %.3f m %s", f.longest, f.where)
	}
}

// The host's lift carries one client's hero, who carries a crate, on which lies another client's lamp.
func TestALiftAPlayerAndACrateStayTogetherOnABadLink(t *testing.T) {
	overBad(t, Config{Rules: []Rule{MaxSpeed(2)}}, func(r *rig) {
		a, b := r.join(), r.join()
		r.join()
		lift, hero := r.shared(r.host, Spec{}), r.shared(a, Spec{Avatar: true})
		crate, lamp := r.shared(a, Spec{Pose: place(0.5, 1, 0)}), r.shared(b, Spec{Pose: place(0.5, 2, 0)})
		r.ok(errors.Join(r.attach(hero, lift), r.attach(crate, hero), r.attach(lamp, crate)))
		r.run(2 * time.Second)
		worst := 0.0
		r.each(10*time.Second, func(s float64) {
			r.ok(lift.Move(place(0, 3*s, 0)))
			r.ok(hero.Move(geom.Pose{Pos: geom.Vec3{X: math.Sin(s)}, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, s)}))
			for _, p := range r.players {
				floor, feet := p.Object(lift.id).Pose(), p.Object(hero.id).Pose()
				worst = max(worst, math.Abs(feet.Pos.Y-floor.Pos.Y),
					feet.Local(p.Object(crate.id).Pose().Pos).Dist(geom.Vec3{X: 0.5, Y: 1}),
					feet.Local(p.Object(lamp.id).Pose().Pos).Dist(geom.Vec3{X: 0.5, Y: 2}))
			}
		})
		if t.Logf("off by %.4f m at worst", worst); worst > 0.01 {
			r.t.Errorf("off by %.3f m", worst)
		}
		r.run(3 * time.Second)
		r.near("the lamp", b.Object(lamp.id).Latest().Pose.Pos, hero.Pose().Mul(place(0.5, 2, 0)), 1e-9)
		r.near("the hero", hero.Pose().Pos, place(math.Sin(9.99), 29.97, 0), 1e-9)
		r.converged()
	})
}

func TestSteppingOnAndOffAMovingLiftIsNoJump(t *testing.T) {
	for _, byHost := range []bool{false, true} {
		overBad(t, Config{Rules: []Rule{MaxSpeed(2)}}, func(r *rig) {
			a, _ := r.join(), r.join()
			lift, hero := r.shared(r.host, Spec{}), r.shared(a, Spec{})
			a.OnCorrect(func(_ *Object, why string) { r.t.Error("corrected: ", why) })
			asker, f := a, newFilm(hero)
			if byHost {
				asker = r.host
			}
			var seconds float64
			play := func(d time.Duration) {
				r.each(d, func(float64) {
					seconds += frame.Seconds()
					r.ok(lift.Move(place(0, 3*seconds, 0)))
					r.ok(hero.Move(hero.Local().Mul(place(frame.Seconds(), 0, 0))))
					f.shoot(r)
				})
			}
			play(2 * time.Second)
			f.longest = 0
			for range 3 {
				r.ok(asker.Object(hero.id).Attach(asker.Object(lift.id), nil))
				play(1500 * ms)
				for _, p := range r.players {
					r.equal("parent", p.Object(hero.id).Parent().ID(), lift.id)
					if off := p.Object(hero.id).Pose().Pos.Y - p.Object(lift.id).Pose().Pos.Y - hero.Local().Pos.Y; math.Abs(off) > 0.01 {
						r.t.Fatalf("peer %d draws it %.3f m off", p.self, off)
					}
				}
				r.ok(asker.Object(hero.id).Detach(nil))
				play(1500 * ms)
			}
			f.checkSteps(r, 0.15) // the lift's own step is 0.03 m, and the gap is over 0.5 m
			r.run(3 * time.Second)
			r.converged()
		})
	}
}

func TestAttachKeepsThePlaceAndMovesAreRelative(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		turned := geom.Pose{Pos: geom.Vec3{X: 10}, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, math.Pi/2)}
		cart, crate := r.shared(b, Spec{Pose: turned}), r.shared(a, Spec{Pose: place(12, 0, 0)})
		var moved geom.Vec3
		b.OnParent(func(o *Object) { b.note("parent %d=%d", o.ID(), o.Parent().ID()) })
		r.host.OnMove(func(o *Object, s Sample) {
			if o.id == crate.id {
				moved = s.Pose.Pos
			}
		})
		r.quiet()
		r.fails(b.Object(crate.id).Attach(cart, nil), ErrDenied)
		r.fails(crate.Attach(nil, nil), ErrGone)
		r.fails(crate.Attach(cart, nil), ErrInvalid)
		r.ok(r.attach(crate, cart))
		r.near("the crate", crate.Pose().Pos, place(12, 0, 0), 1e-9)
		r.near("its local pose", crate.Local().Pos, place(0, 0, 2), 1e-9)
		r.ok(crate.Move(place(0, 0, 3)))
		r.ok(cart.Teleport(place(100, 0, 0)))
		r.run(time.Second)
		r.saw(b, "parent 2=1")
		r.near("the last OnMove", moved, place(100, 0, 3), 1e-9)
		late := r.join()
		state := late.Object(crate.id).State()
		r.equal("a late joiner's state", []any{state.Parent, state.Local, state.Pose}, []any{cart.id, place(0, 0, 3), place(100, 0, 3)})

		r.ok(r.await(cart.Despawn))
		r.run(time.Second)
		r.saw(b, "parent 2=0", "despawn 1")
		r.near("the orphan", crate.Local().Pos, place(100, 0, 3), 1e-9)
		r.converged()
	})
}

func TestCyclesAndDeepTreesAreRefused(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		x, y := r.shared(a, Spec{Pose: place(1, 0, 0)}), r.shared(b, Spec{Pose: place(5, 0, 0)})
		r.fails(x.Attach(x, nil), ErrInvalid)
		var errs []error
		done := func(err error) { errs = append(errs, err) }
		r.ok(errors.Join(x.Attach(a.Object(y.id), done), y.Attach(b.Object(x.id), done)))
		r.run(time.Second)
		r.fails(errors.Join(errs...), ErrInvalid)
		r.equal("attached", x.Parent().ID() != 0, y.Parent().ID() == 0)
		r.near("x", x.Pose().Pos, place(1, 0, 0), 1e-9)
		r.near("y", y.Pose().Pos, place(5, 0, 0), 1e-9)
		r.converged()

		last := r.spawn(a, Spec{})
		root := last
		for range maxDepth {
			next := r.spawn(a, Spec{})
			r.ok(r.attach(next, last))
			last = next
		}
		extra := r.spawn(a, Spec{})
		r.fails(r.attach(extra, last), p2pnet.ErrLimit)
		r.fails(r.attach(root, extra), p2pnet.ErrLimit)
	})
}

func TestRulesJudgeAnAttachedObjectInTheWorld(t *testing.T) {
	simulate(t, Config{Rules: []Rule{MaxSpeed(5), Within(geom.Box{Max: geom.Vec3{X: 101, Y: 1, Z: 1}})}}, func(r *rig) {
		a := r.join()
		far, o := r.shared(r.host, Spec{Pose: place(100, 0, 0)}), r.shared(a, Spec{})
		r.ok(r.attach(o, far))
		r.quiet()
		r.ok(o.Move(place(-99.9, 0, 0)))
		r.run(time.Second)
		r.ok(o.Move(place(-100.2, 0, 0)))
		r.run(time.Second)
		r.saw(a, "correct 2")
		r.ok(r.await(o.Detach))

		// A client that claims to be on the parent already.
		p := placement{parent: far.id, sample: Sample{Time: a.now, Pose: place(0, 0, 0)}, cuts: o.cuts + 1}
		r.fails(r.await(func(done func(error)) error { return o.ask(p.message(opAttach, o.id, o.epoch()), done) }), ErrDenied)
		r.near("the object", r.host.Object(o.id).Latest().Pose.Pos, place(0.1, 0, 0), 1e-9)
	})
}

func TestAParentCarriesAnAvatarIntoZonesAndRange(t *testing.T) {
	simulate(t, Config{Radius: 20}, func(r *rig) {
		r.ok(r.host.AddZone(Zone{Name: "roof", Box: &geom.Box{Min: geom.Vec3{X: 140, Y: -1, Z: -1}, Max: geom.Vec3{X: 160, Y: 1, Z: 1}}}))
		a, b := r.join(), r.join()
		hero := r.spawn(a, Spec{Avatar: true, Pose: place(50, 0, 0)})
		r.spawn(b, Spec{Avatar: true, Pose: place(155, 0, 0)})
		ship := r.spawn(r.host, Spec{}) // its centre is out of everyone's range
		r.ok(r.host.Object(hero.id).Attach(ship, nil))
		r.quiet()
		r.equal("what the rider has", a.ids(), []ObjectID{1, 3})
		r.equal("what the other has", b.ids(), []ObjectID{2})
		r.ok(ship.Move(place(100, 0, 0)))
		r.run(time.Second)
		r.saw(b, "spawn 3", "spawn 1")
		r.equal("members", r.host.Members("roof"), []p2pnet.PeerID{a.self, b.self})
		r.converged()
		r.ok(ship.Move(place(0, 0, 0)))
		r.run(time.Second)
		r.saw(b, "despawn 1", "despawn 3")
		r.converged()
	})
}

func TestAZoneHidesChildrenAndDropsItsRiders(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.ok(r.host.AddZone(Zone{Name: "vault"}))
		a, b := r.join(), r.join()
		cart, gold := r.shared(r.host, Spec{Pose: place(3, 0, 0), Locked: true}), r.shared(r.host, Spec{})
		hero := r.shared(a, Spec{Avatar: true, Pose: place(4, 0, 0)})
		r.ok(errors.Join(r.attach(gold, cart), r.attach(hero, gold), r.host.Enter("vault", b.self), cart.SetZone("vault")))
		r.quiet()
		r.equal("what the outsider has", a.ids(), []ObjectID{3})
		r.equal("what the member has", b.ids(), []ObjectID{1, 2, 3})
		r.near("the hero", hero.Local().Pos, place(4, 0, 0), 1e-9)
		r.fails(r.host.Object(hero.id).Attach(gold, nil), ErrDenied)
		r.ok(r.host.Enter("vault", a.self))
		r.run(time.Second)
		r.saw(a, "spawn 1", "spawn 2")

		// It attaches while the host is hiding the parent.
		r.ok(r.host.Leave("vault", a.self))
		r.fails(r.attach(hero, gold), ErrGone)
		r.equal("parent", hero.parentID(), ObjectID(0))
		r.near("the hero", hero.Pose().Pos, place(4, 0, 0), 1e-9)
	})
}

func TestAParentThatIsShownForOneChildBringsTheOthers(t *testing.T) {
	for _, locked := range []bool{true, false} { // unless it is locked, that child comes into view by passing to the new member
		simulate(t, Config{}, func(r *rig) {
			r.ok(r.host.AddZone(Zone{Name: "vault"}))
			a := r.join()
			gold, cart, lamp := r.shared(r.host, Spec{Locked: locked}), r.shared(r.host, Spec{Locked: true}), r.shared(r.host, Spec{})
			r.ok(errors.Join(r.attach(gold, cart), r.attach(lamp, cart), gold.SetZone("vault"), cart.SetZone("vault")))
			r.quiet()
			r.equal("what an outsider has", a.ids(), []ObjectID{})
			r.ok(r.host.Enter("vault", a.self))
			r.quiet()
			r.equal("what a member has", a.ids(), []ObjectID{1, 2, 3})
		})
	}
}

// A host of the first release makes players detach their objects. One that has gone again must not pass for such a host.
func TestAPlayerWhoStallsThroughTwoHandoversStaysAttached(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		first, second, slow := r.join(), r.join(), r.join()
		hero, hat := r.shared(slow, Spec{}), r.shared(slow, Spec{})
		r.ok(r.attach(hat, hero))
		r.quiet()
		slow.frozen = true
		r.leave(r.host)
		r.run(2 * time.Second)
		r.leave(first)
		r.run(2 * time.Second)
		slow.frozen = false
		r.run(3 * time.Second)
		r.equal("the hat's parent", []ObjectID{hat.parentID(), second.Object(hat.id).parentID()}, []ObjectID{hero.id, hero.id})
	}, migrating)
}

func TestParentsAndHoldersOutliveTheHost(t *testing.T) {
	for _, crash := range []bool{false, true} {
		overBad(t, Config{}, func(r *rig) {
			a, b := r.join(), r.join()
			lift, hero, hat := r.shared(r.host, Spec{Pose: place(0, 5, 0)}), r.shared(b, Spec{}), r.shared(a, Spec{})
			crates := []*Object{a.Object(r.shared(r.host, Spec{}).id), b.Object(r.shared(r.host, Spec{}).id)}
			r.ok(r.attach(hero, lift))
			r.run(2 * time.Second)
			answers := 0
			done := func(err error) { r.ok(err); answers++ }
			r.host.frozen = crash
			r.ok(hat.Attach(a.Object(hero.id), done))
			for _, crate := range crates {
				r.ok(errors.Join(crate.Grab(done), crate.Attach(crate.world.Object(hero.id), done), crate.Move(place(1, 1, 0))))
			}
			if crash {
				r.crash(r.host)
			} else {
				r.leave(r.host)
			}
			r.followHeir()
			r.run(3 * time.Second)
			r.ok(r.host.Object(lift.id).Move(place(0, 15, 0)))
			r.run(3 * time.Second)
			r.equal("answers", answers, 5)
			r.near("the hat", b.Object(hat.id).Pose().Pos, place(0, 10, 0), 1e-9)
			for _, crate := range crates {
				r.equal("holder", r.host.Object(crate.id).Holder(), crate.world.replica.self)
				r.near("a crate", crate.Pose().Pos, place(1, 11, 0), 1e-9)
			}
			r.converged()
		}, migrating)
	}
}

func TestASavedWorldKeepsParentsAndNoHolders(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		crate, cart := r.shared(a, Spec{Pose: place(1, 0, 0)}), r.shared(a, Spec{Pose: place(3, 0, 0)})
		r.ok(errors.Join(r.attach(crate, cart), r.await(crate.Grab)))
		saved := must(r.host.save(p2pnet.Viewer{Full: true}))
		state := must(Decode(saved))[0]
		r.equal("saved", []any{state.Parent, state.Local, state.Pose}, []any{cart.id, place(-2, 0, 0), place(1, 0, 0)})
		r.ok(errors.Join(r.await(crate.Detach), r.host.load(saved, p2pnet.FromFile)))
		r.ok(r.host.Object(cart.id).Move(place(13, 0, 0)))
		r.quiet()
		r.near("the crate", a.Object(crate.id).Pose().Pos, place(11, 0, 0), 1e-9)
		r.equal("holder", a.Object(crate.id).Holder(), p2pnet.PeerID(0))
		r.converged()

		// A damaged file has a cycle.
		s := must(decodeSection(saved))
		s.Objects[1].Attached = &attachment{Parent: crate.id, Local: poseOf(Sample{Pose: place(2, 0, 0)})}
		r.ok(restorer{r.host.host}.restore(s))
		r.quiet()
		r.near("the cart", a.Object(cart.id).Pose().Pos, place(3, 0, 0), 1e-9)
		r.equal("orphans", len(r.host.orphans)+len(a.orphans), 0)
		r.converged()
	})
}

// actAsReleased makes the host treat p as a player of the first release. internal/mixed tests the real one.
func (r *rig) actAsReleased(p *player) {
	v := r.host.host.interest.viewer(p.self)
	v.addressee.compact, v.writer = false, new(releasedWriter)
}

func TestAReleasedPeerGetsAChildsPlaceInTheWorld(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, old := r.join(), r.join()
		r.actAsReleased(old)
		lift, crate, theirs := r.shared(r.host, Spec{}), r.shared(a, Spec{Pose: place(1, 0, 0)}), r.shared(old, Spec{})
		r.fails(r.host.Object(theirs.id).Attach(lift, nil), errors.ErrUnsupported)
		r.ok(r.attach(crate, lift))
		copied := old.Object(crate.id)
		r.each(3*time.Second, func(s float64) {
			r.ok(lift.Move(place(0, 3*s, 0)))
			if s > 1 {
				r.near("the copy", copied.Pose().Pos, old.Object(lift.id).Pose().Mul(place(1, 0, 0)), 0.1)
			}
		})
		r.quiet()
		r.equal("at rest", copied.Pose(), crate.Pose())
		r.ok(lift.Teleport(place(500, 0, 0)))
		r.each(time.Second, func(float64) {
			if x := copied.Pose().Pos.X; x != 1 && x != 501 {
				t.Fatalf("drawn on the way, at %v", x)
			}
		})
		r.ok(r.await(copied.Take))
		r.quiet()
		r.equal("parent", crate.Parent().ID(), ObjectID(0))
		r.near("the crate", crate.Pose().Pos, place(501, 0, 0), 1e-9)
		r.converged()
	})
}

func TestAPlayerComesBackWithWhatItWore(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		identity := p2pnet.NewIdentity()
		same := func(c *p2pnet.Config) { c.Identity = identity }
		a := r.join(same)
		lift := r.shared(r.host, Spec{})
		hero, hat := r.spawn(a, Spec{Persistent: true}), r.spawn(a, Spec{Persistent: true, Pose: place(0, 2, 0)})
		r.ok(errors.Join(r.attach(hero, lift), r.attach(hat, hero), r.await(hat.Grab), lift.Move(place(5, 0, 0))))
		r.leave(a)
		r.quiet()
		r.ok(lift.Move(place(50, 0, 0)))
		a = r.join(same)
		r.quiet()
		hero, hat = a.Object(hero.id), a.Object(hat.id)
		r.equal("parents and holder", []any{hero.Parent().ID(), hat.Parent().ID(), hat.Holder()}, []any{ObjectID(0), hero.id, p2pnet.PeerID(0)})
		r.near("the hat", hat.Pose().Pos, place(5, 2, 0), 1e-9)
		r.converged()
	})
}
