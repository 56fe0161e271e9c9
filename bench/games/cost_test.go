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

const crowd = 2000

// The workloads and the round trip follow https://github.com/PurrNet/unity-netcode-benchmark.
var far = setup{clients: 1, link: "delay=80ms"}

func TestCostBob(t *testing.T) {
	run(t, far, func(g *game) { g.draws(g.motion(crowd, paths.Bob), drawing{1.2, 3, 0.5, 175}) })
}

func TestCostWander(t *testing.T) {
	run(t, far, func(g *game) { g.draws(g.motion(crowd, paths.Wander), drawing{7, 3, 0.5, 175}) })
}

func TestCostWanderOnWifi(t *testing.T) {
	run(t, setup{clients: 1, link: "wifi"}, func(g *game) { g.draws(g.motion(500, paths.Wander), drawing{6, 3, 0.5, 125}) })
}

// Each tick changes one of an object's four variables to a random value: 6 bytes of news on average.
func TestCostVariable(t *testing.T) {
	run(t, far, func(g *game) {
		var numbers [2][3]*world.Var[float32]
		var points [2]*world.Var[[3]float32]
		for i, p := range g.players {
			for k, name := range []string{"health", "stamina", "charge"} {
				numbers[i][k] = world.NewVar[float32](p.world, name)
			}
			points[i] = world.NewVar[[3]float32](p.world, "target")
		}
		objects, n := g.spawn(world.Spec{}, make([]geom.Pose, crowd)...), 0
		random := func() float32 { return float32(paths.Between(g.rng, -100, 100)) }
		changes, worstLag := 0, 0
		for _, v := range numbers[1] {
			v.OnChange(func(*world.Object, float32, float32, p2pnet.PeerID) { changes++ })
		}
		points[1].OnChange(func(*world.Object, [3]float32, [3]float32, p2pnet.PeerID) { changes++ })
		bytes := g.bytesPerTick(func() {
			n++
			for i, o := range objects {
				if k := (n + i) % 4; k < 3 {
					check(g.T, numbers[0][k].Set(o, random()))
				} else {
					check(g.T, points[0].Set(o, [3]float32{random(), random(), random()}))
				}
			}
		}, func() { worstLag = max(worstLag, n-changes/crowd) })
		if g.play(time.Second, nil); changes != n*crowd || worstLag > 6 {
			g.Errorf("%d of %d writes were seen, up to %d ticks late", changes, n*crowd, worstLag)
		}
		for _, o := range objects {
			copied := g.players[1].world.Object(o.ID())
			if numbers[1][0].Get(copied) != numbers[0][0].Get(o) || points[1].Get(copied) != points[0].Get(o) {
				g.Fatalf("object %d differs a second later", o.ID())
			}
		}
		g.atMost("bytes", bytes/crowd, 7.5)
	})
}

// Each tick raises an event with one float32 on every object.
func TestCostEvent(t *testing.T) {
	run(t, far, func(g *game) {
		type beat struct {
			id    world.ObjectID
			value float32
		}
		var raised, got []beat
		pulse := world.NewEvent[float32](g.host.world, "pulse")
		world.NewEvent[float32](g.players[1].world, "pulse").On(func(o *world.Object, _ p2pnet.PeerID, v float32) { got = append(got, beat{o.ID(), v}) })
		objects := g.spawn(world.Spec{}, make([]geom.Pose, crowd)...)
		bytes := g.bytesPerTick(func() {
			for _, o := range objects {
				v := float32(paths.Between(g.rng, -1e4, 1e4))
				check(g.T, pulse.Raise(o, world.ToOthers, v))
				raised = append(raised, beat{o.ID(), v})
			}
		}, func() {})
		if g.play(time.Second, nil); !slices.Equal(got, raised) {
			g.Fatalf("a second later, the %d events that arrived are not the %d that were raised", len(got), len(raised))
		}
		g.atMost("bytes", bytes/crowd, 6)
	})
}

// Each tick replaces the oldest fiftieth of the objects. An exact position is 24 bytes of news.
func TestCostReplacement(t *testing.T) {
	run(t, far, func(g *game) {
		objects := g.spawn(world.Spec{}, make([]geom.Pose, crowd)...)
		bytes := g.bytesPerTick(func() {
			for range crowd / 50 {
				check(g.T, objects[0].Despawn(nil))
				o, err := g.host.world.Spawn(world.Spec{Kind: "thing", Pose: geom.Pose{Pos: paths.InCube(g.rng, 100)}}, nil)
				check(g.T, err)
				objects = append(objects[1:], o)
			}
		}, func() {})
		g.play(time.Second, nil)
		g.wantSamePoses(g.players[1], objects)
		g.atMost("bytes", bytes/(crowd/50), 36)
	})
}

func (g *game) wantSamePoses(p *player, objects []*world.Object) {
	g.Helper()
	differs := func(o *world.Object) bool {
		copied := p.world.Object(o.ID())
		return copied == nil || copied.Pose().Pos != o.Pose().Pos
	}
	if len(p.world.Objects()) != len(objects) || slices.ContainsFunc(objects, differs) {
		g.Fatalf("peer %d's objects differ from the host's", p.ID())
	}
}
