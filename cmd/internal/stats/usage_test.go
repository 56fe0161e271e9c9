package stats

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A busyGame has, for each of 50 frames a second, 900 bytes of telemetry from Bo to the host, 300 bytes of a sign's text, and a step of a cart.
type busyGame struct {
	host, bo   *sessiontest.Peer
	sign, cart *world.Object
}

func newBusyGame(r *sessiontest.Rig, tools p2pnet.ToolAccess) *busyGame {
	r.Frame = time.Second / 50
	g := &busyGame{host: r.Host(p2pnet.Config{Tools: tools})}
	w, err := world.New(g.host.Session, world.Config{})
	r.Check(err)
	g.bo = join(r, g.host, "Bo", home)
	_, err = world.New(g.bo.Session, world.Config{})
	r.Check(err)
	g.sign, err = w.Spawn(world.Spec{Kind: "sign"}, nil)
	r.Check(err)
	g.cart, err = w.Spawn(world.Spec{Kind: "cart"}, nil)
	r.Check(err)
	text, telemetry, frame := world.NewVar[[]byte](w, "text"), p2pnet.NewEvent[[]byte]("telemetry", p2pnet.Unreliable), 0
	g.bo.Loop = func() {
		r.Check(telemetry.RaiseToHost(g.bo.Session, sessiontest.Noise(0, 900)))
		g.bo.Update()
	}
	g.host.Loop = func() {
		frame++
		r.Check(text.Set(g.sign, sessiontest.Noise(byte(frame), 300)))
		r.Check(g.cart.Move(geom.Pose{Pos: geom.Vec3{X: float64(frame) / 10}}))
		g.host.Update()
	}
	r.For(time.Second)
	return g
}

func near(got, want uint64) bool { return got > want*9/10 && got < want*11/10 }

func TestFindsTheEventThatUsesTheBandwidth(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newBusyGame(r, p2pnet.ToolsFull)
		play, o := func() { r.For(5 * time.Second) }, Options{By: ByEvent, Count: 1}
		output, _ := run(t, r, g.host, true, o, play)
		rows := eventsOf[trafficEvent](t, output, "traffic")
		if e := rows[0]; e.Kind != "event" || e.Name != "telemetry" || e.Peer != g.bo.ID() || e.Direction != "in" || !near(e.Count, 50) || !near(e.Bytes, 45_000) {
			t.Errorf("the largest is %+v", e)
		}
		if e := rows[1]; e.Kind != "variable" || e.Name != "text" || e.Peer != g.bo.ID() || e.Direction != "out" || !near(e.Bytes, 16_000) {
			t.Errorf("the next is %+v", e)
		}
		for _, kind := range []string{"motion", "overhead"} {
			if !slices.ContainsFunc(rows, func(e trafficEvent) bool { return e.Kind == kind && e.Bytes > 0 }) {
				t.Errorf("no %s in:\n%s", kind, output)
			}
		}
		text, _ := run(t, r, g.host, false, o, play)
		if len(regexp.MustCompile(`MOST FROM\nevent telemetry .* 2 Bo\nvariable text `).FindAllString(text, -1)) != 2 {
			t.Errorf("the report and the summary are:\n%s", text)
		}
	})
}

func TestFindsTheObjectThatUsesTheBandwidth(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newBusyGame(r, p2pnet.ToolsFull)
		output, _ := run(t, r, g.host, true, Options{By: ByObject, Count: 1}, func() { r.For(5 * time.Second) })
		rows := eventsOf[trafficEvent](t, output, "traffic")
		if len(rows) != 2 || *rows[0].ID != g.sign.ID() || rows[0].Name != "sign" || rows[0].Kind != "variable" || !near(rows[0].Bytes, 16_000) ||
			*rows[1].ID != g.cart.ID() || rows[1].Kind != "motion" || rows[1].Peer != g.host.ID() {
			t.Errorf("got:\n%s", output)
		}
	})
}

func TestToolWithoutFullViewSeesOnlyWhatItGets(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newBusyGame(r, p2pnet.ToolsAsPlayers)
		output, warning := run(t, r, g.host, true, Options{By: ByEvent, Count: 1}, func() { r.For(5 * time.Second) })
		top := eventsOf[trafficEvent](t, output, "traffic")[0]
		if top.Name != "text" || top.Direction != "out" || !near(top.Bytes, 16_000) || strings.Contains(output, "telemetry") || !strings.Contains(warning, "ToolsFull") {
			t.Errorf("got:\n%s%s", output, warning)
		}
	})
}

func TestMoreNamesThanFitInAnAnswerAreAddedUp(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		const names = 2000
		host := r.Host(p2pnet.Config{Tools: p2pnet.ToolsFull})
		bo := join(r, host, "Bo", home)
		output, _ := run(t, r, host, true, Options{By: ByEvent}, func() {
			r.For(time.Second + 200*time.Millisecond)
			for i := range names {
				r.Check(p2pnet.NewEvent[int](fmt.Sprintf("%060d", i), p2pnet.Unreliable).RaiseToPeer(host.Session, bo.ID(), 1))
			}
			r.For(5 * time.Second)
		})
		var count uint64
		for _, e := range eventsOf[trafficEvent](t, output, "traffic") {
			if e.Kind == "event" {
				count += e.Count
			}
		}
		if count != names || !strings.Contains(output, `"name":"p2pnet.other"`) {
			t.Errorf("%d of %d were counted", count, names)
		}
	})
}
