package world

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

type clip uint8

// looks is one peer's motion variables.
type looks struct {
	clip  *MotionVar[clip]
	scale *MotionVar[float32]
	aim   *MotionVar[geom.Vec3]
	head  *MotionVar[geom.Quat]
}

type cast map[*player]looks

// animated declares motion variables on every peer, except those whose number is among strangers.
func (c cast) animated(strangers ...int) func(*rig) {
	return func(r *rig) {
		r.prepare = func(p *player) {
			p.on.variable.list = nil // the rig's log would take most of the time
			for _, n := range strangers {
				if n == r.made {
					return
				}
			}
			c[p] = looks{
				NewMotionVar[clip](p.World, "clip", 0), NewMotionVar[float32](p.World, "scale", 0),
				NewMotionVar[geom.Vec3](p.World, "aim", 0), NewMotionVar[geom.Quat](p.World, "head", 0),
			}
		}
	}
}

func heading(angle float64) geom.Vec3 {
	return geom.Vec3{X: math.Cos(angle), Y: 0.1 * math.Sin(3*angle), Z: math.Sin(angle)}
}

// exactEverywhere checks that every peer has the host's world, and draws the latest values.
func (c cast) exactEverywhere(r *rig) {
	r.t.Helper()
	r.converged()
	for _, p := range r.players {
		for _, o := range p.Objects() {
			if l, vars := c[p], o.State().Vars; l.clip != nil {
				r.equal("the drawn clip", l.clip.Get(o), decode[clip](vars["clip"]))
				r.equal("the drawn scale", l.scale.Get(o), decode[float32](vars["scale"]))
				r.equal("the drawn aim", l.aim.Get(o), decode[geom.Vec3](vars["aim"]))
			}
		}
	}
}

func TestAnAnimationIsInStepWithTheMotion(t *testing.T) {
	for _, link := range []string{"delay=1ms", "wifi", "bad"} {
		t.Run(link, func(t *testing.T) {
			c := cast{}
			simulate(t, Config{}, func(r *rig) {
				mover, watcher := r.join(), r.join()
				o := r.spawn(mover, Spec{Vars: []Initial{c[mover].clip.Initial(0)}})
				r.quiet()
				// It walks at 1 m/s and changes its clip after each 0.73 m, so where it is drawn says which clip is right.
				const stride = 0.73
				var worst float64
				switches := map[clip]bool{}
				r.each(30*time.Second, func(x float64) {
					r.ok(o.Move(at(x)))
					r.ok(c[mover].clip.Set(o, clip(x/stride)))
					for _, p := range []*player{r.host, watcher} {
						copied := p.Object(o.ID())
						drawn, g := copied.Pose().Pos.X, c[p].clip.Get(copied)
						switches[g] = true
						if x > 2 {
							worst = max(worst, float64(g)*stride-drawn, drawn-float64(g+1)*stride)
						}
					}
				})
				t.Logf("out of step by at most %.0f ms", worst*1000)
				if worst > 0.05 || len(switches) < 40 {
					t.Fatalf("out of step by %.0f ms over %d clips", worst*1000, len(switches))
				}
			}, c.animated(), over(link))
		})
	}
}

func TestMotionVarsAreBlendedOnAnObjectThatStandsStill(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		r.link = netsim.Link{Delay: 90 * ms} // longer than the lag, so the delay must be measured
		mover, watcher := r.join(), r.join()
		l := c[mover]
		o := r.spawn(mover, Spec{Pose: at(1.23456), Vars: []Initial{l.scale.Initial(0), l.aim.Initial(heading(0)), l.head.Initial(geom.Identity())}})
		r.quiet()
		copied, up, start := watcher.Object(o.ID()), geom.Vec3{Y: 1}, mover.s.Now()
		watcher.OnMove(func(*Object, Sample) { t.Error("the object moved") })
		var last float64
		r.each(3*time.Second, func(s float64) {
			last = s
			r.ok(l.scale.Set(o, float32(s)))
			r.ok(l.aim.Set(o, heading(s)))
			r.ok(l.head.Set(o, geom.AxisAngle(up, s)))
			r.equal("the mover's value", l.aim.Get(o), heading(s))
			shown, w := max((copied.Motion().Time-start).Seconds(), 0), c[watcher]
			if off := max(math.Abs(float64(w.scale.Get(copied))-shown), w.aim.Get(copied).Dist(heading(shown)),
				w.head.Get(copied).Angle(geom.AxisAngle(up, shown))); off > 0.012 && s > 0.2 { // once the first sample is there
				t.Fatalf("at %.2f s it is %.3f off the value of its render time, %.3f s", s, off, shown)
			}
		})
		r.quiet()
		c.exactEverywhere(r)
		r.equal("the aim at rest", c[watcher].aim.Get(copied), heading(last))
		r.equal("the head at rest", c[watcher].head.Get(copied), geom.AxisAngle(up, last))
		before := r.host.Stats()[1].Bytes
		r.each(time.Second, func(float64) { r.ok(l.aim.Set(o, heading(last))) })
		r.equal("bytes sent at rest", r.host.Stats()[1].Bytes, before)
	}, c.animated())
}

