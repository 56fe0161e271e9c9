package world

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// gaze is an ordinary variable that says when it was written.
type gaze struct{ At, X, Y, Z float64 }

var quarterMegabit = netsim.Link{Delay: 20 * ms, Rate: 250_000, Queue: 200 * ms}

type gazes map[*player]*Var[gaze]

func (g gazes) declared(r *rig) {
	r.prepare = func(p *player) {
		g[p] = NewVar[gaze](p.World, "gaze")
		p.on.variable.list = nil // the rig's log would take most of the time
	}
	r.session.Limits.EventRate = 100_000
}

func (g gazes) turn(r *rig, p *player, objects []*Object, s float64) {
	for i, o := range objects {
		to := heading(s + float64(i))
		r.ok(g[p].Set(o, gaze{s, to.X, to.Y, to.Z}))
	}
}

func TestWritesDoNotPileUpOnANarrowLink(t *testing.T) {
	for _, direction := range []string{"from the host", "from a client"} {
		t.Run(direction, func(t *testing.T) {
			g := gazes{}
			simulate(t, Config{}, func(r *rig) {
				r.link = netsim.Link{}
				writer, reader, fast := r.host, r.join(), r.join()
				if direction == "from a client" {
					writer, reader = reader, writer
				}
				enemies := r.horde(writer, 50)
				r.players[1].conn.SetLink(quarterMegabit)
				chat, skipped := r.chatDelay(writer, reader), 0
				g[fast].OnChange(func(_ *Object, before, after gaze, _ p2pnet.PeerID) {
					if after.At-before.At > 1.5*frame.Seconds() {
						skipped++
					}
				})
				var stale float64
				// What was written before the overload was noticed takes this link some 7 s.
				r.each(14*time.Second, func(s float64) {
					g.turn(r, writer, enemies, s)
					if o := enemies[int(s*100)%50]; s > 9 {
						stale = max(stale, s-g[reader].Get(reader.Object(o.ID())).At)
						r.equal("the writer's value", g[writer].Get(o).At, s)
					} else {
						chat()
					}
				})
				slowest := chat()
				t.Logf("at most %.0f ms stale, chat at most %v", stale*1000, slowest)
				if stale > 0.5 || slowest > 400*ms || writer == r.host && skipped > 0 {
					t.Fatalf("too late, or a player on a fast link missed %d writes", skipped)
				}
				r.run(3 * time.Second)
				r.converged()

				// The link keeps up again, so the order holds again.
				reader.log = nil
				reader.score.OnChange(func(_ *Object, _, after int, _ p2pnet.PeerID) { reader.note("score %d", after) })
				var want []string
				for i := 1; i <= 3; i++ {
					r.ok(writer.score.Set(enemies[0], i))
					r.ok(writer.ping.Raise(enemies[1], ToOthers, "x"))
					want = append(want, fmt.Sprint("score ", i), fmt.Sprintf("event %d x from %d", enemies[1].ID(), writer.self))
				}
				r.run(time.Second)
				r.saw(reader, want...)
			}, g.declared)
		})
	}
}

func TestHeldWritesKeepTheOrderOfTheirObject(t *testing.T) {
	for _, direction := range []string{"from the host", "from a client"} {
		t.Run(direction, func(t *testing.T) {
			g := gazes{}
			simulate(t, Config{}, func(r *rig) {
				writer, reader := r.host, r.join()
				if direction == "from a client" {
					writer, reader = reader, writer
				}
				enemies := r.horde(writer, 50)
				r.players[1].conn.SetLink(quarterMegabit)
				var forced, sent []int
				reader.score.OnChange(func(o *Object, _, after int, _ p2pnet.PeerID) {
					if o.ID() == enemies[0].ID() {
						forced = append(forced, after)
					}
				})
				events := 0
				reader.ping.On(func(o *Object, _ p2pnet.PeerID, text string) {
					events++
					r.equal("the value at an event", fmt.Sprint(g[reader].Get(o).At), text)
				})
				random := rand.New(rand.NewPCG(1, 2))
				var last float64
				r.each(4*time.Second, func(s float64) {
					last = s
					g.turn(r, writer, enemies, s)
					sent = append(sent, len(sent)/2)
					r.ok(writer.score.Force(enemies[0], sent[len(sent)-1]))
					r.ok(writer.ping.Raise(enemies[random.IntN(50)], ToOthers, fmt.Sprint(s)))
					r.ok(writer.bag.Append(enemies[1], len(sent)))
					r.ok(writer.score.Set(enemies[2], len(sent)))
					r.ok(writer.score.Set(enemies[2], -1)) // which takes the last write back
				})
				r.equal("writes are held", len(writer.farewell.values) > 0, true)
				r.players = slices.DeleteFunc(r.players, func(p *player) bool { return p == writer })
				_ = r.Leave(writer.node)
				r.run(3 * time.Second)
				r.equal("forced writes", forced, sent)
				r.equal("events", events, len(sent))
				r.equal("list items", reader.bag.Len(reader.Object(enemies[1].ID())), len(sent))
				r.equal("the value that was put back", reader.score.Get(reader.Object(enemies[2].ID())), -1)
				for _, o := range reader.Objects() {
					r.equal("the last value before Close", g[reader].Get(o).At, last)
				}
			}, g.declared)
		})
	}
}

func TestHeldWritesOutliveTheHost(t *testing.T) {
	g := gazes{}
	simulate(t, Config{}, func(r *rig) {
		writers := []*player{r.join(), r.join()}
		enemies := [][]*Object{r.horde(writers[0], 30), r.horde(writers[1], 30)}
		var last float64
		r.each(3*time.Second, func(s float64) {
			for i, p := range writers {
				p.conn.SetLink(quarterMegabit)
				g.turn(r, p, enemies[i], s)
			}
			last = s
		})
		r.equal("writes are held", len(writers[0].farewell.values) > 0 && len(writers[1].farewell.values) > 0, true)
		r.crash(r.host)
		r.followHeir()
		r.run(5 * time.Second)
		r.converged()
		for _, o := range r.host.Objects() {
			r.equal("the last value", g[r.host].Get(o).At, last)
		}
	}, g.declared, migrating)
}
