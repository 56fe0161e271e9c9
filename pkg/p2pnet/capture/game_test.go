package capture_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var (
	chat    = p2pnet.NewEvent[string]("chat")
	badLink = netsim.Link{Delay: 30 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// player is a peer of a game that uses each part of the world.
type player struct {
	*sessiontest.Peer
	world  *world.World
	health *world.Var[int]
	secret *world.Var[int]
	bag    *world.List[int]
	score  *world.Map[string, int]
	aim    *world.MotionVar[float64]
	bang   *world.Event[int]

	heard  []string // chat and the objects' events
	moving map[*world.Object]bool
}

func newPlayer(r *sessiontest.Rig, peer *sessiontest.Peer) *player {
	w := must(world.New(peer.Session, world.Config{}))
	p := &player{
		Peer: peer, world: w, moving: map[*world.Object]bool{},
		health: world.NewVar[int](w, "health"), secret: world.NewVar[int](w, "secret", world.OwnerReads),
		bag: world.NewList[int](w, "bag"), score: world.NewMap[string, int](w, "score"),
		aim: world.NewMotionVar[float64](w, "aim", 0.01), bang: world.NewEvent[int](w, "bang"),
	}
	r.Check(chat.On(peer.Session, func(from p2pnet.PeerID, text string) { p.heard = append(p.heard, fmt.Sprint(from, " says ", text)) }))
	p.bang.On(func(o *world.Object, from p2pnet.PeerID, n int) {
		p.heard = append(p.heard, fmt.Sprint(from, " bangs ", o.ID(), n))
	})
	return p
}

func hostGame(r *sessiontest.Rig, cfg p2pnet.Config) *player { return newPlayer(r, r.Host(cfg)) }

func joinGame(r *sessiontest.Rig, host *player, link netsim.Link, cfg p2pnet.Config) *player {
	p := newPlayer(r, must(r.Join(host.Peer, link, cfg)))
	r.Until("the snapshot", p.Synced)
	return p
}

func at(x, z float64) geom.Pose { return geom.Pose{Pos: geom.Vec3{X: x, Z: z}, Rot: geom.Identity()} }

// circling is where an object is at a time: on a circle of its own, facing along it.
func circling(id world.ObjectID, now time.Duration) geom.Pose {
	angle := now.Seconds()*(0.3+float64(id%7)/10) + float64(id)
	pose := at(float64(id%20)*3+5*math.Cos(angle), float64(id%13)*3+5*math.Sin(angle))
	pose.Rot = geom.Quat{Y: math.Sin(angle / 2), W: math.Cos(angle / 2)}
	return pose
}

// act does a frame's worth of random things. Many are refused, as the player may not do them.
func (p *player) act(dice *rand.Rand) {
	w, n := p.world, dice.IntN(1000)
	for _, o := range w.Objects() {
		if p.moving[o] {
			_ = o.Move(circling(o.ID(), p.Now()))
			_ = p.aim.Set(o, math.Sin(p.Now().Seconds()))
		}
	}
	pick := func() *world.Object {
		if all := w.Objects(); len(all) > 0 {
			return all[dice.IntN(len(all))]
		}
		return nil
	}
	o, zone := pick(), fmt.Sprint("room", n%3)
	actions := []func() error{
		func() error {
			_, err := w.Spawn(world.Spec{Kind: "crate", Pose: at(dice.Float64(), 2), Keep: n%3 == 0, Vars: []world.Initial{p.health.Initial(n)}}, nil)
			return err
		},
		func() error {
			_, err := w.Spawn(world.Spec{Kind: "hero", Pose: at(0, 0), Avatar: true, Unique: true}, nil)
			return err
		},
		func() error { p.moving[o] = !p.moving[o]; return nil },
		func() error { return o.Teleport(at(dice.Float64()*50, 1)) },
		func() error { return p.health.Set(o, n) },
		func() error { return p.secret.Set(o, n) },
		func() error { return p.bag.Append(o, n) },
		func() error { return p.bag.Remove(o, 0) },
		func() error { return p.score.Put(o, zone, n) },
		func() error { return p.score.Delete(o, zone) },
		func() error { return p.score.Put(w.Root(), zone, n) },
		func() error { return p.bang.Raise(o, world.ToAll, n) },
		func() error { return chat.RaiseToAll(p.Session, fmt.Sprint(n)) },
		func() error { return o.Take(nil) },
		func() error { return o.Grab(nil) },
		func() error { return o.Release(nil) },
		func() error { return o.Attach(pick(), nil) },
		func() error { return o.Detach(nil) },
		func() error { return w.AddZone(world.Zone{Name: zone}) },
		func() error { return w.Enter(zone, p2pnet.PeerID(1+n%4)) },
		func() error { return o.SetZone([]string{zone, "", ""}[dice.IntN(3)]) },
		func() error { return o.Despawn(nil) },
	}
	switch {
	case n == 0:
		_ = w.SetScene(fmt.Sprint("level", dice.IntN(100)), time.Second)
	case n < 3:
		_ = w.RemoveZone(zone)
	case n < 400:
		_ = actions[dice.IntN(len(actions))]()
	}
}

// buildOneOfEach makes sure, on the host, of what the dice may have left out.
func (p *player) buildOneOfEach(r *sessiontest.Rig) {
	w := p.world
	r.Check(errors.Join(w.AddZone(world.Zone{Name: "vault"}), w.Enter("vault", p.ID())))
	must(w.Spawn(world.Spec{Kind: "gold", Zone: "vault"}, nil))
	lift, rider := must(w.Spawn(world.Spec{Kind: "lift"}, nil)), must(w.Spawn(world.Spec{Kind: "rider", Pose: at(1, 0)}, nil))
	r.Check(errors.Join(rider.Attach(lift, nil), p.score.Put(rider, "rides", 1)))
	for range 30 {
		r.Check(errors.Join(lift.Move(circling(lift.ID(), p.Now())), p.aim.Set(rider, math.Sin(p.Now().Seconds()))))
		r.Step()
	}
}

func play(r *sessiontest.Rig, dice *rand.Rand, d time.Duration, players ...*player) {
	for range d / r.Frame {
		for _, p := range players {
			p.act(dice)
		}
		r.Step()
	}
}

// view is what can be compared of a world.
type view struct {
	objects []world.State
	root    world.State
}

func viewOf(snapshot *p2pnet.Snapshot) view {
	section, _ := snapshot.Section(world.Section)
	return view{must(world.Decode(section.Data)), must(world.DecodeRoot(section.Data))}
}

func sameVars(a, b world.State) bool { return maps.EqualFunc(a.Vars, b.Vars, bytes.Equal) }

func checkSame(t *testing.T, what string, got, want view) {
	t.Helper()
	near := func(a, b geom.Pose) bool {
		p, q := a.Rot, b.Rot
		return a.Pos.Dist(b.Pos) < 1e-9 && (p == q || math.Abs(p.X*q.X+p.Y*q.Y+p.Z*q.Z+p.W*q.W) > 1-1e-12)
	}
	if len(got.objects) != len(want.objects) || !sameVars(got.root, want.root) {
		t.Fatalf("%s has %d objects and the root %v, want %d and %v", what, len(got.objects), got.root.Vars, len(want.objects), want.root.Vars)
	}
	for i, a := range got.objects {
		b := want.objects[i]
		if a.ID != b.ID || a.Kind != b.Kind || a.Name != b.Name || a.Zone != b.Zone || a.Owner != b.Owner || a.Avatar != b.Avatar ||
			a.Parent != b.Parent || a.Holder != b.Holder || !sameVars(a, b) || !near(a.Pose, b.Pose) || !near(a.Local, b.Local) {
			t.Fatalf("%s has\n%+v, want\n%+v", what, a, b)
		}
	}
}

func zonesOf(w *world.World) (all []string) {
	for _, z := range w.Zones() {
		all = append(all, fmt.Sprint(z.Name, w.Members(z.Name)))
	}
	return append(all, w.Scene())
}

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "game.p2pcap") }

