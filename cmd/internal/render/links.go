package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A sparkline has shortHistory marks on a narrow screen, and more on a wider one.
const shortHistory, longHistory = 8, 40

// Links shows links' statistics again and again, with their history, and rates since the last time.
type Links struct {
	rows map[p2pnet.PeerID]*linkRow
	// A column that did not fit once stays away, or the table would jump about.
	columns, omitted int
}

type linkRow struct {
	p2pnet.Stats
	at      time.Duration
	rates   string
	history []time.Duration
	level   float64 // of its worst cause
}

// View returns a table with the worst player first, and below it who lags and why. It says what does not
// fit in that many columns and rows. It is empty without links.
func (l *Links) View(r events.StatsReport, columns, rows int) ui.Text {
	links := l.update(r)
	if len(links) == 0 {
		return ""
	}
	notes := Verdicts(r, columns, max(rows/2, rows-1-len(links)))
	if room := rows - 1 - len(notes); len(links) > room {
		shown := max(room-1, 1)
		notes = slices.Insert(notes, 0, leftOut(links[min(shown, len(links)):]))
		links = links[:min(shown, len(links))]
	}
	return ui.Join(append([]ui.Text{l.table(links, columns)}, notes...), "\n")
}

func (l *Links) update(r events.StatsReport) (worstFirst []*linkRow) {
	previous := l.rows
	l.rows = map[p2pnet.PeerID]*linkRow{}
	for _, s := range r.Links {
		row := &linkRow{Stats: s, at: r.Time, rates: "-"}
		if before := previous[s.Peer]; before != nil && s.BytesIn >= before.BytesIn && s.BytesOut >= before.BytesOut && r.Time > before.at {
			elapsed := r.Time - before.at
			row.rates = kibPerSecond(s.BytesIn-before.BytesIn, elapsed) + "/" + kibPerSecond(s.BytesOut-before.BytesOut, elapsed)
			row.history = before.history[max(0, len(before.history)-longHistory+1):]
		}
		row.history = append(row.history, s.RTT)
		for _, f := range r.Verdict.On(s.Peer) {
			row.level = max(row.level, f.Level)
		}
		l.rows[s.Peer], worstFirst = row, append(worstFirst, row)
	}
	// Small differences do not count, or the rows would change places all the time.
	const step = 10 * time.Millisecond
	slices.SortStableFunc(worstFirst, func(a, b *linkRow) int {
		return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(b.RTT/step, a.RTT/step))
	})
	return worstFirst
}

func kibPerSecond(bytes uint64, elapsed time.Duration) string {
	return short(float64(bytes) / elapsed.Seconds() / 1024)
}

// short shows a decimal only for a small number.
func short(v float64) string {
	if v < 9.95 {
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

func leftOut(links []*linkRow) ui.Text {
	lagging := 0
	for _, row := range links {
		if row.level > 0 {
			lagging++
		}
	}
	if lagging == 0 {
		return ui.Dim(ui.Sprintf("… and %d more, with no trouble of their own; --json shows all", len(links)))
	}
	return ui.Warn(ui.Sprintf("… and %d more, of whom %d lag; --json shows all", len(links), lagging))
}

var (
	linkHeadings = []string{"PEER", "VIA", ">RTT", "HISTORY", ">MIN/MAX", ">JITTER", ">LOSS I/O", ">DROPS", ">RESENDS", ">KiB/s I/O"}
	// dispensable are the columns that a narrow screen does without, the first one first.
	dispensable = []string{">RESENDS", ">JITTER", ">KiB/s I/O", "VIA", ">MIN/MAX"}
)

func (l *Links) table(links []*linkRow, columns int) ui.Text {
	if columns != l.columns {
		l.columns, l.omitted = columns, 0
	}
	const fullWidth = 100 // with every column, and a short history
	marks := min(shortHistory+max(0, columns-fullWidth), longHistory)
	for ; ; l.omitted++ {
		omit := func(heading string) bool { return slices.Contains(dispensable[:l.omitted], heading) }
		table := ui.NewTable(slices.DeleteFunc(slices.Clone(linkHeadings), omit)...)
		for _, row := range links {
			var cells []any
			for i, cell := range row.cells(marks) {
				if !omit(linkHeadings[i]) {
					cells = append(cells, cell)
				}
			}
			table.Row(cells...)
		}
		text := table.Text()
		if heading, _, _ := strings.Cut(string(text), "\n"); ui.Text(heading).Width() <= columns || l.omitted == len(dispensable) {
			return text
		}
	}
}

func (r *linkRow) cells(marks int) []ui.Text {
	least, worst := lag.Extremes(r.Stats)
	name := ui.Accent(ui.Escape(r.Name).Cut(11))
	if r.level > 0 {
		name = ui.Warn(ui.Escape(r.Name).Cut(11))
	}
	return []ui.Text{
		ui.Sprintf("%d %s", r.Peer, name), ui.Escape(string(r.Via)).Cut(9), ui.Latency(r.RTT),
		ui.Sprintf("%-*s", marks, sparkline(r.history[max(0, len(r.history)-marks):], least)),
		ui.Sprintf("%s/%s", short(events.Millis(least)), short(events.Millis(worst))), ui.Sprintf("%.0f ms", events.Millis(r.Jitter)),
		ui.Sprintf("%.0f%%/%.0f%%", 100*r.LossIn, 100*r.LossOut), ui.Sprintf("%d", r.DroppedIn+r.DroppedOut), ui.Sprintf("%d", r.Resends), ui.Escape(r.rates),
	}
}

// sparkline draws round trips above the least. Its scale is at least 50 ms, so that a steady link looks flat.
func sparkline(history []time.Duration, least time.Duration) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	least = min(least, slices.Min(history))
	scale := max(slices.Max(history).Seconds()-least.Seconds(), 0.05)
	var line []rune
	for _, rtt := range history {
		line = append(line, bars[int(math.Round((rtt.Seconds()-least.Seconds())/scale*float64(len(bars)-1)))])
	}
	return string(line)
}

// printStats shows the motion scheduler's counters only once there are objects.
func (p *Printer) printStats(e events.StatsReport) {
	columns, _ := p.Out.Size()
	if table := p.links.View(e, columns, math.MaxInt); table != "" {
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
