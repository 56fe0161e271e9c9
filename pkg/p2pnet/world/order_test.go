package world

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var chat = p2pnet.NewEvent[string]("chat")

func chatting(r *rig) {
	r.prepare = func(p *player) {
		r.ok(chat.On(p.s, func(from p2pnet.PeerID, text string) { p.note("chat %s from %d", text, from) }))
	}
}

func TestWritesKeepTheirPlaceAmongSessionEvents(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		for _, p := range []*player{r.host, a} {
			first, second := r.spawn(p, Spec{}), r.spawn(p, Spec{})
			r.quiet()
			r.ok(errors.Join(p.score.Set(first, 1), p.score.Set(second, 2), p.score.Set(first, 3), p.bag.Append(second, 4)))
			r.during(func() { r.ok(chat.RaiseToAll(p.s, "x")) })
			r.ok(errors.Join(p.score.Set(second, 5), chat.RaiseToAll(p.s, "y"), p.score.Set(second, 6), first.Despawn(nil)))
			r.run(3 * time.Second)
			fill := strings.NewReplacer("F", fmt.Sprint(first.ID()), "S", fmt.Sprint(second.ID()), "P", fmt.Sprint(p.self)).Replace
			const rest = "bag S=[4] by P; chat x from P; score S=5 by P; chat y from P; score S=6 by P; despawn F"
			r.saw(b, fill("score S=2 by P; score F=3 by P; "+rest))
			r.saw(p, fill("score F=1 by P; score S=2 by P; score F=3 by P; "+rest))
		}
	}, chatting, over("bad"))
}

func TestAnAnswerFollowsItsHandlersWrite(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		buy := p2pnet.NewCall[int, bool]("buy")
		for _, seller := range []*player{r.host, a} {
			purse, seen := r.spawn(seller, Spec{}), 0
			r.ok(buy.Handle(seller.s, func(_ p2pnet.PeerID, n int) (bool, error) { return true, seller.score.Set(purse, n) }))
			r.ok(buy.Go(b.s, seller.self, 70, time.Second, func(bool, error) { seen = b.score.Get(b.Object(purse.ID())) }))
			r.quiet()
			r.equal("the score at the answer", seen, 70)
		}
	})
}

func TestAnEventFollowsABurstLargerThanTheQueue(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		for _, p := range []*player{r.host, a} {
			before, had := len(b.Objects()), 0
			r.ok(chat.On(b.s, func(p2pnet.PeerID, string) { had = len(b.Objects()) - before }))
			for range 300 {
				must(p.Spawn(Spec{Kind: "tile", Vars: []Initial{p.bag.Initial(make([]int, 500)...)}}, nil))
			}
			r.until("room", func() bool { return chat.RaiseToOthers(p.s, "ready") == nil })
			r.until("the event", func() bool { return had > 0 })
			r.equal("tiles", had, 300)
		}
	}, func(r *rig) { r.session.Limits.PeerQueue = 32 << 10 })
}

func TestTheLastPoseComesFirst(t *testing.T) {
	for name, act := range map[string]func(*rig, *player, *Object){
		"despawn": func(r *rig, _ *player, o *Object) { r.ok(o.Despawn(nil)) },
		"event":   func(r *rig, p *player, o *Object) { r.ok(p.ping.Raise(o, ToOthers, "boom")) },
		"give":    func(r *rig, _ *player, o *Object) { r.ok(o.Give(3, nil)) },
		"flush":   func(r *rig, p *player, _ *Object) { p.Flush(); r.ok(chat.RaiseToOthers(p.s, "there")) },
		"close":   func(r *rig, p *player, _ *Object) { r.ok(r.Leave(p.node)) },
	} {
		for mover := range 2 {
			t.Run(fmt.Sprint(name, mover), func(t *testing.T) {
				simulate(t, Config{}, func(r *rig) {
					r.join()
					b, p := r.join(), r.players[mover]
					o, x := r.spawn(p, Spec{Temporary: true}), 0.0
					r.quiet()
					var seen []float64
					copied := b.Object(1)
					look := func() { seen = append(seen, copied.Latest().Pose.Pos.X) }
					b.OnDespawn(func(*Object) { look() })
					b.OnOwner(func(OwnerChange) { look() })
					b.ping.On(func(*Object, p2pnet.PeerID, string) { look() })
					r.ok(chat.On(b.s, func(p2pnet.PeerID, string) { look() }))
					r.each(30*frame, func(float64) { x++; r.ok(o.Move(at(x))) })
					r.ok(o.Move(at(31.0001)))
					act(r, p, o)
					r.run(time.Second)
					r.equal("where it was", seen, []float64{31.0001})
				}, migrating)
			})
		}
	}
}

