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

var links = flag.String("links", "", "for TestLinks: netsim specs, separated by spaces")

// beside sends 5 MB while the sender chats in every frame. It returns the content's share of the link's rate, from
// Send to the sender's Done, and the 99th percentile of the time from raising a line to its handler.
func beside(g *game, from, to *player, bitRate float64) (share float64, p99 time.Duration) {
	const size = 5_000_000
	chat, start := p2pnet.NewEvent[time.Duration]("chat"), time.Now()
	var delays []time.Duration
	g.Check(chat.On(to.Session, func(_ p2pnet.PeerID, at time.Duration) { delays = append(delays, time.Since(start)-at) }))
	to.answer = func(o *transfer.Offer) { o.Accept(io.Discard) }
	t, lines := g.send(from, to, content(size)), 0
	g.Await(10*time.Minute, func() bool {
		g.Check(chat.RaiseToPeer(from.Session, to.ID(), time.Since(start)))
		lines++
		return t.Done()
	})
	g.ends(t, nil)
	share = 8 * size / time.Since(start).Seconds() / bitRate
	g.Until("the chat arrives", func() bool { return len(delays) == lines })
	slices.Sort(delays)
	return share, delays[len(delays)*99/100]
}

func measure(t *testing.T, route, spec string) (share float64, p99 time.Duration) {
	t.Helper()
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		from, to := g.host, g.join(spec)
		switch route {
		case "up":
			from, to = to, from
		case "across":
			from = g.join(spec)
		}
		share, p99 = beside(g, from, to, float64(g.link(spec).Rate))
	})
	return share, p99
}

// TestLinks prints the figures for the links that -links names.
func TestLinks(t *testing.T) {
	if *links == "" {
		t.Skip("needs -links")
	}
	for spec := range strings.FieldsSeq(*links) {
		line := fmt.Sprintf("%-45s", spec)
		for _, route := range []string{"down", "up", "across"} {
			share, p99 := measure(t, route, spec)
			line += fmt.Sprintf("  %s %.1f%% %3d ms", route, 100*share, p99.Milliseconds())
		}
		t.Log(line)
	}
}
