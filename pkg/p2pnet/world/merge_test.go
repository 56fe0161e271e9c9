package world

import (
	"errors"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func rejoining(r *rig) { r.session.AnySurvivor, r.session.Rejoin = true, true }

// Two heirs of a crashed host each carry on alone, and give out the same ids.
func TestAMergeLeavesNothingOfTheLosingSide(t *testing.T) {
	for _, apart := range []time.Duration{time.Second, time.Minute} { // before and after the winner has dropped the loser
		simulate(t, Config{}, func(r *rig) {
			loser, winner, follower := r.join(), r.join(), r.join()
			r.ok(r.host.AddZone(Zone{Name: "cave"}))
			shared := r.spawn(loser, Spec{Vars: []Initial{loser.score.Initial(1)}})
			doomed := r.spawn(winner, Spec{})
			r.quiet()
			r.crash(r.host)
			loser.conn.SetLink(netsim.Link{Loss: 1})
			r.until("two hosts", func() bool { return loser.s.IsHost() && winner.s.IsHost() && follower.s.Synced() })
			r.host = winner
			own := r.spawn(loser, Spec{Vars: []Initial{loser.score.Initial(2)}})
			other := r.spawn(winner, Spec{Pose: at(5)})
			r.equal("the two sides' ids", own.ID(), other.ID())
			r.ok(errors.Join(loser.Object(doomed.ID()).Despawn(nil), loser.AddZone(Zone{Name: "pit"}), loser.Enter("cave", loser.self)))
			r.run(apart)
			r.quiet()

			merged := false
			loser.s.OnUpdate(func() {
				if !merged {
					r.ok(errors.Join(loser.score.Set(shared, 7), loser.bag.Append(own, 1), shared.Move(at(loser.s.Now().Seconds()))))
					loser.log = nil
				}
			})
			loser.s.OnMerge(func() {
				merged, loser.log = true, nil
				r.fails(loser.score.Set(own, 3), ErrGone)
				r.fails(own.Despawn(nil), ErrGone)
				r.fails(loser.AddZone(Zone{Name: "attic"}), p2pnet.ErrNotHost)
				must(loser.Spawn(Spec{Kind: "flag"}, nil))
			})
			loser.conn.SetLink(r.link)
			r.until("the merge", func() bool { return merged && loser.s.Synced() })
			r.run(2 * time.Second)

			r.saw(winner, "spawn 200002")
			want := []string{"despawn 200001", "spawn 200001", "spawn 2", "score 1=1 by 3", "spawn 200002", "correct 1"}
			if apart == time.Minute {
				want[len(want)-1] = "owner 1 2>3"
			}
			r.sawInAnyOrder(loser, want...)
			r.equal("zones", loser.Zones(), []Zone{{Name: "cave"}})
			r.converged()

			// The host that yielded is a client like any other, and can take over again.
			r.ok(loser.score.Set(loser.Object(200002), 4))
			r.leave(winner)
			r.followHeir()
			r.quiet()
			r.equal("its write", follower.score.Get(follower.Object(200002)), 4)
			r.converged()
			r.balanced()
		}, rejoining)
	}
}

func TestAClientsRequestsAndWritesDoNotSurviveAMerge(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, b := r.join(), r.join()
		r.join()
		r.join()
		o := r.spawn(b, Spec{})
		r.quiet()
		r.Split(heir.node, b.node)
		r.until("the split", func() bool { return b.s.HostID() == heir.self && b.s.Synced() })
		asked, answered, failed, merged := 0, 0, 0, false
		b.s.OnMerge(func() { merged = true })
		r.Heal()
		r.until("the merge", func() bool {
			if !merged {
				asked++
				r.ok(b.bag.Append(o, asked))
				must(b.Spawn(Spec{Kind: "crate"}, func(_ *Object, err error) {
					answered++
					if errors.Is(err, p2pnet.ErrNotDelivered) {
						failed++
					}
				}))
			}
			return merged
		})
		r.run(5 * time.Second)
		r.equal("answers", answered, asked)
		r.equal("some failed", failed > 0, true)
		r.equal("the winner's objects", r.host.ids(), []ObjectID{1})
		r.equal("the winner's list", r.host.bag.Len(r.host.Object(1)), 0)
		r.converged()
	}, rejoining)
}

func TestASpawnJustAfterAMergeKeepsItsPlace(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		loser, _ := r.join(), r.join()
		r.spawn(loser, Spec{})
		r.Split(loser.node)
		r.until("two hosts", loser.s.IsHost)
		r.run(time.Minute) // the winner drops the loser, and so has it back as a joiner
		loser.s.OnMerge(func() {
			must(loser.Spawn(Spec{Kind: "flag"}, nil))
			r.ok(chat.RaiseToHost(loser.s, "planted"))
		})
		had := 0
		r.ok(chat.On(r.host.s, func(p2pnet.PeerID, string) { had = len(r.host.Objects()) }))
		r.Heal()
		r.until("the event", func() bool { return had > 0 })
		r.equal("objects at the event", had, 2)
	}, migrating, rejoining)
}
