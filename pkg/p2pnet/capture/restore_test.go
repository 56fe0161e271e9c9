package capture_test

import (
	"errors"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestARestoredMomentGivesEachPlayerItsPersistentObjects(t *testing.T) {
	for _, recordedBy := range []string{"the host", "a client"} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host := hostGame(r, p2pnet.Config{})
			witness := joinGame(r, host, netsim.Link{}, p2pnet.Config{})
			if recordedBy == "the host" {
				witness = host
			}
			var identities []p2pnet.Identity
			veteran := func() *player {
				identities = append(identities, p2pnet.NewIdentity())
				p := joinGame(r, host, netsim.Link{}, p2pnet.Config{Identity: identities[len(identities)-1]})
				must(p.world.Spawn(world.Spec{Kind: "hero", Avatar: true, Persistent: true, Vars: []world.Initial{p.health.Initial(len(identities))}}, nil))
				must(p.world.Spawn(world.Spec{Kind: "potion", Persistent: true}, func(o *world.Object, err error) {
					r.Check(errors.Join(err, o.Despawn(nil)))
				}))
				r.For(300 * time.Millisecond)
				return p
			}
			// Two leave before the capture starts, and one of them returns. Of two more, one leaves while it runs.
			r.Check(errors.Join(r.Leave(veteran().Peer), r.Leave(veteran().Peer)))
			path := tempFile(t)
			recorder := must(capture.Start(witness.Session, witness.world, capture.Config{Path: path}))
			joinGame(r, host, netsim.Link{}, p2pnet.Config{Identity: identities[0]})
			veteran()
			r.Check(r.Leave(veteran().Peer))
			r.For(time.Second)
			r.Check(recorder.Close())

			restored := hostGame(r, p2pnet.Config{})
			r.Check(restored.Restore(must(open(t, path).At(time.Hour)).Snapshot))
			for i, identity := range identities {
				p := joinGame(r, restored, netsim.Link{}, p2pnet.Config{Identity: identity})
				if health, objects := p.health.Get(p.world.Avatar(p.ID())), len(p.world.Objects()); health != i+1 || objects != i+1 {
					t.Errorf("recorded by %s, player %d has a hero with health %d among %d objects", recordedBy, i+1, health, objects)
				}
			}
		})
	}
}
