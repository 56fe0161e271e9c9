package world

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const scatteredCrates = 2000 // a snapshot of them has about 70 kB when compressed

// scatter spawns the host's crates at places that do not compress, and joins three players.
func (r *rig) scatter() {
	rng := rand.New(rand.NewPCG(1, 2))
	for range scatteredCrates {
		pose := geom.Pose{Pos: geom.Vec3{X: rng.Float64(), Y: rng.Float64(), Z: rng.Float64()}}
		must(r.host.Spawn(Spec{Kind: "crate", Pose: pose, Vars: []Initial{r.host.score.Initial(rng.Int())}}, nil))
	}
	for range 3 {
		r.join()
	}
	r.quiet()
}

func (r *rig) costsAtMost(most int, play func()) {
	r.t.Helper()
	sent := r.Traffic(play)
	if r.t.Logf("%d bytes", sent); sent > most {
		r.t.Errorf("want at most %d", most)
	}
}

func TestANewHostSendsOnlyWhatDiffers(t *testing.T) {
	for name, depart := range map[string]func(*rig, *player){"crash": (*rig).crash, "handover": (*rig).leave} {
		for _, link := range []string{"wifi", "bad"} {
			t.Run(name+" on "+link, func(t *testing.T) {
				simulate(t, Config{}, func(r *rig) {
					r.scatter()
					r.costsAtMost(50_000, func() {
						depart(r, r.host)
						r.followHeir()
					})
					r.run(time.Second)
					r.converged()
					var want []string
					for id := range scatteredCrates {
						want = append(want, fmt.Sprintf("owner %d 1>%d", id+1, r.host.self))
					}
					for _, p := range r.players {
						r.saw(p, want...)
					}
				}, migrating, over(link))
			})
		}
	}
}

func TestAMergeSendsOnlyWhatDiffersThoughEveryOwnerHasChanged(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.scatter()
		loser, winner := r.host, r.players[1]
		r.Split(loser.node)
		r.until("two hosts", func() bool { return winner.hosting })
		r.run(time.Second)
		r.host = winner
		r.ok(winner.Object(7).Despawn(nil))
		r.costsAtMost(30_000, func() { r.until("the merge", func() bool { return !loser.hosting && loser.following() }) })
		r.run(time.Second)
		r.converged()
	}, rejoining)
}

func TestAPlayerWhoReturnsWithItsWorldGetsOnlyWhatDiffers(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.scatter()
		known := r.players[3].s.Snapshot()
		r.leave(r.players[3])
		for id := range ObjectID(10) {
			r.ok(r.host.Object(1 + 150*id).Teleport(at(5)))
		}
		r.quiet()
		r.costsAtMost(15_000, func() { r.join(func(c *p2pnet.Config) { c.Known = known }) })
		r.converged()
	})
}

func TestObjectsThatMoveThroughAChangeOfHostComeToRestExactly(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.scatter()
		heir, watcher := r.players[1], r.players[3]
		stop := heir.s.OnUpdate(func() {
			for _, o := range heir.Objects()[:200] {
				if o.Mine() {
					r.ok(o.Move(at(math.Pi * (float64(o.ID()) + heir.now.Seconds()))))
				}
			}
		})
		watcher.s.OnSync(func(*p2pnet.Snapshot, error) {
			if behind := heir.Object(1).Latest().Pose.Pos.X - watcher.Object(1).Latest().Pose.Pos.X; behind < 0 || behind > 2 {
				t.Errorf("the snapshot has it %v m behind", behind)
			}
			stop()
		})
		r.crash(r.host)
		r.followHeir()
		r.run(2 * time.Second)
		r.converged()
	}, migrating)
}

func TestASnapshotIsNotSlowedByWhatMoves(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.scatter()
		for _, p := range r.players {
			p.s.OnUpdate(func() {
				for i, o := range p.Objects() {
					if i%5 == 0 && o.Mine() {
						r.ok(o.Move(at(math.Sin(float64(i) + p.now.Seconds()))))
					}
				}
			})
		}
		r.run(time.Second)
		heir := r.players[1]
		heir.conn.SetLink(netsim.Link{Delay: 20 * ms, Rate: 500_000, Queue: 200 * ms})
		r.crash(r.host)
		r.until("the takeover", func() bool { return heir.hosting })
		r.costsAtMost(45_000, r.followHeir)
	}, migrating)
}

func TestRunsNameExactlyTheirObjects(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.scatter()
		ids := slices.DeleteFunc(r.host.ids(), func(id ObjectID) bool { return id%3 == 0 || id%7 == 0 })
		var got []ObjectID
		parts := encodeRuns(append(slices.Clone(ids), 1<<40))
		for _, runs := range parts {
			for _, m := range r.players[1].client.expandPass(&message{Op: opPass, Data: runs}) {
				got = append(got, m.ID)
			}
		}
		r.equal("the ids", got, ids)
		r.equal("the parts", len(parts), 3)
	})
}
