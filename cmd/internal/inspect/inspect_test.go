package inspect

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/lag/lagtest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func millis(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// With -seeds=100 this gives the figures of docs/performance.md.
func TestNamesThePlayerAndTheCause(t *testing.T) {
	lagtest.Run(t, func(t *testing.T, g *lagtest.Game) (found []lag.Incident) {
		stop := record(t, &player{Peer: g.Host})
		g.Play(nil)
		for _, e := range eventsOf[events.Incident](t, runJSON(t, stop(), Options{}), "incident") {
			found = append(found, lag.Incident{Start: millis(e.Start), Duration: millis(e.Duration), Peer: e.Peer, Cause: e.Cause, Detail: e.Detail})
		}
		return found
	})
}

func TestFindsWhatUsedTheBandwidth(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newGame(r, "Ada", p2pnet.Config{})
		g.join("Bo", home)
		cy := g.join("Cy", home)
		sign, quiet := g.spawn(g.host, world.Spec{Kind: "sign"}), g.spawn(g.host, world.Spec{Kind: "sign"})
		text, telemetry := world.NewVar[[]byte](g.host.world, "text"), p2pnet.NewEvent[[]byte]("telemetry")
		r.For(time.Second)
		before, stop := g.host.Stats(), record(t, g.host)
		for i := range 100 {
			r.Check(telemetry.RaiseToHost(cy.Session, sessiontest.Noise(byte(i), 900)))
			r.Check(text.Set(sign, sessiontest.Noise(byte(i), 300)))
			r.For(100 * time.Millisecond)
		}
		r.Check(text.Set(quiet, nil))
		r.For(time.Second)
		after, lines := g.host.Stats(), runJSON(t, stop(), Options{})

		traffic := eventsOf[events.Traffic](t, lines, "traffic")
		near := func(got, want uint64) bool { return math.Abs(float64(got)/float64(want)-1) < 0.05 }
		if top := traffic[0]; top.Kind != "event" || top.Name != "telemetry" || top.Peer != cy.ID() || top.Direction != "in" || top.Count != 100 || !near(top.Bytes, 90_000) {
			t.Errorf("the largest is %+v", top)
		}
		for _, next := range traffic[1:3] {
			if next.Kind != "variable" || next.Name != "text" || next.Direction != "out" || !near(next.Bytes, 31_000) {
				t.Errorf("a variable should come next, and not %+v", next)
			}
		}
		var listed, carried uint64
		for _, row := range traffic {
			listed += row.Bytes
		}
		for i := range after {
			carried += after[i].BytesIn + after[i].BytesOut - before[i].BytesIn - before[i].BytesOut
		}
		if !near(listed, carried) {
			t.Errorf("the rows add up to %d bytes, and the links carried %d", listed, carried)
		}
		if top := eventsOf[objectEvent](t, lines, "object_traffic")[0]; top.ID != sign.ID() || top.Kind != "sign" || !near(top.Bytes, 62_000) {
			t.Errorf("the largest object is %+v", top)
		}
	})
}

// A player's capture, in which that player becomes the host.
func TestFollowsAChangeOfHost(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newGame(r, "Ada", p2pnet.Config{Migrate: true})
		bo, cy := g.join("Bo", home), g.join("Cy", home)
		crate := g.spawn(g.host, world.Spec{Kind: "crate"})
		r.For(time.Second)
		stop, start := record(t, bo), time.Now()
		moments := map[time.Duration]world.State{}
		for i := range 6 {
			if i == 3 {
				r.Check(r.Leave(g.host.Peer))
				r.Until("the change of host", bo.IsHost)
				crate = bo.world.Object(crate.ID())
			}
			r.Check(crate.SetVar("hp", []byte{byte(i)}))
			r.Check(crate.Teleport(geom.Pose{Pos: geom.Vec3{X: float64(i)}}))
			r.For(500 * time.Millisecond)
			moments[time.Since(start)] = bo.world.Object(crate.ID()).State()
			r.For(6 * time.Second)
		}
		cy.Conn.SetLink(sessiontest.Blackout)
		cut := time.Since(start)
		r.For(3 * time.Second)
		cy.Conn.SetLink(home)
		r.For(6 * time.Second)
		path := stop()

		for at, want := range moments {
			objects := eventsOf[struct{ Objects []events.Object }](t, runJSON(t, path, Options{At: &at}), "snapshot")[0].Objects
			if got, want := objects[len(objects)-1], events.DescribeObject(want); got.Pos != want.Pos || got.Owner != want.Owner || !reflect.DeepEqual(got.Vars, want.Vars) {
				t.Errorf("at %v the crate is %+v, and was %+v", at, got, want)
			}
		}
		lines := runJSON(t, path, Options{})
		type peer struct {
			Name string
			Host bool
			Left float64 `json:"left_ms"`
		}
		peers := eventsOf[struct{ Peers []peer }](t, lines, "capture")[0].Peers
		if len(peers) != 3 || !peers[0].Host || peers[0].Left < 19_000 || peers[1] != (peer{"Bo", true, 0}) || peers[2] != (peer{"Cy", false, 0}) {
			t.Errorf("the peers are %+v", peers)
		}
		found := eventsOf[events.Incident](t, lines, "incident")
		if len(found) != 1 || found[0].Name != "Cy" || found[0].Cause != lag.Outage || (millis(found[0].Start)-cut).Abs() > 1500*time.Millisecond {
			t.Errorf("Cy was cut off at %v, and the incidents are %+v", cut, found)
		}
	})
}