var chatEvent = p2pnet.NewEvent[time.Duration]("chat")

// chatDelay has from chat every 100 ms, and returns the longest that a line has taken since it was last asked.
func (r *rig) chatDelay(from, to *player) func() time.Duration {
	var worst, said time.Duration
	r.ok(chatEvent.On(to.s, func(_ p2pnet.PeerID, at time.Duration) { worst = max(worst, from.s.Now()-at) }))
	from.s.OnUpdate(func() {
		if now := from.s.Now(); now-said >= 100*ms {
			said = now
			r.ok(chatEvent.RaiseToOthers(from.s, now))
		}
	})
	return func() time.Duration {
		longest := worst
		worst = 0
		return longest
	}
}

func (r *rig) horde(p *player, n int) (enemies []*Object) {
	for range n {
		_, err := p.Spawn(Spec{Kind: "enemy"}, func(o *Object, _ error) { enemies = append(enemies, o) })
		r.ok(err)
	}
	r.quiet()
	r.equal("enemies", len(enemies), n)
	return enemies
}

var megabit = netsim.Link{Delay: 20 * ms, Rate: 1_000_000, Queue: 200 * ms}

func TestLookDirectionsStayFreshOnANarrowLink(t *testing.T) {
	for _, players := range []int{1, 3} {
		t.Run(fmt.Sprint(players, " clients"), func(t *testing.T) {
			c := cast{}
			simulate(t, Config{}, func(r *rig) {
				r.link = netsim.Link{}
				r.host.conn.SetLink(megabit)
				var watcher *player
				for range players {
					watcher = r.join()
				}
				enemies, chat := r.horde(r.host, 200), r.chatDelay(r.host, watcher)
				var stale float64
				r.each(30*time.Second, func(s float64) {
					for i, o := range enemies {
						angle := s + float64(i)
						r.ok(o.Move(geom.Pose{Pos: heading(angle / 3).Scale(9)}))
						r.ok(c[r.host].aim.Set(o, heading(angle)))
						if s > 5 && (i+int(s*100))%20 == 0 {
							drawn := c[watcher].aim.Get(watcher.Object(o.ID()))
							stale = max(stale, math.Abs(math.Remainder(angle-math.Atan2(drawn.Z, drawn.X), 2*math.Pi)))
						}
					}
					if s < 5 {
						chat()
					}
				})
				slowest := chat()
				t.Logf("drawn at most %.0f ms stale, chat at most %v, %d B/s", stale*1000, slowest, r.host.Stats()[0].Bytes/30)
				if stale > 0.3 || slowest > 100*ms {
					t.Fatal("too late")
				}
				r.quiet()
				r.quiet()
				c.exactEverywhere(r)
			}, c.animated())
		})
	}
}

func TestMotionVarsShareTheBudgetWithPoses(t *testing.T) {
	c := cast{}
	simulate(t, Config{Budget: 4000}, func(r *rig) {
		watcher := r.join()
		enemies := r.horde(r.host, 100)
		r.each(10*time.Second, func(s float64) {
			for i, o := range enemies {
				r.ok(o.Move(geom.Pose{Pos: geom.Vec3{X: s, Z: 9 * math.Sin(s*3+float64(i))}}))
				r.ok(c[r.host].scale.Set(o, float32(s)))
			}
		})
		if sent := r.host.Stats()[0].Bytes; sent > 42_000 || sent < 35_000 {
			t.Fatalf("%d bytes in 10 s", sent)
		}
		for _, o := range watcher.Objects() {
			if x, scale := o.Latest().Pose.Pos.X, decode[float64](o.State().Vars["scale"]); min(x, scale) < 9.4 {
				t.Fatalf("after 10 s, object %d has the pose of %.2f s and the scale of %.2f s", o.ID(), x, scale)
			}
		}
	}, c.animated())
}

