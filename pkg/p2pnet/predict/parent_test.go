package predict

import (
	"math"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestRewindHitsARider(t *testing.T) {
	link := netsim.Link{Delay: 100 * ms, Jitter: 5 * ms, Loss: 0.02}
	for _, speed := range []float64{0, 2} {
		play(t, func(t *testing.T, g *game) {
			history, err := NewHistory(g.host.w, HistoryConfig{})
			g.Check(err)
			platform, move := circling(g, g.host)
			walker, shooter := g.join(link), g.join(link)
			id, _ := circling(g, walker)
			rider := walker.w.Object(id)
			g.Check(rider.Attach(walker.w.Object(platform), nil))
			judged, hit := 0, 0
			g.Check(shotEvent.On(g.host.Session, func(from p2pnet.PeerID, s shot) {
				judged++
				if seen, _ := history.Seen(from, s.View, g.host.w.Object(id)); seen.Pos.Dist(s.Aim) <= 0.25 {
					hit++
				}
			}))
			for i := -120; judged < 300; i++ {
				move()
				g.Check(rider.Move(geom.Pose{Pos: geom.Vec3{X: speed * math.Sin(walker.Now().Seconds())}}))
				g.Step()
				if o := shooter.w.Object(id); i >= 0 {
					g.Check(shotEvent.RaiseToHost(shooter.Session, shot{o.Pose().Pos, ViewOf(o)}))
				}
			}
			if t.Logf("at %v m/s, %d of %d hit", speed, hit, judged); hit < judged*99/100 {
				t.Fail()
			}
		})
	}
}

func TestWhatAPredictedPlayerCarriesIsDrawnWithIt(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(netsim.Link{Delay: 100 * ms}))
		hat, err := g.host.w.Spawn(world.Spec{Kind: "hat", Pose: g.host.w.Avatar(p.ID()).Pose().Mul(geom.Pose{Pos: geom.Vec3{Y: 2}})}, nil)
		g.Check(err)
		g.Check(hat.Attach(g.host.w.Avatar(p.ID()), nil))
		for range 120 {
			g.press(p, keys{Heading: 1})
			g.Step()
		}
		head, copied := p.Pose(p.avatar()), p.w.Object(hat.ID())
		if head.Pos.Dist(p.avatar().Pose().Pos) < 0.1 {
			t.Fatal("the prediction is not ahead")
		}
		if at := head.Local(p.Pose(copied).Pos); at.Dist(geom.Vec3{Y: 2}) > 1e-6 {
			t.Errorf("the hat is at %v from the head", at)
		}
	})
}
