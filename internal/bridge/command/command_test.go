package command

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// play runs a script, in which every command reports its arguments as an event of its own name.
func play(script string) string {
	var lines strings.Builder
	d := NewDispatcher(func(e events.Event) {
		line, _ := events.Encode(events.Name(e), e)
		lines.Write(line)
	})
	d.Add(echo[moveArgs](d, &lines, "move"), echo[setArgs](d, &lines, "set"), echo[addArgs](d, &lines, "zone add"), echo[chatArgs](d, &lines, "chat"))
	for line := range strings.SplitSeq(script, "\n") {
		d.Submit(Request{Line: line})
		d.Poll()
		for patience := 0; d.InFlight() > 0 && patience < 200; patience++ {
			time.Sleep(100 * time.Millisecond)
			d.Poll()
		}
	}
	return lines.String()
}

func echo[A any](d *Dispatcher, lines *strings.Builder, name string) Command {
	return Define(name, "", func(_ *Call, args A) error {
		line, err := events.Encode(name, args)
		d.history.record(name, line)
		lines.Write(line)
		return err
	})
}

type moveArgs struct {
	ID   uint32        `json:"id" arg:"ID"`
	Pos  [3]float32    `json:"pos" arg:"X Y Z"`
	Over time.Duration `json:"duration_ms" arg:"[D]"`
	Rot  *[4]float64   `json:"rot"`
}

type setArgs struct {
	Key   string          `json:"key" alias:"name" arg:"KEY"`
	Value json.RawMessage `json:"value" arg:"VALUE..."`
}

type addArgs struct {
	On   bool        `json:"on" arg:"on|off"`
	Addr *netip.Addr `json:"addr" arg:"[IP]"`
}

type chatArgs struct {
	Text string `json:"text" arg:"TEXT..."`
}

func TestTextAndJSONFormsMeanTheSame(t *testing.T) {
	for text, asJSON := range map[string]string{
		`/move 1 2 -3.5 4 1.5s`:   `{"cmd":"move","id":1,"pos":[2,-3.5,4],"duration_ms":1500}`,
		`/move 1 2 3 4 1s`:        `{"cmd":"move","id":1.0,"pos":[2,3,4],"duration_ms":1E3}`,
		"  /MOVE\t1  2 3 4 ":      `{"cmd":"move","id":1,"pos":[2,3,4],"rot":null}`,
		`/set "hit points" [1,2]`: `{"cmd":"set","key":"hit points","value":[1,2]}`,
		`/set motto be  "kind"`:   `{"cmd":"set","key":"motto","value":"be  \"kind\""}`,
		"/set\u00a0a\u00a0b c \t": `{"cmd":"set","key":"a","value":"b c"}`,
		`/set "a\" b" 1`:          `{"cmd":"set","key":"a\" b","value":1}`,
		`/set target null`:        `{"cmd":"set","name":"target","value":null}`,
		`/zone add on 10.0.0.1`:   `{"cmd":"zone","action":"add","on":true,"addr":"10.0.0.1"}`,
		`/zone add off`:           `{"cmd":"zone add","on":false}`,
		`hello /all`:              `{"cmd":"chat","text":"hello /all"}`,
	} {
		want := play(text)
		got, answer, _ := strings.Cut(play(asJSON), "\n")
		if got+"\n" != want || !strings.HasPrefix(answer, `{"event":"ok"`) {
			t.Errorf("%s gives %s%s gives %s\n%s", text, want, asJSON, got, answer)
		}
	}
}

