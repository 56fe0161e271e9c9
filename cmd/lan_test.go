package cmd

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

var playRounds = flag.Int("play-rounds", 0, "repeat the election of eight processes `N` times, and hold each to 6 s")

// start runs a command line on a machine. Discovery is never tested outside a lab.
func (h homes) start(machine, commandLine string) *scripttest.Process {
	h.t.Helper()
	return h.run(machine, "p2pnet", strings.Fields(commandLine)...)
}

func sinceLastMerge(p *scripttest.Process) string {
	output := p.Stdout.String()
	return output[max(0, strings.LastIndex(output, `{"event":"merging"`)):]
}

// company lists the others in the session that p is in now.
func company(p *scripttest.Process) []string {
	output := sinceLastMerge(p)
	var names []string
	for events := new(scripttest.EventList); ; {
		joined := events.Take(output, "peer_joined", nil)
		if joined == nil {
			return names
		}
		if events.Take(output, "peer_left", []string{"peer=" + joined.Get("peer")}) == nil {
			names = append(names, joined.Get("name"))
		}
	}
}

func awaitOneLobby(players ...*scripttest.Process) {
	players[0].T.Helper()
	players[0].Until("one lobby", func() bool {
		return !slices.ContainsFunc(players, func(p *scripttest.Process) bool { return len(company(p)) != len(players)-1 })
	})
}

func TestEightPlayersEndInOneLobby(t *testing.T) {
	t.Parallel()
	lab := newHomes(t, natlab.Cone, natlab.Cone).Lab
	for round := range max(*playRounds, 1) {
		t.Run(fmt.Sprint("round", round+1), func(t *testing.T) {
			h, began := homes{lab, t}, time.Now()
			var players []*scripttest.Process
			for i := range 8 {
				players = append(players, h.start([]string{"a1", "a2"}[i%2], fmt.Sprintf("play --json --game chess --name p%d --countdown 0 --min-players %d", i, 2+i%2)))
			}
			stranger := h.start("a1", "play --json --game go --name stranger")
			awaitOneLobby(players...)
			took := time.Since(began)
			t.Logf("one lobby after %v", took.Round(time.Millisecond))
			if *playRounds > 0 && took > 6*time.Second {
				t.Errorf("took %v", took)
			}
			for _, p := range players {
				p.Say("/ready")
			}
			at := players[0].Await("start").Get("at_ms")
			for _, p := range players[1:] {
				p.Await("start", "at_ms="+at)
				if slices.Contains(company(p), "stranger") {
					t.Errorf("another game's player got in\n%v", p)
				}
			}
			stranger.AwaitText("isolating clients")
			if stranger.Stdout.String() != "" {
				t.Errorf("the other game's player found something\n%v", stranger)
			}
		})
	}
}

func TestBrowseAndPlayFindAHost(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	h.start("a1", "host --json --name hidden --port 0").Await("listening")
	h.start("a1", "host --json --lan --name Cy --game go --port 0").Await("listening")
	ada := h.start("a1", "host --json --lan --name Ada --game chess --password sesame")
	code := ada.Await("listening").Get("code")

	all, chess := h.start("a2", "browse --json --for 0"), h.start("a1", "browse --json --for 0 --game chess")
	all.Await("session", "name=Cy", "game=go")
	all.Await("session", "name=Ada", "code="+code, "address=192.168.1.11:7777", "players=1", "open=true")
	chess.Await("session", "code="+code)
	ada.Until("a list with its code", func() bool { // a busy machine can sit out any one of them
		list := h.start("a2", "browse --for 1s")
		list.MustExit(exitDone)
		return strings.Contains(list.Stdout.String(), code)
	})
	h.start("b1", "browse --for 1s").AwaitText("isolating clients")
	lonely := h.start("b1", "play")
	lonely.AwaitText("still looking")
	lonely.AwaitText("only with --lan")

	h.start("a2", "play --game chess --min-players 9").AwaitText("--password must be the same as the host's")
	h.start("a2", "play --json --game chess --password sesame").Await("connected", "host=1")
	all.Await("session", "name=Ada", "players=2")
	ada.Say("/close")
	all.Await("session", "name=Ada", "open=false")
	ada.Say("/quit")
	all.Await("session_gone", "name=Ada")
	if seen := chess.Stdout.String() + all.Stdout.String(); strings.Contains(seen, "hidden") || strings.Contains(chess.Stdout.String(), "Cy") {
		t.Errorf("browse saw too much:\n%s", seen)
	}
}

func TestPlayAsksForReadyOnlyBeforeTheStart(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	ada := h.start("a1", "host --json --lan --countdown 0")
	ada.Await("listening")
	early := h.start("a2", "play --min-players 9")
	early.AwaitText("typed /ready")
	ada.Say("/ready")
	early.Say("/ready")
	ada.Await("start")

	late := h.start("a2", "play --min-players 9")
	late.AwaitText("The game has started")
	late.Say("/unknown")
	late.AwaitText("unknown command")
	if strings.Contains(late.Stderr.String(), "typed /ready") {
		t.Errorf("a latecomer was told to get ready\n%v", late)
	}
}

func TestLobbiesMergeWhenTheirNetworksMeet(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	h.run("ra", "ip", "link", "set", "to-a2", "nomaster").MustExit(0)
	const play = "play --json --countdown 0 --min-players 2 "
	winner := h.start("a1", play+"--name Ada --priority 2")
	players := []*scripttest.Process{winner, h.start("a1", play+"--name Bo"), h.start("a2", play+"--name Cy --priority 1"), h.start("a2", play+"--name Di")}
	for _, p := range players {
		p.Await("peer_joined")
	}
	players[3].Say("/ready")
	players[3].Await("ready")
	players[3].Say("/await start 1h")
	players[3].Say("we are off")

	h.run("ra", "ip", "link", "set", "to-a2", "master", "lan").MustExit(0)
	awaitOneLobby(players...)
	for _, p := range players[:3] {
		p.Say("/ready")
	}
	winner.Await("chat", "text=we are off")
	players[3].Await("chat")
	if before, _, _ := strings.Cut(players[3].Stdout.String(), "we are off"); !strings.Contains(before, `"start"`) {
		t.Errorf("a script skipped its /await in the merge\n%v", players[3])
	}

	// The heir takes over, and newcomers find it.
	winner.Say("/quit")
	players[1].Await("host_changed")
	awaitOneLobby(append(players[1:], h.start("a2", play+"--name Ed"))...)
}
