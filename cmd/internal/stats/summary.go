package stats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxPlayers bounds a summary. Past it, the player who left first is forgotten.
const maxPlayers = 1024

// A summary adds up all samples.
type summary struct {
	host     p2pnet.PeerID
	duration time.Duration
	players  map[p2pnet.PeerID]*player
}

type player struct {
	last   p2pnet.Stats
	seenAt time.Duration

	samples           int
	least, sum, worst time.Duration // of the samples' round trips
	lossIn, lossOut   float64       // sums
	dropped           uint64
	lagged            time.Duration
}

func (s *summary) add(sample lag.Sample) {
	if s.players == nil {
		s.players = map[p2pnet.PeerID]*player{}
	}
	s.host, s.duration = sample.Host, sample.Time
	for _, link := range sample.Links {
		if s.players[link.Peer] == nil {
			s.makeRoom()
			s.players[link.Peer] = &player{last: link, least: link.RTT}
		}
		s.players[link.Peer].add(sample.Time, link)
	}
}

func (s *summary) makeRoom() {
	if len(s.players) >= maxPlayers {
		oldest := slices.MinFunc(slices.Collect(maps.Values(s.players)), func(a, b *player) int { return cmp.Compare(a.seenAt, b.seenAt) })
		delete(s.players, oldest.last.Peer)
	}
}

func (p *player) add(at time.Duration, s p2pnet.Stats) {
	before, after := p.last.DroppedIn+p.last.DroppedOut, s.DroppedIn+s.DroppedOut
	p.dropped += after - min(before, after) // a new link counts from 0
	p.samples++
	p.least, p.sum, p.worst = min(p.least, s.RTT), p.sum+s.RTT, max(p.worst, s.RTT)
	p.lossIn, p.lossOut = p.lossIn+s.LossIn, p.lossOut+s.LossOut
	p.last, p.seenAt = s, at
}

func (p *player) mean() time.Duration { return p.sum / time.Duration(p.samples) }

type summaryEvent struct {
	Duration float64       `json:"duration_ms"`
	Players  []playerEvent `json:"players"`
}

type playerEvent struct {
	Peer    p2pnet.PeerID `json:"peer"`
	Name    string        `json:"name"`
	MinRTT  float64       `json:"min_rtt_ms"`
	RTT     float64       `json:"rtt_ms"`
	MaxRTT  float64       `json:"max_rtt_ms"`
	LossIn  float64       `json:"loss_in_pct"`
	LossOut float64       `json:"loss_out_pct"`
	Dropped uint64        `json:"dropped"`
	Lagged  float64       `json:"lagged_ms"`
}

type incidentEvent struct {
	Time time.Time `json:"time"`
	events.Incident
}

func (s *summary) print(out *ui.Output, start time.Time, incidents []lag.Incident) {
	if s.players == nil { // the host never answered
		return
	}
	for _, i := range incidents {
		out.Event("incident", incidentEvent{start.Add(i.Start), events.DescribeIncident(i, s.name(i.Peer))}, "")
	}
	e := summaryEvent{events.Millis(s.duration), []playerEvent{}}
	table := ui.NewTable("PEER", ">LEAST", ">MEAN", ">WORST", ">LOSS I/O", ">DROPS", ">LAGGED")
	for _, p := range s.worstFirst(incidents) {
		row := playerEvent{
			p.last.Peer, p.last.Name, events.Millis(p.least), events.Millis(p.mean()), events.Millis(p.worst),
			events.Percent(p.lossIn / float64(p.samples)), events.Percent(p.lossOut / float64(p.samples)), p.dropped, events.Millis(p.lagged),
		}
		e.Players = append(e.Players, row)
		table.Row(s.cell(row.Peer), ui.Latency(p.least), ui.Latency(p.mean()), ui.Latency(p.worst),
			ui.Sprintf("%.0f%%/%.0f%%", row.LossIn, row.LossOut), p.dropped, seconds(p.lagged))
	}
	var text ui.Text
	if len(e.Players) > 0 {
		columns, _ := out.Size()
		// The causes come last, since a long table scrolls off the screen.
		text = ui.Sprintf("%s\n%s\n%s", ui.Bold(ui.Sprintf("Summary of %s", seconds(s.duration))), table.Text(), s.causes(incidents, columns))
	}
	if text != "" && out.Interactive() {
		text = "\n" + text
	}
	out.Event("summary", e, text)
}

// worstFirst also finds how long each player lagged. Incidents that overlap count once.
func (s *summary) worstFirst(incidents []lag.Incident) []*player {
	counted := map[p2pnet.PeerID]time.Duration{}
	for _, i := range incidents {
		if p, end := s.players[i.Peer], i.Start+i.Duration; p != nil && end > counted[i.Peer] {
			p.lagged += end - max(i.Start, counted[i.Peer])
			counted[i.Peer] = end
		}
	}
	return slices.SortedFunc(maps.Values(s.players), func(a, b *player) int {
		return cmp.Or(cmp.Compare(b.lagged, a.lagged), cmp.Compare(b.mean(), a.mean()), cmp.Compare(a.last.Peer, b.last.Peer))
	})
}

// causes has an entry for each peer and cause, the longest first.
func (s *summary) causes(incidents []lag.Incident, columns int) ui.Text {
	if len(incidents) == 0 {
		return ui.Good("Nobody lagged.")
	}
	type total struct {
		longest  lag.Incident
		duration time.Duration
		count    int
	}
	var totals []total
	for _, i := range incidents {
		n := slices.IndexFunc(totals, func(t total) bool { return t.longest.Peer == i.Peer && t.longest.Cause == i.Cause })
		if n < 0 {
			n, totals = len(totals), append(totals, total{longest: i})
		}
		t := &totals[n]
		t.duration, t.count = t.duration+i.Duration, t.count+1
		if i.Duration > t.longest.Duration {
			t.longest = i
		}
	}
	slices.SortStableFunc(totals, func(a, b total) int { return cmp.Compare(b.duration, a.duration) })
	var lines []ui.Text
	for _, t := range totals {
		i, when := t.longest, "for "+seconds(t.duration)
		if t.count > 1 {
			when = ui.Sprintf("%d times, %s in all", t.count, when)
		}
		entry := ui.Fill([]ui.Text{ui.Sprintf("%s, %s: %s", s.cell(i.Peer), when, ui.Warn(i.Cause.Describe())), ui.Sprintf("(%s)", i.Detail)}, columns)
		lines = append(lines, ui.Join(entry, "\n  "))
	}
	return ui.Join(lines, "\n")
}

func (s *summary) name(peer p2pnet.PeerID) string {
	if p := s.players[peer]; p != nil {
		return p.last.Name
	}
	return ""
}

func (s *summary) cell(peer p2pnet.PeerID) ui.Text {
	if peer == s.host {
		return "The host"
	}
	return ui.Sprintf("%d %s", peer, ui.Accent(ui.Escape(s.name(peer)).Cut(16)))
}

func seconds(d time.Duration) ui.Text {
	if d > 0 && d < time.Second {
		return ui.Sprintf("%.1f s", max(d.Seconds(), 0.1))
	}
	return ui.Sprintf("%.0f s", d.Seconds())
}