func TestBadLineGetsOneErrorThatNamesTheCause(t *testing.T) {
	for line, want := range map[string]string{
		`/move 1 2 3`:        "Z is missing; usage: /move ID X Y Z [D]",
		`/move 1 2 NaN 4`:    `bad Y \"NaN\": expected a number`,
		`/move 1 2 1e39 4`:   "out of range",
		`/move -1 2 3 4`:     "out of range",
		`/move 1.5 2 3 4`:    "whole number",
		`/move 1 2 3 4 5`:    "expected a duration",
		`/move 1 2 3 4 5s 6`: `unexpected \"6\"`,
		`/mvoe`:              "did you mean /move?",
		`/zone`:              "usage: /zone add on|off [IP]",
		`/`:                  "/help lists them",
		`/await chat hello`:  "neither KEY=VALUE nor a duration",

		`{"cmd":"move","ref":"a","id":1}`:               `"ref":"a","cmd":"move","message":"\"pos\" is missing"`,
		`{"cmd":"move","ref":7,"id":1,"pos":[1,2]}`:     `"ref":7,"cmd":"move","message":"bad \"pos\": expected a list of 3`,
		`{"cmd":"move","id":1,"pos":[1,2,3],"speed":1}`: `unknown argument \"speed\"`,
		`{"cmd":"fly","ref":1}`:                         `"ref":1,"cmd":"fly","message":"unknown command`,
		`/fly high`:                                     `"cmd":"fly","message":"unknown command`,
		`{"ref":0}`:                                     `"ref":0,"message":"a JSON command needs`,
		`{"cmd":`:                                       "bad JSON",
	} {
		got := play(line)
		if !strings.HasPrefix(got, `{"event":"command_error"`) || strings.Count(got, "\n") != 1 || !strings.Contains(got, want) {
			t.Errorf("%s gives %s", line, got)
		}
	}
}

func TestAwaitTakesEachEarlierEventOnce(t *testing.T) {
	long := strings.Repeat("long", 1000)
	for script, fails := range map[string]bool{
		"a\nb\n/await chat text=b\n/await chat text=a": false,
		"a\n/await chat\n/await chat":                  true,
		"a\n/await chat text=b":                        true,
		"a b\n/await chat text=\"a b\" 0s":             false,

		"7\n{\"cmd\":\"await\",\"event\":\"chat\",\"text\":\"7\"}":     false,
		"a\n{\"cmd\":\"await\",\"event\":\"var\",\"timeout_ms\":1000}": true,
		fmt.Sprintf("%s\n/await chat text=%[1]s", long):                false,
		fmt.Sprintf("%s\n/await chat text=%[1]s!", long):               true,
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := play(script); strings.Contains(got, " within ") != fails || strings.Contains(got, "command_error") != fails {
				t.Errorf("%.80q gives %.300s", script, got)
			}
		})
	}
}

func TestWaitsLastAsLongAsTheySay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		play("/wait 3s\n/await start 2s\n/await start")
		if took := time.Since(start); took < 15*time.Second || took > 15500*time.Millisecond {
			t.Errorf("took %v", took)
		}
	})
}

func TestHistoryForgetsTheOldestEvents(t *testing.T) {
	var h history
	for n := range 3 * historyDepth {
		h.record("n", fmt.Appendf(nil, `{"n":%d}`, n))
	}
	if kept := h.events["n"]; len(kept) != historyDepth || kept[0].number != 2*historyDepth+1 {
		t.Errorf("kept %d events", len(kept))
	}
}

func FuzzScript(f *testing.F) {
	f.Add("/move 1 2 3 4 1s\n/set \"a b\" {}\n/await var value.a.*>=1 key!=\"a b\" 1s\n/never spawn pos[0]<1 owner=bo 1s")
	f.Add(`{"cmd":"zone","action":"add","ref":[1],"on":"on"}`)
	f.Fuzz(func(t *testing.T, script string) {
		synctest.Test(t, func(t *testing.T) {
			for line := range strings.Lines(play(script)) {
				if !json.Valid([]byte(line)) {
					t.Fatalf("printed %q", line)
				}
			}
		})
	})
}

func TestCommandsInFlightAreLimited(t *testing.T) {
	var refused []string
	d := NewDispatcher(func(e events.Event) {
		if failed, ok := e.(events.CommandError); ok {
			refused = append(refused, string(failed.Ref))
		}
	})
	for ref := range maxInFlight + 1 {
		d.Submit(Request{Line: fmt.Sprintf(`{"cmd":"wait","duration_ms":1000,"ref":%d}`, ref)})
	}
	if want := []string{fmt.Sprint(maxInFlight)}; d.InFlight() != maxInFlight || !slices.Equal(refused, want) {
		t.Errorf("%d in flight, and refused %v", d.InFlight(), refused)
	}
}
