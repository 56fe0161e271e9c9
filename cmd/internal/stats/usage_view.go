package stats

import (
	"cmp"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/traffic"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// mostRows is the longest that a table of traffic gets. The rest is too small to matter.
const mostRows = 20

// A period is the traffic of a stretch of time.
type period struct {
	duration       time.Duration
	sent, received uint64
	flows          traffic.Tally[traffic.Flow]
	objects        traffic.Tally[traffic.Object]
}

func newPeriod() period {
	return period{flows: traffic.Tally[traffic.Flow]{}, objects: traffic.Tally[traffic.Object]{}}
}

func (p *period) add(d time.Duration, flows []capturefile.Traffic, objects []capturefile.ObjectTraffic) {
	p.duration += d
	for _, t := range flows {
		p.flows.Add(traffic.FlowOf(t), traffic.Amount{Count: t.Count, Bytes: t.Bytes})
		if t.Out {
			p.sent += t.Bytes
		} else {
			p.received += t.Bytes
		}
	}
	for _, t := range objects {
		p.objects.Add(traffic.Object{ID: t.ID, Kind: t.Kind}, traffic.Amount{Count: t.Count, Bytes: t.Bytes})
	}
}

func (p *period) perSecond(n uint64) float64 { return float64(n) / max(p.duration.Seconds(), 0.001) }
func (p *period) rate(bytes uint64) ui.Text  { return ui.Size(p.perSecond(bytes)) }

func (p *period) share(bytes uint64) ui.Text {
	return ui.Sprintf("%.0f%%", 100*float64(bytes)/float64(max(p.sent+p.received, 1)))
}

type trafficEvent struct {
	events.Traffic
	ID       *world.ObjectID `json:"id,omitempty"`
	Time     time.Time       `json:"time"`
	Duration float64         `json:"duration_ms"`
}

func (u *usage) printEvents() {
	e := trafficEvent{Time: u.readAt, Duration: events.Millis(u.latest.duration)}
	if u.by == ByEvent {
		for _, r := range u.latest.flows.LargestFirst() {
			e.Traffic = traffic.Describe(r)
			u.out.Event("traffic", e, "")
		}
		return
	}
	for _, r := range u.latest.objects.LargestFirst() {
		facts := u.objects[r.Key.ID]
		e.ID = &r.Key.ID
		e.Traffic = events.Traffic{Kind: string(facts.mostly), Name: r.Key.Kind, Peer: facts.owner, Direction: "both", Count: r.Count, Bytes: r.Bytes}
		u.out.Event("traffic", e, "")
	}
}

type peerCell func(p2pnet.PeerID) ui.Text

// view fits in that many rows.
func (u *usage) view(who peerCell, rows int) ui.Text {
	const besides = 3 // the title, the headings, and the note of what is left out
	p := &u.latest
	return ui.Sprintf("The host sends %s/s, and receives %s/s.\n%s", p.rate(p.sent), p.rate(p.received), u.table(p, who, min(max(rows-besides, 1), mostRows)))
}

func (u *usage) printTotal(who peerCell) {
	p := &u.total
	if p.duration == 0 {
		return
	}
	title := ui.Bold(ui.Sprintf("In %s the host sent %s, and received %s", seconds(p.duration), ui.Size(p.sent), ui.Size(p.received)))
	if u.out.Interactive() {
		title = "\n" + title
	}
	u.out.Print(title + "\n" + u.table(p, who, mostRows/2))
}

func (u *usage) table(p *period, who peerCell, rows int) ui.Text {
	var table *ui.Table
	var all int
	if u.by == ByEvent {
		table, all = p.useTable(who, rows)
	} else {
		table, all = p.objectTable(rows)
	}
	switch {
	case all == 0:
		return ui.Dim(ui.Sprintf("No %s has used any of it.", u.by))
	case all > rows:
		return table.Text() + "\n" + ui.Dim(ui.Sprintf("… and %d more; --json shows all", all-rows))
	}
	return table.Text()
}

func (p *period) useTable(who peerCell, rows int) (table *ui.Table, all int) {
	table = ui.NewTable("WHAT", ">COUNT/s", ">SENT/s", ">RECEIVED/s", ">SHARE", "MOST FROM")
	uses := traffic.Uses(p.flows)
	for _, r := range uses[:min(len(uses), rows)] {
		var source ui.Text
		if r.MostFrom != 0 {
			source = who(r.MostFrom).Cut(12)
		}
		what := ui.Sprintf("%s %s", cmp.Or(r.Key.Kind, traffic.OtherKind), ui.Accent(r.Key.Name))
		table.Row(what.Cut(26), ui.Sprintf("%.0f", p.perSecond(r.Count)), p.rate(r.Sent), p.rate(r.Bytes-r.Sent), p.share(r.Bytes), source)
	}
	return table, len(uses)
}

func (p *period) objectTable(rows int) (table *ui.Table, all int) {
	table = ui.NewTable(">ID", "KIND", ">CHANGES/s", ">BYTES/s", ">SHARE")
	objects := p.objects.LargestFirst()
	for _, r := range objects[:min(len(objects), rows)] {
		table.Row(r.Key.ID, ui.Accent(cmp.Or(r.Key.Kind, traffic.OtherKind)).Cut(26), ui.Sprintf("%.0f", p.perSecond(r.Count)), p.rate(r.Bytes), p.share(r.Bytes))
	}
	return table, len(objects)
}