func TestLeavingFollowsTheLastWrite(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		for _, p := range []*player{a, r.host} {
			o := r.spawn(p, Spec{})
			r.quiet()
			r.ok(p.score.Set(o, 7))
			r.ok(r.Leave(p.node))
			r.run(time.Second)
			r.equal("the first callback", b.log[0], fmt.Sprintf("score %d=7 by %d", o.ID(), p.self))
		}
	})
}

// The heir and another client each do one round a frame, while the host leaves.
func TestTheOrderHoldsThroughAHandover(t *testing.T) {
	// With these, a new host has something to announce before it acts on its own unanswered messages.
	inAScene := func(r *rig, _ *player) { r.ok(r.host.SetScene("cave", 0)) }
	enteringAZone := func(r *rig, heir *player) {
		r.ok(r.host.AddZone(Zone{Name: "park", Box: &geom.Box{Min: place(5, -1, -1).Pos, Max: place(15, 1, 1).Pos}}))
		hero := r.spawn(heir, Spec{Avatar: true})
		heir.s.OnHostChange(func(p2pnet.PeerID) { r.ok(hero.Move(at(10))) }) // as a predictor does
	}
	plain := func(*rig, *player) {}
	for _, game := range []struct {
		link    string
		prepare func(r *rig, heir *player)
	}{{"delay=20ms", plain}, {"bad", plain}, {"delay=20ms", inAScene}, {"delay=20ms", enteringAZone}} {
		simulate(t, Config{}, func(r *rig) {
			heir, b, c := r.join(), r.join(), r.join()
			game.prepare(r, heir)
			r.quiet()
			heard, objects := map[[2]p2pnet.PeerID][]string{}, map[*player]*Object{}
			for _, p := range []*player{heir, b, c} {
				hear := func(from p2pnet.PeerID, what ...any) {
					key := [2]p2pnet.PeerID{from, p.self}
					heard[key] = append(heard[key], fmt.Sprint(what...))
				}
				p.score.OnChange(func(_ *Object, _, n int, by p2pnet.PeerID) { hear(by, "score", n) })
				p.bag.OnChange(func(_ *Object, c ListChange[int], by p2pnet.PeerID) { hear(by, "bag", c.New) })
				p.ping.On(func(_ *Object, from p2pnet.PeerID, text string) { hear(from, "ping", text) })
				p.OnSpawn(func(o *Object) { hear(o.Owner(), o.Kind()) })
				r.ok(chat.On(p.s, func(from p2pnet.PeerID, text string) { hear(from, "chat", text) }))
				objects[p] = r.spawn(p, Spec{})
			}
			r.run(3 * time.Second)
			clear(heard)
			var want []string
			n := 0
			stop := c.s.OnUpdate(func() {
				n++
				text := fmt.Sprint(n)
				want = append(want, "score"+text, "chat"+text, "bag"+text, "ping"+text, "spawn"+text)
				for _, p := range []*player{heir, b} {
					o := objects[p]
					r.ok(errors.Join(p.score.Set(o, n), chat.RaiseToOthers(p.s, text), p.bag.Append(o, n), p.ping.Raise(o, ToOthers, text)))
					must(p.Spawn(Spec{Kind: "spawn" + text}, nil))
				}
			})
			r.run(200 * ms)
			r.leave(r.host)
			r.followHeir()
			r.run(200 * ms)
			stop()
			r.run(5 * time.Second)
			for _, pair := range [][2]p2pnet.PeerID{{heir.self, b.self}, {heir.self, c.self}, {b.self, heir.self}, {b.self, c.self}} {
				r.equal(fmt.Sprint("from and to ", pair), heard[pair], want)
			}
			r.converged()
		}, migrating, over(game.link))
	}
}

func TestEachEditIsMadeOnceThroughACrash(t *testing.T) {
	for seed := range uint64(4) {
		simulate(t, Config{}, func(r *rig) {
			heir, b, c := r.join(), r.join(), r.join()
			objects := []*Object{r.spawn(heir, Spec{}), r.spawn(b, Spec{})}
			r.ok(chat.On(c.s, func(from p2pnet.PeerID, text string) {
				if n := c.bag.Len(c.Object(ObjectID(from - 1))); n < len(text) {
					t.Errorf("event %d from peer %d came after %d items", len(text), from, n)
				}
			}))
			var want []int
			grow := func(float64) {
				want = append(want, len(want))
				for i, p := range []*player{heir, b} {
					r.ok(errors.Join(p.bag.Append(objects[i], len(want)-1), chat.RaiseToOthers(p.s, strings.Repeat("x", len(want)))))
				}
			}
			r.each(time.Second, grow)
			b.conn.SetLink(netsim.Link{Delay: time.Duration(1+seed) * 40 * ms}) // the heir hears of edits before their writer does
			r.each(300*ms, grow)
			r.crash(r.host)
			r.each(7*time.Second, grow)
			r.followHeir()
			r.run(2 * time.Second)
			for _, o := range objects {
				r.equal("items", c.bag.Get(c.Object(o.ID())), want)
			}
			r.converged()
		}, migrating)
	}
}

