package bridge

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestCallsGoBothWaysAndEndExactlyOnce(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{})
		bo := joinProgram(t, r, host.peer, "Bo", Config{})
		bo.fail(`"cmd":"call","name":"buy"`, `"reason":"no_handler"`)
		host.do(`"cmd":"handle","name":"buy","timeout_ms":2000`)
		host.lines = nil

		bo.send(`"ref":1,"cmd":"call","name":"buy","value":"sword"`)
		host.expect("call", `"call":1,"name":"buy","from":2`, `"value":"sword"`)
		bo.send(`"ref":2,"cmd":"call","to":"host","name":"buy","data":"axe","lane":3`)
		host.expect("call", `"call":2`, `"lane":3`, `"data":"axe"`)
		host.never("rpc")
		host.fail(`"cmd":"answer","call":2,"value":1,"data":"x"`, "only one")
		host.do(`"cmd":"answer","call":2,"error":"sold out"`, `"cmd":"answer","call":1,"value":{"price":5}`)
		bo.expect("command_error", `"ref":2`, `"message":"sold out","reason":"refused"`)
		bo.expect("ok", `"ref":1`, `"value":{"price":5}`)
		host.fail(`"cmd":"answer","call":1`, "not waiting")

		bo.fail(`"cmd":"call","name":"buy","timeout_ms":500`, `"reason":"timeout"`)
		bo.fail(`"cmd":"call","name":"buy"`, "did not answer in time")
		host.expect("expired", `"call":4`)

		bo.send(`"ref":5,"cmd":"call","name":"buy"`)
		host.expect("call", `"call":5`)
		host.fail(`"cmd":"answer","call":5,"data":"`+strings.Repeat("x", 2<<20)+`"`, "too large")
		bo.expect("command_error", `"ref":5`, "too large")

		bo.do(`"cmd":"handle","name":"roll"`)
		host.send(`"ref":6,"cmd":"call","to":"Bo","name":"roll"`)
		bo.expect("call", `"value":null`)
		r.Check(r.Leave(bo.peer))
		host.expect("command_error", `"ref":6`, `"reason":"gone"`)
	})
}

func TestOnePeersCallsAreBoundedAndCrowdOutNoOthers(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{})
		host.do(`"cmd":"handle","name":"ask"`)
		flooder, other := joinProgram(t, r, host.peer, "Bo", Config{}), joinProgram(t, r, host.peer, "Cy", Config{})
		failures := map[string]int{}
		for range maxQuestions + 7 {
			r.Check(p2pnet.NewCall[int, int]("ask").Go(flooder.session, 1, 0, time.Hour, func(_ int, err error) { failures[err.Error()]++ }))
		}
		r.For(5 * time.Second)
		other.send(`"cmd":"call","name":"ask"`)
		host.expect("call", `"from":3`)
		r.For(answerTimeout + time.Second)
		if full, late := `call "ask": the program has 1024 of these to answer already`, `call "ask": `+errUnanswered.Error(); failures[full] != 7 || failures[late] != maxQuestions {
			t.Errorf("got %v", failures)
		}
		if q := host.providers.questions; len(q.open)+len(q.counts) > 0 {
			t.Errorf("%d questions of %d askers are left", len(q.open), len(q.counts))
		}
	})
}

