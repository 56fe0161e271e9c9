package world

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// circle is a path at 5 m/s on a radius of 10 m.
func circle(t time.Duration) geom.Pose {
	angle := t.Seconds() / 2
	return geom.Pose{Pos: geom.Vec3{X: 10 * math.Cos(angle), Z: 10 * math.Sin(angle)}, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, -angle)}
}

func TestACopyFollowsItsOwnerClosely(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{Pose: circle(a.s.Now())})
		var off []float64
		var last Motion
		r.each(20*time.Second, func(seconds float64) {
			r.ok(o.Move(circle(a.s.Now())))
			if b.Object(1) == nil {
				return
			}
			m := b.Object(1).Motion()
			if seconds > 1 {
				off = append(off, m.Pose.Pos.Dist(circle(m.Time).Pos))
				if m.Time <= last.Time || last.Pose.Pos.Cross(m.Pose.Pos).Y >= 0 || m.Pose.Rot.Angle(circle(m.Time).Rot) > 0.01 {
					t.Fatalf("went from %+v to %+v", last, m)
				}
			}
			last = m
		})
		slices.Sort(off)
		if p99 := off[len(off)*99/100]; p99 > 0.02 || last.Delay > 220*ms {
			t.Errorf("off by %.3f m (p99) at a delay of %v", p99, last.Delay)
		}
	}, over("wifi"))
}

func TestSamplesFollowTheRateAndStopAtRest(t *testing.T) {
	simulate(t, Config{Rate: 10}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		r.each(5*time.Second, func(s float64) { r.ok(o.Move(at(s))) })
		if v := b.Object(1).Velocity(); v.Dist(geom.Vec3{X: 1}) > 0.03 {
			t.Errorf("velocity %v", v)
		}
		r.quiet()
		if got := b.Object(1).Motion().Received; got < 49 || got > 52 {
			t.Errorf("%d samples in 5 s at 10 Hz", got)
		}
		streamed, reliable := count(b, "motion"), count(b, "change")
		still := o.Pose()
		r.each(5*time.Second, func(float64) {
			still.Rot.W = -still.Rot.W
			r.ok(o.Move(still))
		})
		r.equal("bytes at rest", *streamed+*reliable, 0)
	})
}

func TestAStopIsNotOvershot(t *testing.T) {
	for frames := range 5 { // wherever it falls between two samples
		simulate(t, Config{}, func(r *rig) {
			a, b := r.join(), r.join()
			o := r.spawn(a, Spec{})
			r.each(time.Second+time.Duration(frames)*frame, func(s float64) { r.ok(o.Move(at(5 * s))) })
			r.each(time.Second, func(float64) {
				if x := b.Object(1).Pose().Pos.X; x > o.Pose().Pos.X+rounding {
					t.Fatalf("drawn at %v, past %v", x, o.Pose().Pos.X)
				}
			})
		})
	}
}

func TestTheFirstMoveAfterARestStartsFromTheRest(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		r.run(10 * time.Second)
		var last float64
		r.each(time.Second, func(s float64) {
			r.ok(o.Move(at(5 * (s + frame.Seconds()))))
			x := b.Object(1).Pose().Pos.X
			if x < last || x-last > 0.07 {
				t.Fatalf("stepped from %v to %v", last, x)
			}
			last = x
		})
		if last < 4 {
			t.Errorf("got only to %v", last)
		}
	})
}

func TestCopiesSettleWhenTheLastSamplesAreLost(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		for _, deaf := range []*player{a, b} {
			r.each(time.Second, func(s float64) {
				if s > 0.8 {
					deaf.conn.SetLink(netsim.Link{Loss: 1})
				}
				r.ok(o.Move(at(s * math.Pi * float64(deaf.self))))
			})
			r.run(500 * ms)
			deaf.conn.SetLink(r.link)
			r.run(3 * time.Second)
			r.equal("pose", b.Object(1).Pose(), o.Pose())
			r.converged()
		}
	})
}