func TestABusyOwnerSeesTheHostsEditAndKeepsIt(t *testing.T) {
	for _, end := range []func(*rig, *player){(*rig).leave, (*rig).crash} {
		simulate(t, Config{}, func(r *rig) {
			heir, b := r.join(), r.join()
			o, n := r.spawn(b, Spec{Vars: []Initial{b.bag.Initial(0)}}), 0
			stop := heir.s.OnUpdate(func() { n++; r.ok(b.bag.Set(o, 0, n)) })
			r.run(time.Second)
			r.ok(r.host.bag.Append(r.host.Object(1), -1))
			r.run(50 * ms)
			r.equal("the owner's list", b.bag.Get(o), []int{n, -1})
			heir.s.OnHostChange(func(p2pnet.PeerID) { r.ok(heir.bag.Append(heir.Object(1), -2)) })
			end(r, r.host)
			r.followHeir()
			r.run(time.Second)
			stop()
			r.quiet()
			r.equal("the heir's list", heir.bag.Get(heir.Object(1)), []int{n, -1, -2})
			r.converged()
		}, migrating)
	}
}

func TestManyEditsInAFrameDoNotUndoTheHosts(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(a, Spec{})
		r.ok(r.host.bag.Append(r.host.Object(1), -1))
		for i := range 3 * maxEdits {
			r.ok(a.bag.Append(o, i))
		}
		r.quiet()
		r.equal("the host's item is there", slices.Contains(a.bag.Get(o), -1), true)
		r.equal("items", a.bag.Len(o), 3*maxEdits+1)
		r.converged()
	})
}

func TestUnansweredWritesAreBounded(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(a, Spec{})
		r.host.frozen = true
		var err error
		r.each(time.Second, func(float64) { err = a.secret.Force(o, strings.Repeat("x", 1000)) })
		r.fails(err, p2pnet.ErrQueueFull)
		r.host.frozen = false
		r.quiet()
		r.ok(a.score.Set(o, 1))
	}, func(r *rig) { r.session.Limits.PeerQueue = 32 << 10 })
}

func TestAViewGetsEachItemOnce(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.join()
		shown := map[*player][]int{}
		for _, p := range r.players {
			p.OnSpawn(func(o *Object) { shown[p] = p.bag.Get(o) })
			p.bag.OnChange(func(o *Object, c ListChange[int], _ p2pnet.PeerID) {
				shown[p] = append(shown[p], c.New)
				if c.Op == Replaced {
					shown[p] = p.bag.Get(o)
				}
			})
		}
		check := func(want ...int) {
			r.quiet()
			for _, p := range r.players {
				r.equal("the view", shown[p], want)
			}
		}
		h := r.host
		o := must(h.Spawn(Spec{Kind: "chest"}, nil))
		r.ok(h.bag.Append(o, 1))
		check(1)
		r.ok(errors.Join(h.bag.Replace(o, []int{2}), h.bag.Append(o, 3)))
		check(2, 3)
		r.ok(h.bag.Append(o, 4))
		check(2, 3, 4)
	})
}

func TestAPoseThatTheLastHostMissedKeepsItsPlace(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, a := r.join(), r.join()
		rocket, door := r.spawn(a, Spec{}), r.spawn(a, Spec{})
		r.quiet()
		r.crash(r.host)
		r.ok(errors.Join(door.Teleport(at(5)), rocket.Move(at(31)), rocket.Despawn(nil)))
		var seen []float64
		heir.OnDespawn(func(o *Object) {
			seen = append(seen, heir.Object(door.ID()).Latest().Pose.Pos.X, o.Latest().Pose.Pos.X)
		})
		r.followHeir()
		r.quiet()
		r.equal("the door and the rocket at the despawn", seen, []float64{5, 31})
	}, migrating)
}

func TestAPlayerWhoIsFarBehindStillActsInOrder(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, a := r.join(), r.join()
		crate := r.spawn(a, Spec{})
		r.quiet()
		heir.s.OnHostChange(func(p2pnet.PeerID) { // more than a player is sent ahead of its snapshot
			must(heir.Spawn(Spec{Kind: "tile", Vars: []Initial{heir.bag.Initial(make([]int, 4000)...)}}, nil))
			for range 100 {
				r.ok(heir.ping.Raise(heir.Object(crate.ID()), ToOthers, "busy"))
			}
		})
		r.crash(r.host)
		must(a.Spawn(Spec{Kind: "rocket"}, nil))
		r.ok(a.score.Set(crate, 1))
		had := 0
		heir.score.OnChange(func(*Object, int, int, p2pnet.PeerID) { had = len(heir.Objects()) })
		r.followHeir()
		r.quiet()
		r.equal("objects at the write", had, 3)
		r.converged()
	}, migrating, func(r *rig) { r.session.Limits.PeerQueue = 32 << 10 })
}
