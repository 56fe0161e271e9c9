package cmd

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/player"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/embedded"
)

// readGameOptions parses the C library's options, and starts nothing. Sessions are tested from C, in bindings/interop.
func readGameOptions(text string) (*player.Options, error) {
	var table embedded.Table
	defer table.CloseAll()
	a := new(app)
	_, err := table.Open(func(game *embedded.Session, text string) (func() int, error) {
		a.out, _ = ui.New(game.Context(), game.EventWriter(), game.LogWriter())
		_, _, err := a.parseOptions(game, text)
		return func() int { return 0 }, err
	}, text)
	return a.player, err
}

func TestGameOptionsAreFlags(t *testing.T) {
	t.Setenv("P2PNET_GAME", "from the environment")
	o, err := readGameOptions("\ufeff" + `{"role":"Host","name":"Ada","max_players":4.0,"migrate":true,"for":"2s",
		"stun":["127.0.0.1:1","127.0.0.1:2"],"password":null,"voice":true,"speaker-rate":44100}`)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %q %d %v %v %v %v %d %d", o.Session.Name, o.Session.Game, o.Session.Limits.Players, o.Session.Migrate,
		o.Duration, o.Reach.STUN, o.Game.HasVoice, o.Game.Microphone.Rate(), o.Game.Speaker.Rate())
	if want := `Ada "" 4 true 2s [127.0.0.1:1 127.0.0.1:2] true 48000 44100`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

var badGameOptions = map[string]string{
	``:                              "bad JSON",
	`[]`:                            "bad JSON",
	`{"role":"host"} x`:             "bad JSON",
	`null`:                          `"role" must be`,
	`{"role":"relay"}`:              `"role" must be`,
	`{"role":"join"}`:               `needs the option "target"`,
	`{"role":"host","target":"x"}`:  `unknown option "target"`,
	`{"role":"host","prot":1}`:      "did you mean",
	`{"role":"host","port":70000}`:  `invalid value 70000 for "port"`,
	`{"role":"host","port":1.5}`:    `invalid value 1.5 for "port"`,
	`{"role":"host","name":{}}`:     "expected a string",
	`{"role":"host","stun":[null]}`: "expected a string",
	`{"role":"host","rate":0}`:      "rate",
	`{"role":"host","strict":true}`: "for the binary alone",

	`{"role":"host","speaker-rate":0}`:                `"speaker-rate"`,
	`{"role":"host","max-players":2,"max_players":3}`: "given twice",
}

func TestBadGameOptionsNameTheirCause(t *testing.T) {
	t.Parallel()
	for options, want := range badGameOptions {
		if _, err := readGameOptions(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", options, err, want)
		}
	}
}

func FuzzGameOptions(f *testing.F) {
	f.Add(`{"role":"play","game":"chess","sim":"wifi; at 1s loss=5%","receive-limit":"5MB","motion":1e1}`)
	for options := range badGameOptions {
		f.Add(options)
	}
	f.Fuzz(func(t *testing.T, options string) {
		o, err := readGameOptions(options)
		if err == nil && (o.Game == nil || o.Script != "") {
			t.Errorf("the accepted options would use the console: %+v", o)
		}
		if errors.Is(err, embedded.ErrBadJSON) && o != nil {
			t.Errorf("a command was made from bad JSON: %v", err)
		}
	})
}