func TestNearnessSetsTheScaleOfDistance(t *testing.T) {
	share := func(nearness float64) (ratio float64) {
		simulate(t, Config{Budget: 1500, Nearness: nearness}, func(r *rig) {
			watcher := r.join()
			r.spawn(watcher, Spec{Avatar: true})
			enemies := r.horde(r.host, 100)
			r.each(10*time.Second, func(s float64) {
				for i, o := range enemies { // 100 and 900 pixels away
					r.ok(o.Move(geom.Pose{Pos: geom.Vec3{X: float64(100 + i%2*800), Y: 9 * math.Sin(s*3+float64(i))}}))
				}
			})
			var got [2]float64
			for i, o := range enemies {
				got[i%2] += float64(watcher.Object(o.ID()).Motion().Received)
			}
			ratio = got[0] / got[1]
		})
		return ratio
	}
	if metres, pixels := share(0), share(200); metres > 1.1 || pixels < 2 {
		t.Fatalf("the near objects got %.2f times the samples by default, and %.2f with a Nearness of 200", metres, pixels)
	}
}

func TestMotionVarErrors(t *testing.T) {
	c := cast{}
	var log bytes.Buffer
	simulate(t, Config{}, func(r *rig) {
		mover := r.join()
		o, l := r.spawn(mover, Spec{}), c[mover]
		r.fails(c[r.host].clip.Set(r.host.Object(o.ID()), 1), ErrDenied)
		r.fails(l.clip.Set(nil, 1), ErrGone)
		r.equal("a nil object's value", l.clip.Get(nil), clip(0))
		r.fails(l.aim.Set(o, geom.Vec3{X: math.NaN()}), ErrInvalid)
		r.fails(l.scale.Set(o, 1e30), ErrInvalid)
		r.fails(NewMotionVar[bool](mover.World, "score", 0).Set(o, true), p2pnet.ErrNameClash)
		r.fails(NewMotionVar[float64](mover.World, "fine", -1).Set(o, 1), p2pnet.ErrBadConfig)

		// The host has declared these otherwise, and its declaration counts.
		NewVar[string](r.host.World, "title")
		NewVar[int](r.host.World, "rank", HostWrites)
		title, rank := NewMotionVar[int](mover.World, "title", 0), NewMotionVar[int](mover.World, "rank", 0)
		r.ok(r.host.Object(o.ID()).SetVar("title", []byte("\x61x")))
		r.quiet()
		r.ok(title.Set(o, 5))
		r.ok(rank.Set(o, 5))
		r.quiet()
		r.equal("refused values", []int{title.Get(o), rank.Get(o)}, []int{0, 0})
		r.equal("warnings", bytes.Count(log.Bytes(), []byte("refused a write")), 2)
		r.converged()
	}, c.animated(), func(r *rig) { r.session.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
}

func TestPeersWithoutTheDeclarationRelayAndShowMotionVars(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		mover, watcher, tool := r.join(), r.join(), r.join(asTool)
		o := r.spawn(mover, Spec{})
		r.each(time.Second, func(s float64) { r.ok(c[mover].aim.Set(o, heading(s))) })
		for _, got := range []geom.Vec3{decode[geom.Vec3](tool.Object(o.ID()).State().Vars["aim"]), c[watcher].aim.Get(watcher.Object(o.ID()))} {
			if got.Dist(heading(1)) > 0.25 {
				t.Fatalf("the aim is %v while it turns", got)
			}
		}
		late, saved := r.join(), r.host.s.Snapshot()
		r.quiet()
		c.exactEverywhere(r)
		r.equal("a late joiner's", c[late].aim.Get(late.Object(o.ID())), heading(0.99))
		r.ok(c[mover].aim.Set(o, heading(3)))
		r.quiet()
		r.ok(r.host.s.Restore(saved))
		r.quiet()
		if got := c[watcher].aim.Get(watcher.Object(o.ID())); got.Dist(heading(0.99)) > 0.002 {
			t.Fatalf("the restored aim is %v", got)
		}
	}, c.animated(1, 4))
}

func TestALeaversLastValueStays(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		mover := r.join()
		o := r.spawn(mover, Spec{})
		r.ok(c[mover].aim.Set(o, heading(1)))
		_ = r.Leave(mover.node)
		r.quiet()
		r.equal("the aim", c[r.host].aim.Get(r.host.Object(o.ID())), heading(1))
	}, c.animated())
}

