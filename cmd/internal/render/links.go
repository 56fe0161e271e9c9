package render

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Links shows links' statistics again and again, with rates since the last time.
type Links struct {
	at   time.Time
	last map[p2pnet.PeerID]p2pnet.Stats
}

// Table fits 80 columns, and is empty without links.
func (l *Links) Table(links []p2pnet.Stats) ui.Text {
	elapsed, previous := time.Since(l.at), l.last
	l.at, l.last = time.Now(), map[p2pnet.PeerID]p2pnet.Stats{}
	table := ui.NewTable("PEER", "VIA", ">RTT", ">JITTER", ">LOSS IN/OUT", ">RESENDS", ">KiB/s IN/OUT")
	var notes ui.Text
	for _, s := range links {
		l.last[s.Peer] = s
		rates, stalled := "-", 0.0
		if before, ok := previous[s.Peer]; ok && s.BytesIn >= before.BytesIn && s.BytesOut >= before.BytesOut {
			perByte := 1 / elapsed.Seconds() / 1024
			rates = fmt.Sprintf("%.1f/%.1f", float64(s.BytesIn-before.BytesIn)*perByte, float64(s.BytesOut-before.BytesOut)*perByte)
			stalled = (s.Stall - before.Stall).Seconds() / elapsed.Seconds()
		}
		table.Row(ui.Sprintf("%d %s", s.Peer, ui.Accent(ui.Escape(s.Name).Cut(11))), s.Via, ui.Latency(s.RTT), ui.Latency(s.Jitter),
			fmt.Sprintf("%.0f%%/%.0f%%", 100*s.LossIn, 100*s.LossOut), s.Resends, rates)
		if causes := lagCauses(s, stalled); causes != nil {
			notes += ui.Sprintf("\n%s %s: %s", peerName(s.Peer, s.Name), ui.Warn("lags"), ui.Join(causes, ", "))
		}
	}
	if len(links) == 0 {
		return ""
	}
	return table.Text() + notes
}

// lagCauses names what a player would feel. Stalled is the share of recent time spent behind a gap.
func lagCauses(s p2pnet.Stats, stalled float64) []ui.Text {
	if s.Away {
		return []ui.Text{"nothing is heard from it"}
	}
	var causes []ui.Text
	if s.RTT >= 150*time.Millisecond {
		causes = append(causes, "a long round trip")
	}
	if s.Jitter >= 20*time.Millisecond {
		causes = append(causes, "uneven delay")
	}
	if loss := max(s.LossIn, s.LossOut); loss >= 0.03 {
		causes = append(causes, ui.Sprintf("%.0f%% packet loss", 100*loss))
	}
	if s.QueuedBytes >= 64<<10 {
		causes = append(causes, ui.Size(s.QueuedBytes)+" waiting to be sent")
	}
	if stalled >= 0.05 {
		causes = append(causes, ui.Sprintf("held up by resends %.0f%% of the time", 100*min(stalled, 1)))
	}
	return causes
}

// printStats shows the motion scheduler's counters only once there are objects.
func (p *Printer) printStats(e events.StatsReport) {
	if table := p.links.Table(e.Links); table != "" {
		p.Out.PrintSample("links", table)
	} else if e.Asked {
		p.Out.Print(ui.Dim("Nobody else is here."))
	}
	table := ui.NewTable("MOTION TO", ">VISIBLE", ">SENT", ">REPLACED", ">WAITING", ">REFUSED", ">BUDGET")
	used := false
	for _, s := range e.Motion {
		recipient := PeerCell(p.Session, s.Peer)
		if _, player := p.Session.Peer(s.Peer); !player {
			recipient += ui.Dim(" (a tool)")
		}
		table.Row(recipient, s.Visible, s.Sent, s.Replaced, s.Waiting, s.Refused, ui.Size(s.Budget)+"/s")
		used = used || s.Visible > 0 || s.Sent > 0
	}
	if used {
		p.Out.PrintSample("scheduler", "\n"+table.Text())
	}
}
