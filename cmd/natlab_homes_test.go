package cmd

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

const (
	labServer       = "203.0.113.1"
	labSecondServer = "203.0.113.2"
	labRouterA      = "203.0.113.10"
)

// A homes is a NAT lab in which real processes run.
type homes struct {
	*natlab.Lab
	t *testing.T
}

func newHomes(t *testing.T, a, b natlab.NAT) homes {
	t.Helper()
	return homes{natlab.Up(t, a, b), t}
}

func (h homes) run(machine, program string, args ...string) *scripttest.Process {
	h.t.Helper()
	cmd := h.Command(machine, program, args...)
	if len(args) > 0 && args[0] == "play" { // it may try a lobby that has just closed, and must give that up
		cmd.Env = append(cmd.Environ(), "P2PNET_CONNECT_TIMEOUT=")
	}
	p := scripttest.Launch(h.t, cmd)
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Log(p)
		}
	})
	return p
}

func (h homes) p2pnet(machine string, args ...string) *scripttest.Process {
	h.t.Helper()
	return h.run(machine, "p2pnet", append(args, "--json")...)
}

func (h homes) relay() *scripttest.Process {
	h.t.Helper()
	relay := h.p2pnet("net", "relay", "--token", "lab")
	relay.Await("listening")
	return relay
}

func (h homes) host(machine string, flags ...string) (host *scripttest.Process, code string) {
	h.t.Helper()
	host = h.p2pnet(machine, append([]string{"host"}, flags...)...)
	code = host.Await("listening").Get("code")
	return host, code
}

func (h homes) relayedHost(machine string, flags ...string) (host *scripttest.Process, code string) {
	h.t.Helper()
	return h.host(machine, append(flags, "--relay", labServer, "--relay-token", "lab")...)
}

func (h homes) join(machine, code string, flags ...string) *scripttest.Process {
	h.t.Helper()
	guest := h.p2pnet(machine, append([]string{"join", code}, flags...)...)
	guest.Await("synced")
	return guest
}

func mustBeVia(p *scripttest.Process, via string) {
	p.T.Helper()
	p.Say("/stats")
	if got := p.Await("stats").Get("via"); got != via {
		p.T.Fatalf("connected via %s, want %s", got, via)
	}
}

func everyoneHears(topic string, players ...*scripttest.Process) {
	players[0].T.Helper()
	for i, speaker := range players {
		speaker.Say("%s %d", topic, i)
	}
	for _, listener := range players {
		for i := range players {
			listener.Await("chat", fmt.Sprint("text=", topic, " ", i))
		}
	}
}

var holdToTargets = flag.Bool("timed", false, "fail a NAT test that misses its target time, which needs a quiet machine")

// logTime fails only far past the target, since the machine may be busy, unless -timed is set.
func logTime(t *testing.T, what string, since time.Time, target time.Duration) {
	t.Helper()
	took := time.Since(since)
	t.Logf("%s after %v (target %v)", what, took.Round(time.Millisecond), target)
	if took > target+10*time.Second || *holdToTargets && took > target {
		t.Fail()
	}
}
