package predict

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	ms        = time.Millisecond
	frame     = sessiontest.Frame
	roundTrip = 150 * ms
)

var (
	nearby = netsim.Link{Delay: 10 * ms}
	lossy  = netsim.Link{Delay: roundTrip / 2, Loss: 0.1}
)

type keys struct {
	Serial  int
	Heading float64
	Padding []byte `cbor:",omitempty"`
}

// runner has inertia, so that a lost, repeated or reordered input shows for good.
type runner struct {
	Pos, Vel geom.Vec3
	Ammo     int
}

var running = Config[keys, runner]{
	Kind:  "runner",
	Start: func(o *world.Object) runner { return runner{Pos: o.Latest().Pose.Pos} },
	Step: func(_ *world.Object, s runner, in keys) runner {
		wanted := geom.Vec3{X: math.Cos(in.Heading), Z: math.Sin(in.Heading)}.Scale(8)
		s.Vel = s.Vel.Lerp(wanted, 0.1)
		s.Pos = s.Pos.Add(s.Vel.Scale(frame.Seconds()))
		return s
	},
	Pose: func(s runner) geom.Pose { return geom.Pose{Pos: s.Pos} },
}

type player struct {
	*sessiontest.Peer
	*Predictor[keys, runner]
	w           *world.World
	sent        int
	applied     map[p2pnet.PeerID][]int // serials, by owner
	corrections []Correction[runner]
}

type game struct {
	*sessiontest.Rig
	t    *testing.T
	host *player
	tick time.Duration
}

func play(t *testing.T, test func(*testing.T, *game)) {
	t.Helper()
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := &game{Rig: r, t: t}
		g.host = g.equip(r.Host(p2pnet.Config{Migrate: true}))
		test(t, g)
	})
}

func (g *game) equip(peer *sessiontest.Peer) *player {
	p := &player{Peer: peer, applied: map[p2pnet.PeerID][]int{}}
	var err error
	p.w, err = world.New(peer.Session, world.Config{})
	g.Check(err)
	cfg := running
	cfg.Tick = g.tick
	p.Predictor, err = New(p.w, cfg)
	g.Check(err)
	p.OnInput(func(o *world.Object, in keys) { p.applied[o.Owner()] = append(p.applied[o.Owner()], in.Serial) })
	p.OnCorrect(func(c Correction[runner]) { p.corrections = append(p.corrections, c) })
	return p
}

func (g *game) join(link netsim.Link) *player {
	peer, err := g.Join(g.host.Peer, link, p2pnet.Config{})
	g.Check(err)
	p := g.equip(peer)
	g.Until("the client is synced", p.Synced)
	return p
}

// enter gives p an avatar, and waits until it can be steered.
func (g *game) enter(p *player) *player {
	_, err := p.w.Spawn(world.Spec{Kind: running.Kind, Avatar: true}, nil)
	g.Check(err)
	g.Until("the avatar has a state", func() bool { _, ok := p.State(p.avatar()); return ok })
	return p
}

func (p *player) avatar() *world.Object { return p.w.Avatar(p.ID()) }

// stateOf returns other's avatar as p knows it.
func (p *player) stateOf(other *player) runner {
	s, _ := p.State(p.w.Avatar(other.ID()))
	return s
}

// press applies the next input, and reports whether it was taken.
func (g *game) press(p *player, in keys) bool {
	g.t.Helper()
	in.Serial = p.sent + 1
	err := p.Apply(p.avatar(), in)
	if errors.Is(err, ErrAhead) {
		return false
	}
	g.Check(err)
	p.sent++
	return true
}

// weave runs the players along curves for the time d, and returns how many ticks were skipped.
func (g *game) weave(d time.Duration, players ...*player) (skipped int) {
	g.t.Helper()
	for range d / frame {
		for _, p := range players {
			if !g.press(p, keys{Heading: 2 * math.Sin(float64(p.sent)/25)}) {
				skipped++
			}
		}
		g.Step()
	}
	return skipped
}

// agree lets things settle, then fails unless the host has the very state that p predicts.
func (g *game) agree(host, p *player) {
	g.t.Helper()
	g.For(2 * time.Second)
	if simulation, prediction := host.stateOf(p), p.stateOf(p); simulation != prediction || simulation == (runner{}) {
		g.t.Errorf("the host has %+v, the owner %+v", simulation, prediction)
	}
}

func (g *game) eachOnceInOrder(serials []int, count int) {
	g.t.Helper()
	for i, serial := range serials {
		if serial != i+1 {
			g.t.Fatalf("input %d was applied in place %d", serial, i+1)
		}
	}
	if len(serials) != count {
		g.t.Errorf("%d inputs were applied, of %d", len(serials), count)
	}
}
