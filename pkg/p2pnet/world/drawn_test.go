package world

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestARocketReachesTheWallBeforeItExplodes(t *testing.T) {
	for _, link := range []string{"delay=1ms", "wifi"} {
		t.Run(link, func(t *testing.T) {
			simulate(t, Config{DrawnDespawn: true}, func(r *rig) {
				shooter, watcher := r.join(), r.join()
				o := r.spawn(shooter, Spec{Kind: "rocket"})
				r.quiet()
				const speed, wall = 20, 19.8
				seen := map[*player][]string{}
				for _, p := range r.players {
					atWall := func(what string, o *Object) {
						seen[p] = append(seen[p], what)
						if x := o.Pose().Pos.X; x < wall-0.03 || x > wall+speed*frame.Seconds() {
							t.Errorf("peer %d: %s at %.2f m", p.self, what, x)
						}
					}
					p.ping.OnDrawn(func(o *Object, _ p2pnet.PeerID, text string) { atWall(text, o) })
					p.OnDespawn(func(o *Object) { atWall("gone", o) })
				}
				copied := watcher.Object(o.ID())
				r.each(time.Second, func(s float64) {
					r.ok(o.Move(at(speed * s)))
					if s > 0.985 {
						r.ok(shooter.ping.Raise(o, ToAll, "flash"))
						r.ok(shooter.ping.Raise(o, ToAll, "bang"))
						r.ok(o.Despawn(nil))
					}
				})
				r.until("the despawn", func() bool { return !copied.Exists() })
				r.equal("drawn meanwhile", watcher.Objects(), []*Object{copied})
				r.equal("callbacks meanwhile", len(seen[watcher]), 0)
				r.quiet()
				for _, p := range r.players {
					r.equal("callbacks", strings.Join(seen[p], " "), "flash bang gone")
					r.equal("objects", len(p.Objects()), 0)
				}
			}, over(link))
		})
	}
}

func TestAnEventIsDrawnAtItsMoment(t *testing.T) {
	for name, stamped := range map[string]bool{"with its time": true, "from a sender that does not draw": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				watcher := r.join()
				moving, still := r.spawn(r.host, Spec{}), r.spawn(r.host, Spec{})
				if stamped {
					r.host.ping.OnDrawn(func(*Object, p2pnet.PeerID, string) {})
				}
				var raisedAt time.Duration
				drawn := 0
				watcher.ping.OnDrawn(func(o *Object, _ p2pnet.PeerID, _ string) {
					drawn++
					if off := o.Motion().Time - raisedAt; off < -frame || off > 2*frame {
						t.Errorf("object %d's event is drawn %v late", o.ID(), off)
					}
				})
				r.each(2*time.Second, func(s float64) {
					r.ok(moving.Move(at(s)))
					if math.Abs(s-1.5) < 0.001 {
						raisedAt = r.host.s.Now()
						r.ok(r.host.ping.Raise(moving, ToOthers, ""))
						r.ok(r.host.ping.Raise(still, ToOthers, ""))
					}
				})
				r.equal("events", drawn, 2)
			})
		})
	}
}

func TestWhatWaitsToBeDrawnIsNeverLost(t *testing.T) {
	for name, cut := range map[string]func(r *rig, o *Object){
		"hidden": func(r *rig, o *Object) { r.ok(r.host.AddZone(Zone{Name: "z"})); r.ok(o.SetZone("z")) },
		"restored": func(r *rig, o *Object) {
			saved := r.host.s.Snapshot()
			r.ok(o.Despawn(nil))
			r.ok(r.host.s.Restore(saved))
		},
		"new scene": func(r *rig, _ *Object) { r.ok(r.host.SetScene("cave", time.Second)) },
		"ended":     func(r *rig, o *Object) { r.ok(o.Despawn(nil)); r.leave(r.host) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Config{DrawnDespawn: true, Lag: 10}, func(r *rig) {
				watcher := r.join()
				o := r.spawn(r.host, Spec{})
				r.quiet()
				watcher.ping.OnDrawn(func(*Object, p2pnet.PeerID, string) { watcher.note("drawn") })
				r.each(time.Second, func(s float64) { r.ok(o.Move(at(s))) })
				r.ok(r.host.ping.Raise(o, ToOthers, "x"))
				cut(r, o)
				r.run(200 * ms)
				want := []string{"event 1 x from 1", "drawn", "despawn 1"}
				if name == "restored" {
					want = append(want, "spawn 1")
				}
				r.saw(watcher, want...)
			})
		})
	}
}

func TestEventsThatWaitAreBounded(t *testing.T) {
	simulate(t, Config{Lag: 20}, func(r *rig) {
		mover := r.join()
		o := r.spawn(mover, Spec{})
		var got []int
		r.host.ping.OnDrawn(func(_ *Object, _ p2pnet.PeerID, text string) { got = append(got, len(text)) })
		for i := range 100 {
			r.ok(r.host.ping.Raise(r.host.Object(o.ID()), ToHost, strings.Repeat("x", 60_000+i)))
			if r.host.cues.bytes > maxDrawnBytes {
				t.Fatalf("%d bytes wait", r.host.cues.bytes)
			}
		}
		r.run(2 * time.Second)
		r.equal("all came, in order", len(got) == 100 && slices.IsSorted(got), true)
	})
}
