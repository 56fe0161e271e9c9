package stats

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/lag/lagtest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var home = netsim.Link{Delay: 10 * time.Millisecond}

// run runs the command while play does, and returns its stdout and stderr.
func run(t *testing.T, r *sessiontest.Rig, host *sessiontest.Peer, asJSON bool, o Options, play func()) (string, string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out, _ := ui.New(t.Context(), &stdout, &stderr)
	out.JSON, o.Interval = asJSON, max(o.Interval, time.Second)
	socket := r.Listen(home)
	via := network.Options{
		Out: out, Timeout: 10 * time.Second, ConnectTimeout: 10 * time.Second,
		ListenUDP: func(string) (net.PacketConn, error) { return socket, nil },
	}
	done := make(chan error, 1)
	go func() { done <- Run(ctx, &via, host.Conn.LocalAddr().String(), o) }()
	play()
	interrupt()
	var err error
	r.During(func() { err = <-done })
	r.Check(err)
	out.Flush()
	return stdout.String(), stderr.String()
}

func eventsOf[T any](t *testing.T, output, name string) (all []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, fmt.Sprintf(`{"event":%q`, name)) {
			all = append(all, *new(T))
			if err := json.Unmarshal([]byte(line), &all[len(all)-1]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return all
}

// blamed has the summary's incidents, if a live report named their cause too, and every live verdict on the wrong peer.
func blamed(t *testing.T, g *lagtest.Game) (found []lag.Incident) {
	t.Helper()
	output, _ := run(t, g.Rig, g.Host, true, Options{}, func() { g.Play(nil) })
	live := map[lag.Cause]bool{lag.Outage: true} // which is no cause of a stats event
	for _, e := range eventsOf[events.Stats](t, output, "stats") {
		for _, cause := range slices.Concat(e.Causes, e.HostCauses) {
			peer := e.Peer
			if slices.Contains(e.HostCauses, cause) {
				peer = g.Host.ID()
			}
			live[cause] = true
			if peer != g.Culprit {
				found = append(found, lag.Incident{Peer: peer, Cause: cause, Detail: "live"})
			}
		}
	}
	for _, e := range eventsOf[events.Incident](t, output, "incident") {
		if live[e.Cause] {
			found = append(found, lag.Incident{Start: time.Duration(e.Start) * time.Millisecond, Peer: e.Peer, Cause: e.Cause, Detail: e.Detail})
		}
	}
	return found
}

// With -seeds=100 this gives the figures of docs/performance.md.
func TestNamesThePlayerAndTheCause(t *testing.T) { lagtest.Run(t, blamed) }

func TestBlamesNobodyInAHealthyGame(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := lagtest.New(r, "", 1)
		r.Check(g.Check(blamed(t, g)))
	})
}

func join(r *sessiontest.Rig, host *sessiontest.Peer, name string, link netsim.Link) *sessiontest.Peer {
	p, err := r.Join(host, link, p2pnet.Config{Name: name})
	r.Check(err)
	return p
}

// lastStats returns each player's last stats event.
func lastStats(t *testing.T, output string) map[string]events.Stats {
	t.Helper()
	last := map[string]events.Stats{}
	for _, e := range eventsOf[events.Stats](t, output, "stats") {
		last[e.Name] = e
	}
	return last
}

func TestGrowingQueueIsNotDistance(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := r.Host(p2pnet.Config{})
		bo := join(r, host, "Bo", netsim.Link{Delay: time.Millisecond / 2})
		join(r, host, "Cy", netsim.Link{Delay: 210 * time.Millisecond})
		output, _ := run(t, r, host, true, Options{}, func() {
			for step := range 21 {
				bo.Conn.SetLink(netsim.Link{Delay: time.Duration(step+1) * 10 * time.Millisecond})
				r.For(time.Second / 4)
			}
			r.For(15 * time.Second)
		})
		last := lastStats(t, output)
		if e := last["Bo"]; !slices.Equal(e.Causes, []lag.Cause{lag.Queueing}) || e.MinRTT > 5 || e.MaxRTT < 400 || time.Since(e.Time) > 3*time.Second {
			t.Errorf("behind a queue: %+v", e)
		}
		if e := last["Cy"]; !slices.Equal(e.Causes, []lag.Cause{lag.Distance}) {
			t.Errorf("far away: %+v", e)
		}
	})
}

func TestMessagesThatNeverLeftAPlayerAreCounted(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		const sent = 200
		host, burst, arrived := r.Host(p2pnet.Config{}), p2pnet.NewEvent[[]byte]("burst", p2pnet.Unreliable), 0
		r.Check(burst.On(host.Session, func(p2pnet.PeerID, []byte) { arrived++ }))
		bo := join(r, host, "Bo", netsim.Link{Delay: 10 * time.Millisecond, Rate: 256e3, Queue: 10 * time.Second})
		output, _ := run(t, r, host, true, Options{}, func() {
			r.For(2 * time.Second)
			for range sent {
				r.Check(burst.RaiseToHost(bo.Session, sessiontest.Noise(1, 1000)))
				r.Step()
			}
			r.For(2 * time.Second)
		})
		e := lastStats(t, output)["Bo"]
		// The library's own readings of the clock are dropped too.
		if extra := int(e.Dropped) - (sent - arrived); arrived > sent*3/4 || extra < 0 || extra > 3 || !slices.Contains(e.Causes, lag.Saturated) {
			t.Errorf("%d of %d arrived: %+v", arrived, sent, e)
		}
	})
}

func TestFrozenGameIsNamedWhileItHostsToo(t *testing.T) {
	for _, hosts := range []bool{false, true} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host, tick := r.Host(p2pnet.Config{}), p2pnet.NewEvent[int]("tick", p2pnet.Unreliable)
			frozen, cy := join(r, host, "Bo", home), join(r, host, "Cy", home)
			want := `(?m)^Bo lags: its game freezes`
			if hosts {
				frozen, want = host, `(?m)^The host lags: its game freezes`
			}
			r.Check(tick.On(frozen.Session, func(p2pnet.PeerID, int) {}))
			cy.Loop = func() {
				r.Check(tick.RaiseToOthers(cy.Session, 1))
				cy.Update()
			}
			text, _ := run(t, r, host, false, Options{}, func() {
				for half := range 7 {
					frozen.Stalled = half%2 == 1
					r.For(1500 * time.Millisecond)
				}
			})
			if !regexp.MustCompile(want).MatchString(text) || strings.Contains(text, "Cy lags") || !regexp.MustCompile(`(?s)Summary of.*for \d+ s: its game freezes`).MatchString(text) {
				t.Errorf("got:\n%s", text)
			}
		})
	}
}

func TestCountGivesThatManyReportsAndASummary(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := r.Host(p2pnet.Config{})
		join(r, host, "Bo", home)
		output, _ := run(t, r, host, true, Options{Count: 3, Interval: 5 * time.Second}, func() { r.For(time.Minute) })
		reports, summaries := eventsOf[events.Stats](t, output, "stats"), eventsOf[summaryEvent](t, output, "summary")
		if len(reports) != 3 || reports[2].Time.Sub(reports[0].Time).Round(time.Second) != 10*time.Second || len(summaries) != 1 || summaries[0].Players[0].Name != "Bo" {
			t.Errorf("got:\n%s", output)
		}
	})
}
