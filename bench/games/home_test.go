package games

import (
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/bench/paths"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Seven friends share a host's 2 Mbit/s, with 150 creatures in view.
func TestHomeCarriesAGame(t *testing.T) {
	run(t, setup{clients: 7, uplink: "rate=2mbit,queue=200ms", link: "delay=20ms"}, func(g *game) {
		g.draws(g.motion(150, paths.Wander), drawing{7, 3, 0.5, 150})
	})
}

// The game wants several times what the uplink has.
func TestHomeIsSharedFairly(t *testing.T) {
	run(t, setup{clients: 7, uplink: "rate=512kbit,queue=100ms", link: "delay=20ms,jitter=5ms"}, func(g *game) { g.sharesFairly(300, 512e3) })
}

func (g *game) sharesFairly(count int, uplinkBits float64) {
	samples, loss := make([]float64, len(g.players)-1), 0.0
	for i, p := range g.players[1:] {
		p.world.OnMove(func(*world.Object, world.Sample) { samples[i]++ })
	}
	used := g.motion(count, paths.Wander).bytes * float64(count*len(samples)*rate) * 8 / uplinkBits
	for _, link := range g.host.Stats() {
		loss = max(loss, float64(link.PacketsLost)/float64(link.PacketsOut))
	}
	g.atLeast("worst player's share of the best's samples", slices.Min(samples)/slices.Max(samples), 0.8)
	g.atMost("worst loss, %", 100*loss, 5)
	g.atLeast("uplink offered, %", 100*used, 70)
}

// The heir has a 1 Mbit/s uplink, and everyone already has the world.
func TestHomeHeirResumesQuickly(t *testing.T) {
	run(t, setup{clients: 7, link: "delay=20ms", session: p2pnet.Config{Migrate: true}}, func(g *game) {
		poses := make([]geom.Pose, 10_000)
		for i := range poses {
			poses[i].Pos = paths.InCube(g.rng, 500)
		}
		objects, synced := g.spawn(world.Spec{}, poses...), 0
		for _, p := range g.players[2:] {
			p.OnSync(func(_ *p2pnet.Snapshot, err error) { check(g.T, err); synced++ })
		}
		g.setLink(g.players[1], "delay=20ms,rate=1mbit,queue=200ms")
		g.crash(g.host)
		took := g.until("everyone is synced", 2*time.Minute, func() bool { return synced == 6 })
		g.atMost("all synced, s", took.Seconds(), 7)
		g.wantSamePoses(g.players[7], objects)
	})
}

// A mirror goes to the heir every two seconds, of a hidden zone in which 500 objects a second change.
func TestHomeMirrorLetsEventsPass(t *testing.T) {
	s := setup{clients: 2, uplink: "rate=2mbit", link: "delay=20ms", session: p2pnet.Config{Migrate: true}, world: world.Config{Mirror: 2 * time.Second}}
	run(t, s, func(g *game) {
		poses := make([]geom.Pose, 4000)
		for i := range poses {
			poses[i].Pos = paths.InCube(g.rng, 500)
		}
		objects := g.spawn(world.Spec{Locked: true}, poses...)
		check(g.T, g.host.world.AddZone(world.Zone{Name: "vault"}))
		for _, o := range objects {
			check(g.T, o.SetZone("vault"))
		}
		g.play(10*time.Second, nil)
		stamp := p2pnet.NewEvent[time.Time]("stamp")
		var late []float64
		check(g.T, stamp.On(g.players[1].Session, func(_ p2pnet.PeerID, sent time.Time) { late = append(late, time.Since(sent).Seconds()*1000) }))
		g.play(20*time.Second, func() {
			for range 8 {
				check(g.T, objects[g.rng.IntN(len(objects))].Teleport(geom.Pose{Pos: paths.InCube(g.rng, 500)}))
			}
			check(g.T, stamp.RaiseToOthers(g.host.Session, time.Now()))
		})
		g.atMost("events at p99, ms", p99(late), 120)
		g.play(10*time.Second, nil)
		g.crash(g.host)
		g.until("the heir takes over", 15*time.Second, g.players[1].IsHost)
		g.play(time.Second, nil)
		g.wantSamePoses(g.players[1], objects)
	})
}