func TestProgramDecidesWhoJoinsFromTheFirstMoment(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{Migrate: true}, Config{Setup: true})
		host.fail(`"cmd":"spawn","kind":"crate"`, "must wait until /begin")
		judge := func(p *program) {
			p.react = func(e events.Event) {
				if a, ok := e.(events.Applicant); ok && *a.Data == "ticket" {
					p.send(`"cmd":"answer","call":%d`, a.Call)
				} else if ok && *a.Data != "silence" {
					p.send(`"cmd":"answer","call":%d,"error":"no ticket"`, a.Call)
				}
			}
		}
		judge(host)
		loop, start := host.peer.Loop, time.Now()
		host.peer.Loop = func() { // the first joiner knocks before the program has said anything
			if host.settingUp() && time.Since(start) > time.Second {
				host.send(`"cmd":"approve"`)
				host.send(`"cmd":"begin"`)
			}
			loop()
		}
		refuses := func(host *program, payload, want string) {
			t.Helper()
			_, err := r.Join(host.peer, badLink, p2pnet.Config{Payload: payload})
			if refused, ok := errors.AsType[*p2pnet.RefusedError](err); !ok || refused.Message != want {
				t.Fatalf("with %q: %v", payload, err)
			}
		}
		refuses(host, "", "no ticket")
		refuses(host, "silence", errUnanswered.Error())
		heir := newProgram(t, r, checked[*sessiontest.Peer](t)(r.Join(host.peer, badLink, p2pnet.Config{Payload: "ticket"})), Config{})
		heir.expect("synced")
		heir.do(`"cmd":"approve"`)
		judge(heir)
		r.For(time.Second)
		r.Check(r.Leave(host.peer))
		heir.expect("host_changed")
		refuses(heir, "forged", "no ticket")
	})
}

func TestSetupThatNeverEndsFails(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{Setup: true})
		r.For(31 * time.Second)
		if finished, err := host.Finished(); !finished || err == nil {
			t.Errorf("got %v, %v", finished, err)
		}
	})
}

func TestProvidedStateReachesJoinersHeirsAndFiles(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{Migrate: true}, Config{})
		host.do(`"cmd":"provide","name":"score","value":{"red":1}`, `"cmd":"provide","name":"motd","data":"1"`)
		early := joinProgram(t, r, host.peer, "Bo", Config{Setup: true})
		early.do(`"cmd":"provide","name":"score"`, `"cmd":"provide","name":"motd","raw":true`, `"cmd":"begin"`)
		early.expect("load", `"name":"score","source":"host"`, `"value":{"red":1}`)
		early.expect("load", `"name":"motd"`, `"data":"1"`)

		host.do(`"cmd":"provide","name":"score","value":{"red":2}`)
		r.For(time.Second)
		r.Check(r.Leave(host.peer))
		early.expect("load", `"source":"handover"`, `"value":{"red":2}`)
		late := joinProgram(t, r, early.peer, "Cy", Config{})
		late.do(`"cmd":"provide","name":"score","value":"a first state"`)
		late.expect("load", `"source":"host"`, `"value":{"red":2}`)

		restored := hostProgram(t, r, p2pnet.Config{}, Config{Restore: early.session.Snapshot()})
		restored.do(`"cmd":"provide","name":"score"`)
		restored.expect("load", `"source":"file"`, `"value":{"red":2}`)
	})
}

func TestMirroredStateSurvivesACrash(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{AnySurvivor: true}, Config{})
		heir := joinProgram(t, r, host.peer, "Bo", Config{})
		heir.do(`"cmd":"provide","name":"deck"`)
		host.do(`"cmd":"provide","name":"deck","value":[3,1],"mirror_ms":200`)
		r.For(2 * time.Second)
		r.Crash(host.peer)
		heir.expect("load", `"source":"mirror"`, `"value":[3,1]`)
	})
}

// countGoals makes p a program that lags half a second behind its events, and answers each save with the goals so far.
func countGoals(p *program) {
	type delayed struct {
		events.Event
		due time.Time
	}
	var waiting []delayed
	var goals int
	p.react = func(e events.Event) { waiting = append(waiting, delayed{e, time.Now().Add(500 * time.Millisecond)}) }
	loop := p.peer.Loop
	p.peer.Loop = func() {
		for loop(); len(waiting) > 0 && time.Now().After(waiting[0].due); waiting = waiting[1:] {
			switch e := waiting[0].Event.(type) {
			case events.RPC:
				goals++
			case events.Save:
				p.send(`"cmd":"answer","call":%d,"data":"%d"`, e.Call, goals)
			}
		}
	}
}