func TestATeleportWhosePacketIsLostIsNeverDrawnOnTheWay(t *testing.T) {
	for deaf := range 3 {
		for mover := range 2 {
			simulate(t, Config{}, func(r *rig) {
				a, b := r.join(), r.join()
				o := r.spawn(a, Spec{})
				r.each(3*time.Second, func(s float64) {
					switch int(math.Round(s * 100)) {
					case 100:
						r.players[deaf].conn.SetLink(netsim.Link{Loss: 1})
						r.ok(r.players[mover].Object(1).Teleport(at(100)))
					case 106:
						r.players[deaf].conn.SetLink(r.link)
					}
					r.ok(o.Move(geom.Pose{Pos: geom.Vec3{X: o.Pose().Pos.X, Z: s}}))
					for _, p := range r.players {
						if c := p.Object(1); c != nil && c.Pose().Pos.X != 0 && c.Pose().Pos.X != 100 {
							t.Fatalf("peer %d drew it at %v", p.self, c.Pose().Pos)
						}
					}
				})
				r.equal("x", b.Object(1).Pose().Pos.X, 100.0)
			})
		}
	}
}

func TestAnOnDemandObjectSendsOnlyWhenAsked(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(r.host, Spec{OnDemand: true})
		r.ok(o.Move(at(1)))
		r.quiet()
		r.equal("poses", []geom.Pose{o.Pose(), a.Object(1).Pose()}, []geom.Pose{at(1), at(0)})
		r.ok(o.SendPose())
		r.quiet()
		r.equal("pose", a.Object(1).Pose(), at(1))
	})
}

func TestTheHostCanDriveAClientsObject(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{Avatar: true})
		r.ok(r.host.Object(1).SetHostDriven(true))
		r.quiet()
		r.fails(o.Move(at(1)), ErrDenied)
		var first Sample
		b.OnMove(func(_ *Object, s Sample) { first = s })
		then := r.host.s.Now().Truncate(ms) - 30*ms
		r.ok(r.host.Object(1).MoveAt(then, at(2)))
		r.until("the sample", func() bool { return first.Time != 0 })
		r.equal("sample", first, Sample{Time: then, Pose: at(2)})
		r.quiet()
		r.converged()
	})
}

func TestRulesSnapACheatBackAndLetAnHonestPlayerBe(t *testing.T) {
	arena := geom.Box{Min: geom.Vec3{X: -100}, Max: geom.Vec3{X: 100}}
	simulate(t, Config{Rules: []Rule{MaxSpeed(5), Within(arena)}}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		var reasons []string
		a.OnCorrect(func(_ *Object, why string) { reasons = append(reasons, why) })
		run := func(speed float64, d time.Duration) (covered float64) {
			reasons = nil
			from := o.Pose().Pos.X
			r.each(d, func(float64) { r.ok(o.Move(at(o.Pose().Pos.X + speed*frame.Seconds()))) })
			r.run(2 * time.Second)
			r.converged()
			return math.Abs(o.Pose().Pos.X - from)
		}
		if run(5.8, 10*time.Second); len(reasons) > 0 {
			t.Errorf("16%% over the limit: %q", reasons)
		}
		if covered := run(-10, 5*time.Second); covered > 6*5+1 || !strings.HasPrefix(reasons[0], "too fast") {
			t.Errorf("at twice the limit it covered %v m: %q", covered, reasons)
		}
		if run(5, 20*time.Second); o.Pose().Pos.X > 100.001 || !strings.HasPrefix(reasons[0], "out of bounds") {
			t.Errorf("it got to %v: %q", o.Pose().Pos.X, reasons)
		}

		b.OnMove(func(_ *Object, s Sample) {
			if s.Pose.Pos.X < 0 {
				t.Errorf("a refused move was forwarded: %+v", s)
			}
		})
		r.ok(o.Teleport(at(-50)))
		r.run(2 * time.Second)
		r.converged()
		if r.host.Stats()[0].Refused == 0 {
			t.Error("no refusals were counted")
		}
	}, over("wifi"))
}

func TestAHostsStallDoesNotPunishItsClients(t *testing.T) {
	simulate(t, Config{Rules: []Rule{MaxSpeed(5)}}, func(r *rig) {
		a := r.join()
		o := r.spawn(a, Spec{})
		r.each(10*time.Second, func(s float64) {
			r.host.frozen = s > 1 && s < 6
			r.ok(o.Move(at(5 * s)))
		})
		r.saw(a, "spawn 1")
		if m := r.host.Object(1).Motion(); m.Delay > 200*ms {
			t.Errorf("the delay is still %v", m.Delay)
		}
	})
}