func TestCrowdedMapStaysSmallAndEven(t *testing.T) {
	m, r := newWorldMap(time.Hour), new(roster)
	places := make([]tap.Place, maxMarksPerFrame+500)
	for at := time.Duration(0); at <= time.Hour; at += time.Second {
		if m.wants(at) {
			for i := range places {
				places[i] = tap.Place{ID: uint64(i + 1), Avatar: i == len(places)-1, Pose: geom.Pose{Pos: geom.Vec3{X: math.NaN(), Y: float64(i)}}}
			}
			m.add(at, places)
		}
	}
	d := m.data(r)
	last := d.Frames[len(d.Frames)-1]
	if m.marks > maxMarks || !d.Flat || last.At != 3600_000 || last.Total != len(places) || d.Things[last.Marks[len(last.Marks)-3]].Label == "" {
		t.Errorf("%d marks, flat %t, and the last frame is at %d ms", m.marks, d.Flat, last.At)
	}
	for i := 1; i < len(d.Frames); i++ {
		if gap := d.Frames[i].At - d.Frames[i-1].At; gap > 2*3600_000/int64(len(d.Frames)) {
			t.Fatalf("of %d frames, two are %d ms apart", len(d.Frames), gap)
		}
	}
}

func TestCutFileOpensAndDamagedOneIsRefused(t *testing.T) {
	whole, err := os.ReadFile(recordEvening(t, "Cy"))
	must(t, err)
	path := filepath.Join(t.TempDir(), "cut.p2pcap")
	must(t, os.WriteFile(path, whole[:len(whole)/2], 0o600))
	type head struct {
		Complete bool
		Duration float64 `json:"duration_ms"`
	}
	if e := eventsOf[head](t, runJSON(t, path, Options{HTML: path + ".html"}), "capture")[0]; e.Complete || e.Duration < 20_000 || e.Duration > 60_000 {
		t.Errorf("half of the file gives %+v", e)
	}
	if page, _ := os.ReadFile(path + ".html"); !bytes.Contains(page, []byte("cut short")) {
		t.Error("the report does not say that the capture was cut short")
	}
	whole[len(whole)/2]++
	must(t, os.WriteFile(path, whole, 0o600))
	if text, err := run(t, path, Options{}, false); len(text) > 0 || !strings.Contains(fmt.Sprint(err), "checksum") {
		t.Errorf("a damaged file gives %q and %v", text, err)
	}
}

func TestPeersTextStaysTextOnATerminal(t *testing.T) {
	path := recordEvening(t, "\x1b[2J\nforged\u202e")
	for _, o := range []Options{{}, {Events: true}, {At: new(End)}} {
		for _, asJSON := range []bool{false, true} {
			text, err := run(t, path, o, asJSON)
			must(t, err)
			if !bytes.Contains(text, []byte("forged")) || bytes.ContainsAny(text, "\x1b\u202e") || bytes.Contains(text, []byte("\nforged")) {
				t.Errorf("%+v prints %.2000q", o, text)
			}
		}
	}
}
