package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// csharpID is the id of the first peer to join, which makes it the heir.
const csharpID p2pnet.PeerID = 2

type hit struct {
	Damage int
	By     string
}

var (
	hitEvent  = p2pnet.NewEvent[hit]("hit")
	goalEvent = p2pnet.NewEvent[int]("goal", p2pnet.InSnapshot)
	noteEvent = p2pnet.NewEvent[[]byte]("note")
)

// A game is the Go peer's part.
type game struct {
	t       *testing.T
	session *p2pnet.Session
	world   *world.World
	hp      *world.Var[int]
	points  int
	heard   []string
}

func newGame(t *testing.T, s *p2pnet.Session) *game {
	t.Helper()
	w, err := world.New(s, world.Config{})
	must(t, err)
	g := &game{t: t, session: s, world: w, hp: world.NewVar[int](w, "hp")}
	must(t, hitEvent.On(s, func(_ p2pnet.PeerID, h hit) { g.heard = append(g.heard, fmt.Sprint(h.By, " hits for ", h.Damage)) }))
	must(t, noteEvent.On(s, func(_ p2pnet.PeerID, text []byte) { g.heard = append(g.heard, string(text)) }))
	must(t, goalEvent.On(s, func(_ p2pnet.PeerID, points int) { g.points += points }))
	must(t, p2pnet.NewCall[string, int]("price").Handle(s, func(_ p2pnet.PeerID, item string) (int, error) { return len(item), nil }))
	must(t, s.Provide("score", p2pnet.Provider{
		Save: func(p2pnet.Viewer) ([]byte, error) { return fmt.Append(nil, "points=", g.points), nil },
		Load: func(data []byte, _ p2pnet.Source) error {
			_, err := fmt.Sscanf(string(data), "points=%d", &g.points)
			return err
		},
	}))
	return g
}

func (g *game) hear(texts ...string) {
	g.t.Helper()
	for _, text := range texts {
		until(g.t, g.session, text, func() bool { return slices.Contains(g.heard, text) })
	}
}

func (g *game) see(kind string, at geom.Vec3) (found *world.Object) {
	g.t.Helper()
	until(g.t, g.session, fmt.Sprint(kind, " at ", at), func() bool {
		for _, o := range g.world.Objects() {
			if o.Kind() == kind && o.Pose().Pos.Sub(at).Len() < 0.01 {
				found = o
			}
		}
		return found != nil
	})
	return found
}

func (g *game) callCSharp() {
	g.t.Helper()
	if doubled, err := call[int](g.t, g.session, csharpID, "double", 8); doubled != 16 {
		g.t.Fatalf("C# doubles 8 to %d, error %v", doubled, err)
	}
}

// The other peers' steps and checks are in testdata/c/peer.c and testdata/csharp/Interop.cs.
func TestThreeLanguagesShareASessionAndCSharpTakesOver(t *testing.T) {
	t.Parallel()
	crateAt, avatarAt, ballAt := geom.Vec3{X: 1, Y: 2, Z: 3}, geom.Vec3{X: 4, Y: 5, Z: 6}, geom.Vec3{X: 7, Y: 8, Z: 9}
	underEachRuntime(t, func(t *testing.T, runtime, checks string) {
		first := newGame(t, host(t))
		first.points = 10
		must(t, world.NewVar[string](first.world, "weather").Set(first.world.Root(), "rain"))
		_, err := first.world.Spawn(world.Spec{Kind: "crate", Pose: geom.Pose{Pos: crateAt}, Vars: []world.Initial{first.hp.Initial(100)}}, nil)
		must(t, err)

		// C# joins, loads the score and the world, and adds to both.
		csharp := start(t, runtime, checks, "peer", first.session.Code())
		first.see("avatar", avatarAt)
		until(t, first.session, "C#'s goal", func() bool { return first.points == 15 })
		first.callCSharp()

		// C joins late, and all three trade events, calls and poses.
		c := start(t, built(t, "peer"), first.session.Code())
		first.hear("C is here")
		must(t, hitEvent.RaiseToAll(first.session, hit{1, "Go"}))
		first.hear("C# hits for 2", "C hits for 3", "C is done", "C# is done")
		first.see("ball", ballAt)

		// The host leaves. C follows C#, which serves the next joiner with what it inherited and what it changed since.
		must(t, first.session.Close())
		late := newGame(t, join(t, csharp.line(t)))
		until(t, late.session, "the state", late.session.Synced)
		late.see("avatar", avatarAt)
		late.see("ball", ballAt)
		hp := late.hp.Get(late.see("crate", crateAt))
		if late.session.HostID() != csharpID || late.points != 115 || hp != 50 {
			t.Errorf("the host is %d, with %d points and %d hp; want %d, 115 and 50", late.session.HostID(), late.points, hp, csharpID)
		}
		late.callCSharp()

		must(t, noteEvent.RaiseToOthers(late.session, []byte("bye")))
		c.succeeds(t)
		must(t, late.session.Close())
		csharp.succeeds(t)
	})
}
