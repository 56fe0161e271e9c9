package world

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestOfTwoGrabsAtOnceExactlyOneWins(t *testing.T) {
	overBad(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		crate := r.shared(r.host, Spec{})
		hands := map[*player]*Object{a: r.shared(a, Spec{Pose: place(-1, 0, 0)}), b: r.shared(b, Spec{Pose: place(1, 0, 0)})}
		for range 5 {
			var winners []*player
			for _, p := range []*player{a, b} {
				o := p.Object(crate.id)
				r.ok(o.Grab(func(err error) {
					if err == nil {
						winners = append(winners, p)
					} else if !errors.Is(err, ErrHeld) || o.Holder() == p.self || o.Move(at(9)) == nil {
						r.t.Errorf("the loser got %v, and the holder is %d", err, o.Holder())
					}
				}))
				r.equal("holder at once", o.Holder(), p.self)
				r.ok(errors.Join(o.Attach(hands[p], func(err error) {
					if err != nil {
						r.fails(err, ErrHeld)
					}
				}), o.Move(place(0, 1, 0))))
			}
			r.each(3*time.Second, func(float64) {
				for p := range hands {
					if o := p.Object(crate.id); o.Holder() == p.self {
						r.ok(o.Move(place(0, 1, 0)))
					}
				}
			})
			r.equal("winners", len(winners), 1)
			won := winners[0]
			r.equal("holder", crate.Holder(), won.self)
			r.near("the crate", crate.Pose().Pos, hands[won].Pose().Mul(place(0, 1, 0)), 1e-9)
			r.converged()
			o := won.Object(crate.id)
			r.ok(errors.Join(o.Detach(nil), o.Release(nil)))
			r.run(3 * time.Second)
		}
	})
}

func TestAThrownCrateChangesOwnerWithNoJumpOrFreeze(t *testing.T) {
	const speed = 10
	for _, roles := range [][2]int{{1, 2}, {0, 1}, {1, 0}} {
		overBad(t, Config{Rules: []Rule{MaxSpeed(speed)}}, func(r *rig) {
			for range 3 {
				r.join()
			}
			thrower, catcher := r.players[roles[0]], r.players[roles[1]]
			crate := r.shared(thrower, Spec{})
			f, caught := newFilm(crate), catcher.Object(crate.id)
			catcher.OnCorrect(func(_ *Object, why string) { r.t.Error("corrected: ", why) })
			fly := func(float64) {
				for _, o := range []*Object{crate, caught} {
					if o.Mine() || o.Holder() == o.world.replica.self {
						r.ok(o.Move(o.Pose().Mul(place(speed*frame.Seconds(), 0, 0))))
					}
				}
				f.shoot(r)
			}
			r.each(2*time.Second, fly)
			f.longest = 0
			clear(f.longestStill)
			r.ok(caught.Grab(nil))
			r.near("the velocity", caught.Velocity(), geom.Pose{Pos: geom.Vec3{X: speed}}, 0.5)
			r.each(2*time.Second, fly)
			r.equal("owner", crate.Owner(), catcher.self)
			f.checkSteps(r, 2.1*speed*frame.Seconds()) // the catcher moves it in the frame in which it was drawn further too
			for p, frames := range f.longestStill {
				if frames > 1 {
					r.t.Errorf("it stood still for %d frames on peer %d", frames, p.self)
				}
			}
			r.run(3 * time.Second)
			r.converged()
		})
	}
}

func TestAHoldEndsWithReleaseTakeOrLeaving(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		crate := r.shared(r.host, Spec{})
		mine, theirs := a.Object(crate.id), b.Object(crate.id)
		b.OnHolder(func(o *Object) { b.note("holder %d", o.Holder()) })
		r.quiet()
		r.ok(r.await(mine.Grab))
		r.run(time.Second)
		r.saw(b, "owner 1 1>2", "holder 2")
		r.fails(theirs.Grab(nil), ErrHeld)
		r.fails(theirs.Release(nil), ErrHeld)
		r.fails(crate.Grab(nil), ErrHeld)
		r.equal("a late joiner's holder", r.join().Object(crate.id).Holder(), a.self)

		r.ok(r.await(mine.Release))
		r.run(time.Second)
		r.saw(b, "holder 0")
		r.equal("owner", crate.Owner(), a.self)

		r.ok(errors.Join(r.await(mine.Grab), r.await(theirs.Take)))
		r.equal("holder after a Take", crate.Holder(), p2pnet.PeerID(0))
		r.quiet()
		r.ok(r.await(mine.Grab))
		r.leave(a)
		r.quiet()
		r.equal("holder after leaving", theirs.Holder(), p2pnet.PeerID(0))
		r.converged()
	})
}

func TestARefusedGrabIsUndone(t *testing.T) {
	refuse := func(*Object, p2pnet.PeerID, p2pnet.PeerID) error { return errors.New("too heavy") }
	simulate(t, Config{ApproveOwner: refuse}, func(r *rig) {
		a := r.join()
		hand, crate := r.shared(a, Spec{}), a.Object(r.shared(r.host, Spec{Pose: place(1, 0, 0)}).id)
		var refusal error
		r.ok(errors.Join(crate.Grab(func(err error) { refusal = err }), crate.Attach(hand, nil), crate.Move(place(0, 1, 0))))
		f := newFilm(crate)
		r.each(time.Second, func(float64) { f.shoot(r) })
		r.fails(refusal, ErrDenied)
		f.checkSteps(r, 0.1)
		r.near("the crate", crate.Local().Pos, place(1, 0, 0), 0)
		r.converged()
	})
}

