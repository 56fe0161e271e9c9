package bridge

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestEventsTakeListsStreamsAndRules(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{Clock: time.Hour}, Config{})
		bo, cy := joinProgram(t, r, host.peer, "Bo", Config{}), joinProgram(t, r, host.peer, "Cy", Config{})
		bo.do(`"cmd":"clock"`, `"cmd":"rpc","name":"a","to":[2,"Cy"]`, `"cmd":"rpc","name":"b","to":[]`)
		bo.expect("clock", `"time_ms":360`)
		bo.expect("rpc", `"name":"a"`)
		cy.expect("rpc", `"name":"a"`)
		host.never("rpc")
		bo.fail(`"cmd":"rpc","name":"a","to":[2,"Di"]`, "nobody is called")
		bo.fail(`"cmd":"rpc","name":"a","to":[[2]]`, "ids or names")
		bo.fail(`"cmd":"rpc","name":"a","stream":1`, "only the sequenced")
		host.do(`"cmd":"declare rpc","name":"verdict","host_only":true`)
		bo.do(`"cmd":"rpc","name":"verdict"`)
		cy.never("rpc", "verdict")

		// With a stream each, events that overtake one another make none stale.
		bo.peer.Conn.SetLink(netsim.Link{Delay: 100 * time.Millisecond, Jitter: 90 * time.Millisecond, Reorder: 0.5})
		for stream := range 20 {
			bo.do(fmt.Sprintf(`"cmd":"rpc","name":"aim","to":"host","channel":"sequenced","stream":%d,"value":%[1]d`, stream))
		}
		for stream := range 20 {
			host.expect("rpc", fmt.Sprintf(`"value":%d}`, stream))
		}
	})
}

func TestProgramSharesAWorldWithAGoGame(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		game := r.Host(p2pnet.Config{Migrate: true})
		w := checked[*world.World](t)(world.New(game.Session, world.Config{}))
		door := checked[*world.Object](t)(w.Register("door", world.Spec{Kind: "door", Pose: geom.Pose{Pos: geom.Vec3{X: 7}}}))
		bag, scores := world.NewList[string](w, "bag"), world.NewMap[string, int](w, "scores")
		aim, knock := world.NewMotionVar[geom.Vec3](w, "aim", 0), world.NewEvent[int](w, "knock")
		var knocks int
		knock.OnDrawn(func(_ *world.Object, _ p2pnet.PeerID, times int) { knocks += times })

		bo := joinProgram(t, r, game, "Bo", Config{Setup: true, Motion: 30})
		bo.do(`"cmd":"register","name":"door","kind":"door"`, `"cmd":"register","name":"gone","kind":"door"`,
			`"cmd":"declare map","name":"scores"`, `"cmd":"declare motion","name":"aim","type":"vector"`,
			`"cmd":"declare event","name":"knock","drawn":true`, `"cmd":"declare var","name":"hp","host_writes":true`, `"cmd":"begin"`)
		bo.expect("registered", `"id":1`, `"pos":[7,0,0]`, `"name":"door"`)
		bo.expect("despawn", `"name":"gone"`)

		bo.do(`"cmd":"spawn","kind":"hero","avatar":true,"vars":{"bag":["map"],"scores":{},"notes":{}}`,
			`"cmd":"list append","id":"$","list":"bag","value":"rope"`, `"cmd":"list insert","id":"$","list":"bag","index":0,"value":"key"`,
			`"cmd":"list set","id":"$","list":"bag","index":2,"value":"axe"`, `"cmd":"list remove","id":"$","list":"bag","index":1`,
			`"cmd":"put","id":"$","map":"scores","key":"7","value":3`, `"cmd":"put","id":"$","map":"notes","key":"a","value":1`,
			`"cmd":"set","id":"$","key":"aim","value":{"X":0.5,"Y":0,"Z":1}`, `"cmd":"raise","id":1,"name":"knock","value":2,"to":"host"`)
		bo.expect("item", `"op":"removed","index":1`, `"value":"map"`)
		bo.expect("entry", `"op":"inserted","key":"7"`, `"value":3`)
		bo.fail(`"cmd":"set","id":"$","key":"hp","value":1`, "host")
		bo.fail(`"cmd":"set","id":"$","key":"aim","value":"up"`, "vector")
		bo.fail(`"cmd":"list append","id":"$","list":"notes","value":1`, "not a list")
		bo.fail(`"cmd":"list remove","id":"$","list":"bag","index":9`)
		bo.fail(`"cmd":"declare var","name":"bag"`, "declared already")
		r.For(2 * time.Second)
		hero := w.Avatar(2)
		score, _ := scores.Get(hero, "7")
		if got := fmt.Sprint(bag.Get(hero), score, aim.Get(hero).X, knocks); got != "[key axe] 3 0.5 2" {
			t.Errorf("the game has %s", got)
		}

		for step := range 61 {
			r.Check(aim.Set(door, geom.Vec3{Y: float64(step)}))
			r.Step()
		}
		r.Check(knock.Raise(door, world.ToOthers, 3))
		bo.expect("object_event", `"id":1,"name":"knock","from":1,"value":3`)
		bo.expect("motion", `"id":1,`, `"Y":3`, `.`) // drawn on the way
		bo.expect("motion", `"id":1,`, `"Y":60,`)

		r.Check(r.Leave(game))
		bo.expect("host_changed")
		bo.do(`"cmd":"set","id":2,"key":"hp","value":1`, `"cmd":"set","id":2,"key":"hp","value":1,"force":true`, `"cmd":"register","name":"well","kind":"well"`)
		bo.expect("var", `"key":"hp"`)
		bo.expect("var", `"key":"hp"`)
		bo.expect("registered", `"name":"well"`)
	})
}

