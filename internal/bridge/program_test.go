package bridge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var badLink = netsim.Link{Delay: 30 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05}

// A program drives a bridge on a test's rig, and reads its events as lines of JSON.
type program struct {
	*Bridge
	peer  *sessiontest.Peer
	t     *testing.T
	rig   *sessiontest.Rig
	lines []string           // those that no expect has taken
	react func(events.Event) // if set, sees each event after the update that emitted it
}

func newProgram(t *testing.T, r *sessiontest.Rig, peer *sessiontest.Peer, config Config) *program {
	p := &program{peer: peer, t: t, rig: r}
	var fresh []events.Event
	p.Bridge = New(func(e events.Event) {
		if name := events.Name(e); name != "" {
			p.lines, fresh = append(p.lines, string(checked[[]byte](t)(events.Encode(name, e)))), append(fresh, e)
		}
	})
	r.Check(p.Attach(peer.Session, config))
	peer.Loop = func() {
		p.Update()
		for ; len(fresh) > 0; fresh = fresh[1:] {
			if p.react != nil {
				p.react(fresh[0])
			}
		}
	}
	return p
}

func hostProgram(t *testing.T, r *sessiontest.Rig, session p2pnet.Config, config Config) *program {
	config.Prepare(&session)
	return newProgram(t, r, r.Host(session), config)
}

func joinProgram(t *testing.T, r *sessiontest.Rig, host *sessiontest.Peer, name string, config Config) *program {
	p := newProgram(t, r, checked[*sessiontest.Peer](t)(r.Join(host, badLink, p2pnet.Config{Name: name})), config)
	if !config.Setup {
		p.expect("synced")
	}
	return p
}

// send submits a command, given without its braces.
func (p *program) send(format string, args ...any) {
	p.Submit(command.Request{Line: "{" + fmt.Sprintf(format, args...) + "}"})
}

// do runs commands that must succeed, one after another.
func (p *program) do(commands ...string) {
	p.t.Helper()
	for _, members := range commands {
		p.send(`"ref":"do",%s`, members)
		p.expect("ok", `"ref":"do"`)
	}
}

// fail runs a command that must fail, with all of parts in its answer.
func (p *program) fail(members string, parts ...string) {
	p.t.Helper()
	p.send(`"ref":"fail",%s`, members)
	p.expect("command_error", append(parts, `"ref":"fail"`)...)
}

// take removes the first event of that name whose line has all of parts.
func (p *program) take(name string, parts ...string) bool {
	for i, line := range p.lines {
		matches := strings.HasPrefix(line, `{"event":"`+name+`"`)
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			p.lines = append(p.lines[:i], p.lines[i+1:]...)
			return true
		}
	}
	return false
}

func (p *program) expect(name string, parts ...string) {
	p.t.Helper()
	var found bool
	if !p.rig.Await(time.Minute, func() bool { found = found || p.take(name, parts...); return found }) {
		p.t.Fatalf("no %s with %v among\n%s", name, parts, strings.Join(p.lines[max(0, len(p.lines)-30):], ""))
	}
}

func (p *program) never(name string, parts ...string) {
	p.t.Helper()
	p.rig.For(time.Second)
	if p.take(name, parts...) {
		p.t.Fatalf("got a %s with %v", name, parts)
	}
}
