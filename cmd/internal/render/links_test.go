package render

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// crowdView shows 25 players in 80 columns and 23 rows, after the round trips of the last few have grown for ten seconds.
func crowdView(t *testing.T, lagging int) []string {
	t.Helper()
	const players, columns, rows = 25, 80, 23
	var links Links
	var view ui.Text
	for second := range 10 {
		r := events.StatsReport{Sample: lag.Sample{Time: time.Duration(second) * time.Second, Self: 1, Host: 1}}
		for i := range players {
			s := p2pnet.Stats{Peer: p2pnet.PeerID(i + 2), Name: fmt.Sprintf("p%d, a long name", i), Via: "websocket", RTT: 20 * time.Millisecond, MinRTT: 20 * time.Millisecond}
			if i >= players-lagging {
				s.RTT += time.Duration(second) * 50 * time.Millisecond
				r.Verdict = append(r.Verdict, lag.Finding{Peer: s.Peer, Cause: lag.Queueing, Detail: "450 ms on top of 20 ms", Level: float64(i)})
			}
			r.Links = append(r.Links, s)
		}
		view = links.View(r, columns, rows)
	}
	lines := strings.Split(view.Plain(), "\n")
	for _, line := range lines {
		if ui.Escape(line).Width() > columns || len(lines) > rows {
			t.Fatalf("it does not fit:\n%s", view.Plain())
		}
	}
	return lines
}

func TestWorstOfACrowdComesFirstWithItsHistoryAndVerdict(t *testing.T) {
	lines := crowdView(t, 1)
	first, last := lines[1], strings.Join(lines[len(lines)-2:], "\n")
	if !strings.HasPrefix(first, "26 p24") || !strings.Contains(first, "▆▇█") || !strings.Contains(first, "20/470") ||
		!strings.Contains(last, "… and 5 more, with no trouble") || !strings.Contains(last, "lags: a queue on the way") {
		t.Errorf("got:\n%s", strings.Join(lines, "\n"))
	}
}

func TestVerdictsThatDoNotFitAreCounted(t *testing.T) {
	text := strings.Join(crowdView(t, 25), "\n")
	shown := strings.Count(text, " lags: ")
	if shown == 0 || !strings.Contains(text, fmt.Sprintf("… and %d more who lag", 25-shown)) {
		t.Errorf("got:\n%s", text)
	}
}