func TestHostDrivesObjectsAndSetsUpTheLobby(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{})
		bo := joinProgram(t, r, host.peer, "Bo", Config{})
		host.do(`"cmd":"spawn","kind":"vault","locked":true,"on_demand":true`, `"cmd":"move","id":1,"pos":[4,0,0]`)
		bo.expect("spawn", "vault")
		bo.fail(`"cmd":"take","id":1`)
		sees := func(p *program, id int, parts ...string) {
			t.Helper()
			r.For(2 * time.Second)
			p.do(fmt.Sprintf(`"cmd":"object","id":%d`, id))
			p.expect("object", parts...)
		}
		sees(bo, 1, `"drawn_pos":[0,0,0]`)
		host.do(`"cmd":"send-pose","id":1`)
		sees(bo, 1, `"drawn_pos":[4,0,0]`)

		bo.do(`"cmd":"spawn","kind":"cart"`, `"cmd":"avatar","id":2`)
		host.fail(`"cmd":"teleport","id":2,"pos":[1,0,0]`, "not the owner")
		host.do(`"cmd":"teleport","id":2,"pos":[1,0,0],"overrule":true`)
		bo.expect("correction", `"pos":[1,0,0]`)
		host.do(`"cmd":"drive","id":2,"on":true`, fmt.Sprintf(`"cmd":"move","id":2,"pos":[2,0,0],"time_ms":%d`, host.session.Now().Milliseconds()), `"cmd":"flush"`)
		sees(bo, 2, `"avatar":true`, `"drawn_pos":[2,0,0]`, `"host_driven":true`)

		host.do(`"cmd":"lobby set","min_players":3`, `"cmd":"lobby set","countdown_ms":100`, `"cmd":"start"`)
		bo.expect("start")
		bo.fail(`"cmd":"lobby reset"`, "only the host")
		host.do(`"cmd":"lobby reset"`, `"cmd":"scene","name":"cave"`)
		host.expect("scene", `"new":true`)
		bo.expect("scene", `"name":"cave"}`)
		bo.do(`"cmd":"lobby"`)
		bo.expect("lobby", `"phase":"waiting"`, `"min_players":3`, `"countdown_ms":100`)
	})
}

// FuzzCommands runs a script on a host and on a guest. Each JSON line must get one answer, and each event must be JSON.
func FuzzCommands(f *testing.F) {
	f.Add(`{"cmd":"handle","name":"a"}` + "\n" + `{"cmd":"call","name":"a","lane":2}` + "\n" + `{"cmd":"answer","call":1,"value_cbor":"9g=="}`)
	f.Add(`{"cmd":"provide","name":"s","ask":true,"mirror_ms":1}` + "\n/answer 1 {}\n/approve on\n/provide s 1\n/quit")
	f.Add("/spawn a\n/list append $ l 1\n/list insert 1 l 0 [2]\n/list remove world l 3\n/raise $ e {}\n/object 1\n/register d door\n/drive 1 on")
	f.Add("/declare motion m rotation 0.1\n/spawn a\n/set $ m {\"W\":1}\n/declare map k\n/put $ k 1 2\n/lobby set 1 0s on\n/lobby reset")
	f.Add(`{"cmd":"rpc","name":"a","to":[1,"x"],"channel":"sequenced","stream":9}` + "\n" + `{"cmd":"move","id":1,"pos":[0,0,0],"time_ms":1e12}`)
	f.Fuzz(func(t *testing.T, script string) {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host := hostProgram(t, r, p2pnet.Config{Migrate: true}, Config{Motion: 60})
			programs := []*program{host, joinProgram(t, r, host.peer, "Bo", Config{Motion: 60})}
			var unanswered int
			for line := range strings.Lines(script) {
				for _, p := range programs {
					unanswered++
					p.Submit(command.Request{Line: strings.TrimSuffix(line, "\n"), Done: func(error) { unanswered-- }})
				}
				r.For(5 * sessiontest.Frame)
			}
			for _, p := range programs {
				p.End(events.Disconnected{}, p2pnet.ErrClosed, true, nil)
				for _, line := range p.lines {
					if !json.Valid([]byte(line)) {
						t.Errorf("printed %q", line)
					}
				}
			}
			if unanswered != 0 {
				t.Errorf("%d more commands than answers", unanswered)
			}
		})
	})
}