func open(t testing.TB, path string) *capturefile.File {
	t.Helper()
	file, err := capturefile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// replay starts a replay in a session of the same game, and one viewer.
func replay(r *sessiontest.Rig, path string, link netsim.Link, cfg capture.ReplayConfig) (playback *capture.Playback, stage, viewer *player) {
	stage, cfg.Wait = hostGame(r, p2pnet.Config{}), true
	playback = must(capture.Replay(stage.Session, stage.world, path, cfg))
	r.For(time.Second)
	return playback, stage, joinGame(r, stage, link, p2pnet.Config{Name: "viewer"})
}

func isDone(playback *capture.Playback) bool {
	select {
	case <-playback.Done():
		return true
	default:
		return false
	}
}

func finish(t *testing.T, r *sessiontest.Rig, playback *capture.Playback) {
	t.Helper()
	done := r.Await(10*time.Minute, func() bool { return isDone(playback) })
	if !done || playback.Err() != nil {
		t.Fatalf("the replay is at %v: %v", playback.Position(), playback.Err())
	}
	r.For(2 * time.Second)
}

func eventsIn(t *testing.T, path string) (events []capturefile.Event) {
	t.Helper()
	if err := open(t, path).Walk(capturefile.Visitor{Event: func(e capturefile.Event) {
		e.Data = slices.Clone(e.Data)
		events = append(events, e)
	}}); err != nil {
		t.Fatal(err)
	}
	return events
}