func TestAMoversValuesOutliveTheHost(t *testing.T) {
	for name, end := range map[string]func(*rig, *player){"crash": (*rig).crash, "handover": (*rig).leave} {
		t.Run(name, func(t *testing.T) {
			c := cast{}
			simulate(t, Config{}, func(r *rig) {
				movers := []*player{r.join(), r.join()}
				objects := []*Object{r.spawn(movers[0], Spec{}), r.spawn(movers[1], Spec{})}
				set := func(s float64) {
					for i, p := range movers {
						r.ok(c[p].aim.Set(objects[i], heading(s)))
					}
				}
				r.each(time.Second, set)
				end(r, r.host)
				set(5)
				r.followHeir()
				r.quiet()
				c.exactEverywhere(r)
				for _, o := range r.host.Objects() {
					r.equal("the aim", c[r.host].aim.Get(o), heading(5))
				}
			}, c.animated(), migrating)
		})
	}
}

func TestMotionVarsConvergeWhateverHappens(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := cast{}
			simulate(t, Config{}, func(r *rig) {
				r.link.Seed = seed
				random := rand.New(rand.NewPCG(seed, 15))
				r.ok(r.host.AddZone(Zone{Name: "vault"}))
				for range 3 {
					r.join()
				}
				for i := range 6 {
					r.spawn(r.host, Spec{Zone: []string{"", "vault"}[i%2]})
				}
				for round := range 4 {
					r.each(3*time.Second, func(s float64) {
						p := r.players[random.IntN(len(r.players))]
						o := p.Object(ObjectID(1 + random.IntN(6)))
						switch n := random.IntN(100); { // many of these are refused
						case n < 8:
							_ = o.Take(nil)
						case n < 14:
							_ = o.SetHostDriven(n%2 == 0)
						case n < 17:
							_ = r.host.Enter("vault", p.self)
						case n < 19:
							_ = r.host.Leave("vault", p.self)
						case n < 23:
							_ = o.SetVar("clip", []byte{byte(n)})
						case n < 28:
							_ = p.ping.Raise(o, ToAll, "")
						case n < 50:
							_ = c[p].clip.Set(o, clip(n%3))
						default:
							_ = c[p].aim.Set(o, heading(s))
						}
					})
					switch round {
					case 1:
						r.leave(r.host)
						r.followHeir()
					case 2:
						r.crash(r.host)
						r.followHeir()
					}
					r.run(5 * time.Second)
					c.exactEverywhere(r)
				}
			}, c.animated(), migrating, over("bad"))
		})
	}
}

func TestAnAnimationKeepsStepWithReplayedInputs(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		owner := r.join()
		o := r.spawn(r.host, Spec{Owner: owner.self})
		r.ok(o.SetHostDriven(true))
		r.quiet()
		r.each(5*time.Second, func(x float64) {
			r.ok(o.MoveAt(r.host.s.Now()-150*ms, at(x)))
			r.ok(c[r.host].clip.Set(o, clip(x)))
			for _, p := range r.players {
				drawn, g := p.Object(o.ID()).Pose().Pos.X, float64(c[p].clip.Get(p.Object(o.ID())))
				if drawn < g-0.02 || drawn > g+1.02 {
					t.Fatalf("peer %d draws clip %v at %.2f m", p.self, g, drawn)
				}
			}
		})
	}, c.animated())
}

func TestAGrabberSetsMotionVarsAtOnce(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		rivals := []*player{r.join(), r.join()}
		o := r.spawn(r.host, Spec{Vars: []Initial{c[r.host].clip.Initial(9)}})
		r.quiet()
		for _, p := range rivals {
			r.ok(p.Object(o.ID()).Grab(nil))
			r.ok(c[p].clip.Set(p.Object(o.ID()), clip(p.self)))
		}
		r.each(time.Second, func(float64) {
			for _, p := range rivals {
				if mine := p.Object(o.ID()); mine.Holder() == p.self {
					r.equal("the holder's clip", c[p].clip.Get(mine), clip(p.self))
				}
			}
		})
		r.equal("the clip", c[r.host].clip.Get(o), clip(o.Holder()))
		c.exactEverywhere(r)
	}, c.animated())
}

// A mover has such writes under way when an heir takes over from a host of the first release.
func TestAMotionVarOutranksEarlierOrdinaryWrites(t *testing.T) {
	c := cast{}
	simulate(t, Config{}, func(r *rig) {
		mover := r.join()
		o := r.spawn(mover, Spec{})
		r.quiet()
		r.ok(o.SetVar("clip", []byte{1}))
		r.tick()
		r.ok(c[mover].clip.Set(o, 7))
		r.each(2*time.Second, func(float64) { r.equal("the mover's clip", c[mover].clip.Get(o), clip(7)) })
		c.exactEverywhere(r)
	}, over("delay=50ms"), c.animated())
}