func TestAnOwnerWhoGrabsTooLateStopsHoldingWithItsLoss(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		crate := r.shared(a, Spec{})
		a.OnHolder(func(o *Object) { a.note("holder %d", o.Holder()) })
		r.quiet()
		r.ok(errors.Join(r.host.Object(crate.id).Grab(nil), crate.Grab(nil)))
		r.each(time.Second, func(float64) { r.equal("it holds the crate", crate.Holder() == a.self, crate.Move(at(0)) == nil) })
		r.saw(a, "holder 2", "owner 1 2>1", "holder 1")
	})
}

func TestACrateIsPickedUpCarriedAndThrownWithNoJump(t *testing.T) {
	overBad(t, Config{Rules: []Rule{MaxSpeed(10)}}, func(r *rig) {
		a, _ := r.join(), r.join()
		hero := r.shared(a, Spec{Avatar: true})
		crate := a.Object(r.shared(r.host, Spec{Pose: place(12, 1, 0)}).id)
		a.OnCorrect(func(_ *Object, why string) { r.t.Error("corrected: ", why) })
		f := newFilm(crate)
		run := func(float64) {
			r.ok(hero.Move(hero.Pose().Mul(place(4*frame.Seconds(), 0, 0))))
			if crate.Mine() && crate.Holder() == 0 {
				r.ok(crate.Move(crate.Pose().Mul(place(8*frame.Seconds(), 0, 0))))
			}
			f.shoot(r)
		}
		r.each(3*time.Second, run)
		r.ok(errors.Join(crate.Grab(nil), crate.Attach(hero, nil)))
		r.each(2*time.Second, run)
		for _, p := range r.players {
			r.near("the crate", p.Object(crate.id).Pose().Pos, p.Object(hero.id).Pose().Mul(place(0, 1, 0)), 0.01)
		}
		clear(f.longestStill)
		r.ok(errors.Join(crate.Detach(nil), crate.Release(nil)))
		r.each(2*time.Second, run)
		f.checkSteps(r, 0.2) // it flies 0.08 m in a frame
		for p, frames := range f.longestStill {
			if frames > 1 {
				r.t.Errorf("it stood still for %d frames on peer %d", frames, p.self)
			}
		}
	})
}

// While a Grab and its moves are on their way, the host does something that the grabber did not expect.
func TestAGrabThatCrossesOtherChangesEndsInAgreement(t *testing.T) {
	for name, meanwhile := range map[string]func(r *rig, crate *Object, grabber p2pnet.PeerID){
		"it is given, in the claim's epoch": func(r *rig, crate *Object, grabber p2pnet.PeerID) {
			r.ok(errors.Join(crate.Give(r.players[2].self, nil), crate.Give(grabber, nil)))
		},
		"it is hidden and shown": func(r *rig, crate *Object, _ p2pnet.PeerID) {
			r.ok(errors.Join(crate.SetZone("vault"), crate.SetZone("")))
		},
	} {
		for _, attach := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", attached: ", attach), func(t *testing.T) {
				simulate(t, Config{}, func(r *rig) {
					r.ok(r.host.AddZone(Zone{Name: "vault"}))
					a, _ := r.join(), r.join()
					hand, crate := r.shared(a, Spec{Pose: place(0, 1, 0)}), r.shared(r.host, Spec{})
					r.quiet()
					o := a.Object(crate.id)
					r.ok(o.Grab(nil))
					if attach {
						r.ok(o.Attach(hand, nil))
					}
					r.ok(o.Move(place(5, 0, 0)))
					a.Flush()
					meanwhile(r, crate, a.self)
					r.run(3 * time.Second)
					r.equal("holder", crate.Holder(), a.self)
					r.converged()
				})
			})
		}
	}
}

func TestTheMovesOfARefusedGrabDoNotCountAfterATake(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		id := r.shared(b, Spec{}).id
		r.quiet()
		crate, o := r.host.Object(id), a.Object(id)
		r.ok(b.Object(id).Grab(nil))
		r.until("the rival's grab", func() bool { return crate.Holder() != 0 })
		r.ok(crate.Teleport(place(1, 0, 0))) // with the Take, that makes as many epochs as a claim is ahead
		r.ok(errors.Join(o.Grab(nil), o.Take(nil), o.Teleport(place(5, 0, 0))))
		r.run(3 * time.Second)
		r.converged()
	})
}

// A sample's tag has only two bits of the epoch.
func TestASampleOfALongPastEpochIsPutRight(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.shared(a, Spec{})
		r.quiet()
		a.conn.SetLink(netsim.Link{Delay: 300 * ms})
		for range 4 {
			r.ok(r.host.Object(o.id).Teleport(place(1, 0, 0)))
		}
		r.each(280*ms, func(s float64) { r.ok(o.Move(place(5+s, 0, 0))) })
		r.run(5 * time.Second)
		r.converged()
	})
}
