package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
)

// outcome runs one line, calls meanwhile once it has started, and returns its error.
func outcome(d *Dispatcher, line string, meanwhile func()) (message string) {
	d.Submit(Request{Line: line, Done: func(err error) {
		if err != nil {
			message = err.Error()
		}
	}})
	meanwhile()
	for d.Poll(); d.InFlight() > 0; d.Poll() {
		time.Sleep(100 * time.Millisecond)
	}
	return message
}

func hit(value string) events.RPC {
	return events.RPC{Name: "hit", From: 2, Payload: events.Payload{Value: json.RawMessage(value)}}
}

func TestConditions(t *testing.T) {
	const none = " within "
	for line, want := range map[string]string{
		`/await rpc value.Damage=25 name=hit`:     "",
		`/await rpc value.Damage==25.0`:           "",
		`/await rpc value.Damage=26`:              none,
		`/await rpc value.Damage>=25 from<=2`:     "",
		`/await rpc value.Damage>25`:              none,
		`/await rpc value.Damage!=25`:             none,
		`/await rpc value.Missing!=25`:            none,
		`/await rpc value."a.b c"="x<y"`:          "",
		`/await rpc value.*<0`:                    none,
		`/await rpc from=Bo`:                      "",
		`/await rpc from!=Bo`:                     none,
		`/await rpc from=Cy`:                      none,
		`/await stats rtt_ms<100 causes.*=jitter`: "",
		`/await stats rtt_ms<40`:                  none,
		`/await STATS name= away=false`:           "",
		`/await spawn pos=[2.0,3,4] pos[1]=3`:     "",
		`/await spawn pos.2>3.5 vars.bag.1=key`:   "",
		`/await spawn local_pos.0=0`:              none,
		`/await world objects.*.kind=crate`:       "",
		`/await world objects.1.kind=crate`:       none,
		`/await chat text==)`:                     "",

		`{"cmd":"await","event":"rpc","value.Damage":25,"where":["from<3"]}`: "",
		`{"cmd":"await","event":"rpc","where":["from>3"]}`:                   none,
		`{"cmd":"await","event":"rpc","where":"from>3"}`:                     `bad "where"`,
		`{"cmd":"await","event":"rpc","nam":"hit"}`:                          `has no field "nam"`,
		`{"cmd":"await","event":"hit"}`:                                      `unknown event "hit"`,
		`{"cmd":"never","event":"chat"}`:                                     `"duration_ms" is missing`,

		`/await chta`:                  "did you mean chat?",
		`/await chat txt=a`:            `the event chat has no field "txt"; it has from, text`,
		`/await despawn Kind=crate`:    "it has id",
		`/await chat text.a=1`:         "is a single value",
		`/await chat text<1`:           "text is not a number",
		`/await chat .=1`:              "starts with the name of a field",
		`/await stats rtt_ms<100ms`:    "needs a plain number",
		`/await stats away=yes`:        "true or false",
		`/await spawn pos.3=1`:         "only the items 0 to 2",
		`/await world objects.kind=a`:  "is a list",
		`/await world objects.0.kin=a`: `objects.0 in the event world has no field "kin"`,
		`/never chat`:                  "D is missing",
		`/never chat txt=a 1s`:         "has no field",
	} {
		synctest.Test(t, func(t *testing.T) {
			d := NewDispatcher(func(events.Event) {})
			d.PeerIs = func(id uint32, name string) bool { return id == 2 && name == "Bo" }
			crate := events.Object{Kind: "crate", Pos: events.Position{2, 3, 4}, Vars: map[string]json.RawMessage{"bag": []byte(`["map","key"]`)}}
			for _, e := range []events.Event{
				hit(`{"Damage":25,"a.b c":"x<y"}`), events.Stats{RTT: 40, Causes: []lag.Cause{"distance", "jitter"}},
				events.Spawn(crate), events.World{Objects: []events.Object{crate, {Kind: strings.Repeat("large", 200)}}}, events.Chat{Text: "=)"},
			} {
				d.Emit(e)
			}
			if got := outcome(d, line, func() {}); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s gives %q, want %q", line, got, want)
			}
		})
	}
}

func TestNeverFailsOnlyForWhatComesInItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDispatcher(func(events.Event) {})
		const line = "/never rpc value>9 2s"
		d.Emit(hit("10"))
		start := time.Now()
		if got := outcome(d, line, func() { d.Emit(hit("9")) }); got != "" || time.Since(start) != 2*time.Second {
			t.Errorf("got %q after %v", got, time.Since(start))
		}
		if got := outcome(d, line, func() { time.Sleep(3 * time.Second); d.Emit(hit("10")) }); got != "" {
			t.Errorf("a late event gives %q", got)
		}
		got := outcome(d, line, func() {
			d.Emit(hit("11"))
			for range historyDepth + 1 {
				d.Emit(hit("0"))
			}
		})
		if !strings.Contains(got, "no rpc event with value>9 for 2s") || !strings.Contains(got, `"value":11`) {
			t.Errorf("an event at the start of a burst gives %q", got)
		}
	})
}

func TestOldLargeEventsKeepOnlyTheirTopFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDispatcher(func(events.Event) {})
		value := func(n int) string { return fmt.Sprintf(`{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", largeBudget/8)) }
		for n := range 9 {
			d.Emit(hit(value(n)))
		}
		held := 0
		for _, e := range d.history.events["rpc"] {
			held += len(e.line)
		}
		if held > largeBudget {
			t.Errorf("%d bytes are held", held)
		}
		for _, line := range []string{"/await rpc name=hit value=" + value(0), "/await rpc value.n=2"} {
			if got := outcome(d, line, func() {}); got != "" {
				t.Error(got)
			}
		}
	})
}