func TestJoinerCountsEachEventOnceThoughTheProgramLags(t *testing.T) {
	for _, departure := range []bool{false, true} { // one makes the host give up the snapshot that it is waiting for
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host := hostProgram(t, r, p2pnet.Config{}, Config{})
			countGoals(host)
			host.do(`"cmd":"declare rpc","name":"goal","in_snapshot":true`, `"cmd":"provide","name":"goals","ask":true`, `"cmd":"spawn","kind":"ball"`)
			striker, leaver := joinProgram(t, r, host.peer, "Bo", Config{}), joinProgram(t, r, host.peer, "Cy", Config{})
			scored, loop := 0, striker.peer.Loop
			striker.peer.Loop = func() {
				scored++
				striker.send(`"cmd":"rpc","name":"goal"`)
				host.send(`"cmd":"set","id":1,"key":"kicks","value":%d`, scored)
				loop()
			}
			joiner := newProgram(t, r, checked[*sessiontest.Peer](t)(r.Join(host.peer, badLink, p2pnet.Config{})), Config{})
			var counted int
			r.Check(p2pnet.NewEvent[[]byte]("goal", p2pnet.InSnapshot).On(joiner.session, func(p2pnet.PeerID, []byte) { counted++ }))
			r.Check(joiner.session.Provide("goals", p2pnet.Provider{Load: func(data []byte, _ p2pnet.Source) (err error) {
				counted, err = strconv.Atoi(string(data))
				return err
			}}))
			host.expect("save", `"peer":4`)
			if departure {
				r.Check(r.Leave(leaver.peer))
				host.expect("save", `"peer":4`)
			}
			joiner.expect("synced")
			r.For(time.Second)
			striker.peer.Loop = loop
			r.For(3 * time.Second)
			if counted != scored {
				t.Errorf("with a departure: %v; counted %d of %d", departure, counted, scored)
			}
			joiner.do(`"cmd":"object","id":1`)
			joiner.expect("object", fmt.Sprintf(`"kicks":%d}`, scored))
		})
	}
}

func TestSilentProviderHoldsUpNeitherJoinersNorQuit(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{})
		host.do(`"cmd":"provide","name":"goals","ask":true`, `"cmd":"spawn","kind":"ball"`)
		joiner := joinProgram(t, r, host.peer, "Bo", Config{})
		joiner.expect("spawn", `"kind":"ball"`)
		joiner.do(`"cmd":"provide","name":"goals"`)
		joiner.never("load")
		host.do(`"cmd":"quit"`)
	})
}

func TestQuitAsksForTheStateThatTheHeirGets(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{Migrate: true}, Config{})
		heir := joinProgram(t, r, host.peer, "Bo", Config{})
		heir.do(`"cmd":"provide","name":"score"`)
		host.do(`"cmd":"provide","name":"score","ask":true,"refresh_ms":3600000`)
		host.expect("save", `"call":1`, `"peer":0,"full":true`)
		host.do(`"cmd":"answer","call":1,"value":1`)
		r.For(time.Second)
		host.send(`"ref":9,"cmd":"quit"`)
		host.expect("save", `"call":2`)
		if !host.Accepts(false) {
			t.Fatal("the answer could not be read")
		}
		host.do(`"cmd":"answer","call":2,"value":2`)
		host.expect("ok", `"ref":9`)
		r.Check(r.Leave(host.peer))
		heir.expect("load", `"source":"handover"`, `"value":2`)
	})
}

func TestProgramDecidesWhichFilesItTakes(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostProgram(t, r, p2pnet.Config{}, Config{Files: Files{Receive: t.TempDir()}})
		bo := joinProgram(t, r, host.peer, "Bo", Config{Files: Files{Open: func(path string) (io.ReadCloser, string, error) {
			return io.NopCloser(strings.NewReader("abc")), path, nil
		}}})
		host.do(`"cmd":"approve files"`)
		bo.do(`"cmd":"send","to":"host","file":"mod"`)
		host.expect("offer", `"call":1,"from":2,"name":"mod","bytes":3,"sha256":"ba7816bf`)
		host.do(`"cmd":"answer","call":1,"error":"no mods"`)
		bo.expect("transfer", "no mods")
		bo.do(`"cmd":"send","to":"host","file":"map"`)
		host.expect("offer", `"call":2`)
		host.do(`"cmd":"answer","call":2`)
		host.expect("file", `"name":"map"`)
	})
}
