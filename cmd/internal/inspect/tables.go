package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/traffic"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

// A table is a part of the summary, for the terminal and the report alike.
type table struct {
	title    ui.Text
	headings []string // as ui.NewTable takes them
	rows     [][]ui.Text
	times    []time.Duration // of the rows, if they have one
	note     ui.Text
}

func (t *table) row(cells ...any) {
	row := make([]ui.Text, len(cells))
	for i, cell := range cells {
		row[i] = ui.Sprintf("%v", cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) text(out *ui.Output) ui.Text {
	const longestCell = 28 // columns, for all but the last of a row
	text := "\n" + ui.Bold(t.title)
	if len(t.rows) > 0 {
		drawn := ui.NewTable(t.headings...)
		for _, row := range t.rows {
			cells := make([]any, len(row))
			for i, cell := range row {
				if out.Interactive() && i < len(row)-1 {
					cell = cell.Cut(longestCell)
				}
				cells[i] = cell
			}
			drawn.Row(cells...)
		}
		text += "\n" + drawn.Text()
	}
	if t.note != "" {
		text += "\n" + ui.Dim(t.note)
	}
	return text
}

func (s *summary) heading() ui.Text {
	of := ui.Text("a session")
	if s.Game != "" {
		of = ui.Sprintf("%q", s.Game)
	}
	text := ui.Sprintf("%s of %s, recorded by %s at %s", clock(s.Duration), of, s.roster.name(s.Self), s.Began.Format(time.DateTime))
	if !s.Complete {
		text += ", and " + ui.Warn("cut short")
	}
	return text
}

// trafficTables shows the largest uses and objects.
func (s *summary) trafficTables() []table {
	const rows = 10
	if len(s.objects) == 0 {
		return []table{s.useTable(rows)}
	}
	return []table{s.useTable(rows), s.objectTable(rows)}
}

func percent(fraction float64) ui.Text { return ui.Sprintf("%.1f%%", 100*fraction) }

func (s *summary) peerTable() table {
	t := table{title: "Who was there", headings: []string{"PEER", "FROM", "UNTIL", ">RTT", ">WORST", ">LOSS I/O", ">RESENDS", ">REPEATS"}}
	for _, v := range s.roster.all {
		who, until := s.roster.cell(v.ID), "the end"
		if v.hosted {
			who += ", host"
		}
		if v.gone {
			until = clock(v.left)
		}
		if l := &v.link; l.samples > 0 {
			t.row(who, clock(v.joined), until, ui.Latency(l.meanRTT()), ui.Latency(l.worstRTT),
				percent(l.lossIn())+"/"+percent(l.lossOut()), uint64(l.resends), uint64(l.repeats))
		} else {
			t.row(who, clock(v.joined), until, "-", "-", "-", "-", "-")
		}
	}
	if self := s.roster.byID[s.Self]; self != nil && !self.hosted {
		t.note = "A player's capture has only its own link, to the host. The host's has everyone's."
	}
	if s.roster.omitted > 0 {
		t.note = ui.Sprintf("… and %d more.", s.roster.omitted)
	}
	return t
}

func (s *summary) rate(bytes uint64) ui.Text {
	return ui.Size(float64(bytes)/max(s.Duration.Seconds(), 1)) + "/s"
}

func more[T any](all []T, shown int) ui.Text {
	if len(all) <= shown {
		return ""
	}
	return ui.Sprintf("… and %d more; --json lists them all.", len(all)-shown)
}

func (s *summary) useTable(rows int) table {
	t := table{
		title:    ui.Sprintf("Bandwidth: sent %s (%s), received %s (%s)", ui.Size(s.sent), s.rate(s.sent), ui.Size(s.received), s.rate(s.received)),
		headings: []string{"KIND", "NAME", ">COUNT", ">SENT", ">RECEIVED", ">SHARE", "MOST FROM"},
	}
	largest := traffic.Uses(s.flows)
	for _, r := range largest[:min(len(largest), rows)] {
		var source ui.Text
		if r.MostFrom != 0 {
			source = s.roster.cell(r.MostFrom)
		}
		t.row(cmp.Or(r.Key.Kind, traffic.OtherKind), r.Key.Name, r.Count, ui.Size(r.Sent), ui.Size(r.Bytes-r.Sent),
			percent(share(float64(r.Bytes), float64(s.sent+s.received))), source)
	}
	t.note = more(largest, rows)
	return t
}

func (s *summary) objectTable(rows int) table {
	t := table{title: "By object, estimated", headings: []string{"KIND", "ID", ">COUNT", ">BYTES", ">SHARE"}}
	add := func(r traffic.Row[traffic.Object], id any) {
		t.row(cmp.Or(r.Key.Kind, traffic.OtherKind), id, r.Count, ui.Size(r.Bytes), percent(share(float64(r.Bytes), float64(s.sent+s.received))))
	}
	// A thousand short-lived bullets would each be last, so each kind is added up too.
	kinds, objects := s.kinds.LargestFirst(), slices.DeleteFunc(s.objects.LargestFirst(), func(r traffic.Row[traffic.Object]) bool { return r.Key.ID == 0 })
	members := map[string]int{}
	for _, r := range objects {
		members[r.Key.Kind]++
	}
	kinds = slices.DeleteFunc(kinds, func(r traffic.Row[traffic.Object]) bool { return members[r.Key.Kind] == 1 })
	for _, r := range kinds[:min(len(kinds), rows/2)] {
		add(r, "all")
	}
	shown := min(len(objects), rows-len(t.rows))
	for _, r := range objects[:shown] {
		add(r, r.Key.ID)
	}
	t.note = more(objects, shown)
	return t
}

func (s *summary) timelineTable() table {
	t := s.entryTable(ui.Sprintf("Timeline: %s of lag", ui.Count(len(s.incidents), "incident")), s.timeline())
	if s.notices.omitted > 0 {
		t.note = ui.Sprintf("%d earlier comings and goings are left out; --events lists them all.", s.notices.omitted)
	}
	return t
}

func (s *summary) entryTable(title ui.Text, entries []entry) table {
	t := table{title: title, headings: []string{">TIME", ">FOR", "PEER", "WHAT"}}
	for _, e := range entries {
		var length, who ui.Text
		if e.duration > 0 {
			length = ui.Text(clock(e.duration))
		}
		if e.peer != 0 {
			who = s.roster.cell(e.peer)
		}
		t.row(clock(e.time), length, who, e.text)
		t.times = append(t.times, e.time)
	}
	return t
}
