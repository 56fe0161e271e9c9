package ping

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/guptarohit/asciigraph"

	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type pingSummary struct {
	Sent           int     `json:"sent"`
	Received       int     `json:"received"`
	Loss           float64 `json:"loss_pct"`
	PacketLoss     float64 `json:"packet_loss_pct"`
	Min            float64 `json:"min_ms"`
	Avg            float64 `json:"avg_ms"`
	P50            float64 `json:"p50_ms"`
	P99            float64 `json:"p99_ms"`
	Max            float64 `json:"max_ms"`
	Jitter         float64 `json:"jitter_ms"`
	Resends        uint64  `json:"resends"`
	Repeats        uint64  `json:"repeats"`
	ResendInterval float64 `json:"resend_interval_ms"`
}

func (p *pinger) summarize() pingSummary {
	mine, host := p2pnet.Stats{}, p.host
	if links := p.session.Stats(); len(links) > 0 {
		mine = links[0]
	}
	var rtts []time.Duration
	for _, r := range p.replies.Sorted(func(a, b reply) int { return cmp.Compare(a.seq, b.seq) }) {
		rtts = append(rtts, r.rtt)
	}
	s := summarizeRTTs(rtts)
	s.Received, s.Sent = p.replies.Total(), p.replies.Total()+p.lost
	s.Loss = events.Percent(float64(p.lost) / float64(max(s.Sent, 1)))
	s.PacketLoss = events.Percent(float64(mine.PacketsLost+host.PacketsLost) / float64(max(mine.PacketsOut+host.PacketsOut, 1)))
	s.Resends, s.Repeats = mine.Resends+host.Resends, mine.Repeats+host.Repeats
	s.ResendInterval = events.Millis(mine.ResendInterval)
	columns, _ := p.out.Size()
	p.out.Event("summary", s, s.text()+plotRTTs(rtts, columns))
	return s
}

func summarizeRTTs(rtts []time.Duration) pingSummary {
	if len(rtts) == 0 {
		return pingSummary{}
	}
	var total, swings time.Duration
	for i, rtt := range rtts {
		total += rtt
		swings += (rtt - rtts[max(i-1, 0)]).Abs()
	}
	sorted := slices.Sorted(slices.Values(rtts))
	percentile := func(p int) float64 { return events.Millis(threshold.Percentile(sorted, p)) }
	return pingSummary{
		Min: events.Millis(sorted[0]), P50: percentile(50), P99: percentile(99), Max: percentile(100),
		Avg:    events.Millis(total / time.Duration(len(rtts))),
		Jitter: events.Millis(swings / time.Duration(max(len(rtts)-1, 1))),
	}
}

func (s pingSummary) text() ui.Text {
	latency := func(ms float64) ui.Text { return ui.Latency(time.Duration(ms * float64(time.Millisecond))) }
	counts := ui.NewTable(">SENT", ">RECEIVED", ">LOSS", ">PACKET LOSS", ">RESENDS", ">REPEATS", ">RESEND AFTER")
	counts.Row(s.Sent, s.Received, fmt.Sprintf("%.1f%%", s.Loss), fmt.Sprintf("%.1f%%", s.PacketLoss), s.Resends, s.Repeats, latency(s.ResendInterval))
	if s.Received == 0 {
		return "\n" + counts.Text()
	}
	times := ui.NewTable(">MIN", ">AVG", ">P50", ">P99", ">MAX", ">JITTER")
	times.Row(latency(s.Min), latency(s.Avg), latency(s.P50), latency(s.P99), latency(s.Max), latency(s.Jitter))
	return "\n" + counts.Text() + "\n\n" + times.Text()
}

// plotRTTs shows the slowest probe of each column, so that no spike is averaged away.
func plotRTTs(rtts []time.Duration, columns int) ui.Text {
	if len(rtts) < 2 {
		return ""
	}
	width := min(max(columns-16, 8), 64)
	points := make([]float64, width)
	for x := range points {
		from := x * len(rtts) / width
		points[x] = events.Millis(slices.Max(rtts[from:max(from+1, (x+1)*len(rtts)/width)]))
	}
	// The axis spans at least a tenth of the round trip, or tiny variations on a steady link would look large.
	top := max(slices.Max(points), slices.Min(points)*1.1)
	return ui.Text("\n\n" + asciigraph.Plot(points, asciigraph.Height(6), asciigraph.UpperBound(top),
		asciigraph.Precision(2), asciigraph.Caption("round trip in ms, first probe to last")))
}
