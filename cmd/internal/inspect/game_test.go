package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var (
	home = netsim.Link{Delay: 15 * time.Millisecond, Jitter: 2 * time.Millisecond}
	chat = p2pnet.NewEvent[p2pnet.Payload](capturefile.ChatName)
)

// A game is a session in which every peer moves its own objects in each frame.
type game struct {
	*sessiontest.Rig
	config p2pnet.Config
	host   *player
}

type player struct {
	*sessiontest.Peer
	world  *world.World
	moving []*world.Object
}

func newGame(r *sessiontest.Rig, hostName string, config p2pnet.Config) *game {
	r.Frame = time.Second / 30
	g := &game{Rig: r, config: config}
	config.Name = hostName
	g.host = g.equip(r.Host(config))
	return g
}

// join adds a player with an avatar.
func (g *game) join(name string, link netsim.Link) *player {
	config := g.config
	config.Name = name
	peer, err := g.Join(g.host.Peer, link, config)
	g.Check(err)
	p := g.equip(peer)
	g.spawnMoving(p, world.Spec{Kind: "hero", Avatar: true})
	return p
}

func (g *game) equip(peer *sessiontest.Peer) *player {
	w, err := world.New(peer.Session, world.Config{})
	g.Check(err)
	p := &player{Peer: peer, world: w}
	peer.Loop = func() {
		for _, o := range p.moving {
			_ = o.Move(wander(o.ID(), p.Now())) // it fails only once the player has left
		}
		p.Update()
	}
	return p
}

func wander(id world.ObjectID, at time.Duration) geom.Pose {
	n, t := float64(id), at.Seconds()
	return geom.Pose{Pos: geom.Vec3{X: (20 + 18*math.Sin(7*n)) * math.Sin(t/9+2.4*n), Z: (22 + 15*math.Cos(3*n)) * math.Cos(t/13+1.7*n)}}
}

func (g *game) spawn(p *player, spec world.Spec) (o *world.Object) {
	made, err := p.world.Spawn(spec, func(spawned *world.Object, err error) {
		g.Check(err)
		o = spawned
	})
	g.Check(err)
	if made != nil {
		return made
	}
	g.Until("the spawn", func() bool { return o != nil })
	return o
}

func (g *game) spawnMoving(p *player, spec world.Spec) {
	p.moving = append(p.moving, g.spawn(p, spec))
}

// record captures p's session until stop is called, which returns the file.
func record(t testing.TB, p *player) (stop func() string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "evening.p2pcap")
	recorder, err := capture.Start(p.Session, p.world, capture.Config{Path: path})
	must(t, err)
	return func() string {
		t.Helper()
		must(t, recorder.Close())
		return path
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns what the command prints.
func run(t testing.TB, path string, o Options, asJSON bool) (stdout []byte, err error) {
	var text, log bytes.Buffer
	out, ctx := ui.New(t.Context(), &text, &log)
	out.JSON = asJSON
	err = Run(ctx, out, path, o)
	out.Flush()
	return text.Bytes(), err
}

func runJSON(t testing.TB, path string, o Options) []byte {
	t.Helper()
	lines, err := run(t, path, o, true)
	must(t, err)
	return lines
}

// eventsOf decodes the lines of one event.
func eventsOf[T any](t testing.TB, lines []byte, name string) (all []T) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		if bytes.HasPrefix(line, fmt.Appendf(nil, `{"event":%q`, name)) {
			var e T
			must(t, json.Unmarshal(line, &e))
			all = append(all, e)
		}
	}
	return all
}