func TestARuleMayDespawnTheObject(t *testing.T) {
	mine := func(m Move) error { return errors.Join(m.Object.Despawn(nil), errors.New("boom")) }
	simulate(t, Config{Rules: []Rule{mine}}, func(r *rig) {
		a := r.join()
		r.ok(r.spawn(a, Spec{}).Move(at(1)))
		r.run(time.Second)
		r.saw(a, "spawn 1", "despawn 1")
	})
}

func TestUnevenFramesAtTheRateLoseNoSamples(t *testing.T) {
	for phase := range 5 {
		simulate(t, Config{}, func(r *rig) {
			a, b := r.join(), r.join()
			o := r.spawn(a, Spec{})
			random := rand.New(rand.NewPCG(1, 1))
			r.run(time.Duration(phase) * frame)
			for n := range 100 {
				late := random.IntN(3)
				for i := range 5 {
					r.host.frozen = n%10 < 2
					if a.frozen = i != late; !a.frozen {
						r.ok(o.Move(at(float64(n + 1))))
					}
					r.tick()
				}
			}
			r.run(100 * ms)
			r.equal("samples", b.Object(1).Motion().Received, uint64(100))
		})
	}
}

func TestTheHostDrawsInputsThatArriveInBunchesSmoothly(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.spawn(r.join(), Spec{})
		o := r.host.Object(1)
		r.ok(o.SetHostDriven(true))
		r.quiet()
		start, applied := r.host.s.Now(), 0
		var last float64
		for n := range 300 {
			for ; n%4 == 0 && applied < min(n, 200); applied++ {
				r.ok(o.MoveAt(start+time.Duration(applied+1)*frame, at(0.05*float64(applied+1))))
			}
			r.tick()
			x := o.Pose().Pos.X
			if x < last || n > 100 && n < 200 && math.Abs(x-last-0.05) > 0.01 {
				t.Fatalf("frame %d stepped from %v to %v", n, last, x)
			}
			last = x
		}
		r.equal("pose", o.Pose(), o.Latest().Pose)
	})
}

func TestALongFrameIsNoCheating(t *testing.T) {
	for _, test := range []struct {
		speed   float64
		hitch   time.Duration
		maxStep time.Duration // of game time in one frame
		first   int           // the first long frame; 0 is the one in which the player sets off
		caught  bool
	}{
		{8, 250 * ms, time.Hour, 0, false}, {8, time.Second, time.Hour, 0, false}, {8, 250 * ms, 2 * frame, 0, false},
		{8, time.Second, 5 * frame, 0, false}, {8, time.Second, frame * 13 / 10, 100, false}, {12, 250 * ms, time.Hour, 0, true},
	} {
		simulate(t, Config{Rules: []Rule{MaxSpeed(8)}}, func(r *rig) {
			a := r.join()
			o := r.spawn(a, Spec{})
			r.run(5 * time.Second)
			simulated := time.Now()
			for i := range 1500 {
				r.tick()
				dt := min(time.Since(simulated), test.maxStep)
				simulated = simulated.Add(dt)
				if i%401 == test.first {
					a.frozen = true
					r.run(test.hitch)
					a.frozen = false
				}
				r.ok(o.Move(at(o.Pose().Pos.X + test.speed*dt.Seconds())))
			}
			r.equal(fmt.Sprintf("corrected in %+v", test), slices.Contains(a.log, "correct 1"), test.caught)
		})
	}
}

func TestWalkingSlowlySavesNothingUpForADash(t *testing.T) {
	simulate(t, Config{Rules: []Rule{MaxSpeed(8)}}, func(r *rig) {
		a := r.join()
		o := r.spawn(a, Spec{})
		r.each(10*time.Second, func(s float64) { r.ok(o.Move(at(s))) })
		r.ok(o.Move(at(13)))
		r.run(time.Second)
		r.saw(a, "spawn 1", "correct 1")
	})
}
