package p2pnet_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// testdata/v2 holds the compact encodings as the second release wrote them, and every later one must read it as it stands.

var recordInto = flag.String("record", "", "write the compact game's messages into this `folder`, for a new revision")

// compactGame has the state that only the compact encodings carry.
type compactGame struct {
	*releasedGame
	stock *world.Map[string, int]
	aim   *world.MotionVar[float64]
}

func newCompactGame(l *lab, p *peer) *compactGame {
	g := newReleasedGame(l, p)
	return &compactGame{g, world.NewMap[string, int](g.world, "stock"), world.NewMotionVar[float64](g.world, "aim", 0.01)}
}

func poseAt(x, y float64) geom.Pose {
	return geom.Pose{Pos: geom.Vec3{X: x, Y: y}, Rot: geom.Identity()}
}

func (g *compactGame) spawn(l *lab, kind string, x float64) *world.Object {
	var spawned *world.Object
	_, err := g.world.Spawn(world.Spec{Kind: kind, Pose: poseAt(x, 0)}, func(o *world.Object, _ error) { spawned = o })
	must(l, err)
	l.until("the spawn", time.Second, func() bool { return spawned != nil })
	return spawned
}

// act does a little of everything with objects of its own.
func (g *compactGame) act(l *lab) {
	lift, crate := g.spawn(l, "lift", 1), g.spawn(l, "crate", 2)
	must(l, crate.Attach(lift, nil))
	for i := range 30 {
		must(l, lift.Move(poseAt(1, float64(i*i)/100)))
		must(l, g.aim.Set(lift, float64(i)/10))
		must(l, g.health.Set(crate, i))
		must(l, g.stock.Put(crate, fmt.Sprint("item", i%3), i))
		l.step()
	}
	must(l, g.stock.Delete(crate, "item0"))
	must(l, g.bag.Append(crate, "rope"))
	must(l, g.lobby.SetProperty("team", "red"))
	l.run(time.Second)
}

func (g *compactGame) describe(actor p2pnet.PeerID) string {
	lines := []string{fmt.Sprint(g.lobby.Properties(actor))}
	for _, o := range g.world.Objects() {
		at := o.Pose().Pos
		lines = append(lines, fmt.Sprintf("%s of %d at %.2f %.2f, child %t, aim %.1f, %d %v %v",
			o.Kind(), o.Owner(), at.X, at.Y, o.Parent() != nil, g.aim.Get(o), g.health.Get(o), g.bag.Get(o), maps.Collect(g.stock.All(o))))
	}
	return strings.Join(lines, "\n")
}

func (g *compactGame) expectActs(l *lab, actor p2pnet.PeerID) {
	l.Helper()
	want := fmt.Sprintf("map[team:red]\nlift of %[1]d at 1.00 8.41, child false, aim 2.9, 0 [] map[]\n"+
		"crate of %[1]d at 2.00 8.41, child true, aim 0.0, 29 [rope] map[item1:28 item2:29]", actor)
	if got := g.describe(actor); got != want {
		l.Errorf("the game has\n%s\nwant\n%s", got, want)
	}
}

// A recording is the messages that one peer sends over a perfect link, in the form that replay reads.
type recording struct {
	start  time.Time
	stream []byte
	lines  strings.Builder
}

func (r *recording) trace(p p2pnet.Packet) {
	write := func(frame string, message []byte) {
		fmt.Fprintf(&r.lines, "%d %s %x\n", p.Time.Sub(r.start).Milliseconds(), frame, message)
	}
	for _, f := range p.Frames {
		switch {
		case !p.Sent:
		case f.Kind == "unreliable" && strings.Contains(f.Detail, "event"):
			write("unreliable", f.Data)
		case f.Kind == "reliable":
			r.stream = append(r.stream, f.Data...)
		case f.Kind == "message":
			size, n := binary.Uvarint(r.stream)
			if !strings.Contains(f.Detail, "welcome") { // the live peer sends its own
				write("reliable", r.stream[n:n+int(size)])
			}
			r.stream = r.stream[n+int(size):]
		}
	}
}

func recordCompactGame(t *testing.T, file string, actor p2pnet.PeerID) {
	inLab(t, func(l *lab) {
		r := &recording{start: time.Now()}
		configs := map[p2pnet.PeerID]p2pnet.Config{actor: {Trace: r.trace}}
		host := newCompactGame(l, l.host(configs[1]))
		client := newCompactGame(l, l.join(host.peer, lan, configs[2]))
		l.run(time.Second)
		[]*compactGame{host, client}[actor-1].act(l)
		must(l, os.WriteFile(*recordInto+"/"+file, []byte(r.lines.String()), 0o600))
	})
}

func TestCompactHostIsStillUnderstood(t *testing.T) {
	if *recordInto != "" {
		recordCompactGame(t, "from-host.txt", 1)
	}
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		host.stalled = true
		client := newCompactGame(l, l.join(host, lan, p2pnet.Config{}))
		replay(l, host, "testdata/v2/from-host.txt")
		client.expectActs(l, 1)
	})
}

func TestCompactClientIsStillUnderstood(t *testing.T) {
	if *recordInto != "" {
		recordCompactGame(t, "from-client.txt", 2)
	}
	inLab(t, func(l *lab) {
		host := newCompactGame(l, l.host(p2pnet.Config{}))
		replay(l, l.join(host.peer, lan, p2pnet.Config{ManualSync: true}), "testdata/v2/from-client.txt")
		host.expectActs(l, 2)
	})
}
