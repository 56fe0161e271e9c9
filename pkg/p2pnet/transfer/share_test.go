package transfer_test

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
)

var (
	links = flag.String("links", "", "for TestLinks: netsim specs with a rate, separated by spaces")
	runs  = flag.Int("runs", 5, "for TestLinks: how many seeds to try on each link")
)

// A route is the way that a transfer takes. Each client is behind the link that is measured.
type route string

const (
	down   route = "host to client"
	up     route = "client to host"
	across route = "client to client"
)

// A result is what chat beside a transfer of 5 MB has shown, in one run or several.
type result struct {
	shares []float64       // the content's part of the link's rate, from Send to the sender's Done
	delays []time.Duration // from raising a line to its handler
}

// beside has the sender chat in every frame of the transfer.
func (r *result) beside(g *game, from, to *player, bitRate float64) {
	const size = 5_000_000
	chat, start, unheard := p2pnet.NewEvent[time.Duration]("chat"), time.Now(), 0
	g.Check(chat.On(to.Session, func(_ p2pnet.PeerID, at time.Duration) {
		r.delays = append(r.delays, time.Since(start)-at)
		unheard--
	}))
	to.answer = func(o *transfer.Offer) { o.Accept(io.Discard) }
	t := g.send(from, to, content(size))
	g.Await(10*time.Minute, func() bool {
		g.Check(chat.RaiseToPeer(from.Session, to.ID(), time.Since(start)))
		unheard++
		return t.Done()
	})
	g.ends(t, nil)
	r.shares = append(r.shares, 8*size/time.Since(start).Seconds()/bitRate)
	g.Until("the chat arrives", func() bool { return unheard == 0 })
}

func (r *result) percentile(p int) time.Duration { return r.delays[(len(r.delays)-1)*p/100] }

func (r *result) String() string {
	return fmt.Sprintf("share %.1f%%, at worst %.1f%%; chat p50 %d ms, p99 %d ms, at worst %d ms", 100*r.shares[len(r.shares)/2], 100*r.shares[0],
		r.percentile(50).Milliseconds(), r.percentile(99).Milliseconds(), r.percentile(100).Milliseconds())
}

func measure(t *testing.T, way route, spec string, runs int) *result {
	t.Helper()
	r := new(result)
	for run := range runs {
		play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
			g.seeds = 2 * run
			from, to := g.host, g.join(spec)
			switch way {
			case up:
				from, to = to, from
			case across:
				from = g.join(spec)
			case down:
			}
			r.beside(g, from, to, float64(g.link(spec).Rate))
		})
	}
	slices.Sort(r.shares)
	slices.Sort(r.delays)
	return r
}

func TestChatPassesATransferThatFillsTheLink(t *testing.T) {
	for _, spec := range []string{"rate=10mbit,delay=50ms", "rate=10mbit,delay=25ms,loss=2%"} {
		if r := measure(t, down, spec, 1); r.shares[0] < 0.8 || r.percentile(99) > 90*time.Millisecond {
			t.Errorf("%s: %v", spec, r)
		}
	}
}

// TestLinks is the benchmark of docs/performance.md. It is a test because only those can run in virtual time.
func TestLinks(t *testing.T) {
	if *links == "" {
		t.Skip("needs -links")
	}
	for spec := range strings.FieldsSeq(*links) {
		for _, way := range []route{down, up, across} {
			t.Logf("%-36s %-16s %v", spec, way, measure(t, way, spec, *runs))
		}
	}
}
