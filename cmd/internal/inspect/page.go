package inspect

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// page is what page.html shows. Its strings may hold peers' text, which the template escapes for where each is used.
type page struct {
	Title, Heading string
	Length         int64 // in milliseconds
	Legend         []legendEntry
	Strips         []strip
	Plots          []plot
	Ticks          []tick
	Notes          []string
	Data           pageData
	Tables         []pageTable

	Style      template.CSS
	Script     template.JS
	ScriptHash string
}

// pageData is what page.js draws.
type pageData struct {
	Links []linkData `json:"links"`
	World mapData    `json:"world"`
}

type legendEntry struct {
	Peer  p2pnet.PeerID `json:"peer"`
	Name  string        `json:"name"`
	Class string        `json:"class"`
}

type linkData struct {
	legendEntry
	Lines [linesPerLink][]float64 `json:"lines"`
}

// A strip shows when one peer had one cause of lag.
type strip struct {
	legendEntry
	Cause lag.Cause
	Bars  []bar
	total time.Duration
}

type bar struct {
	Left, Width float64 // in percent
	Title       string
}

type plot struct {
	Title, Key, Unit string
	Top, Middle      float64
	Lines            []int // of each link; a second one is dashed
}

type tick struct {
	Left  float64
	Label string
}

type pageTable struct {
	Title, Note string
	Headings    []pageCell
	Rows        []pageRow
}

type pageRow struct {
	At    string // in milliseconds, if it has a time
	Cells []pageCell
}

type pageCell struct {
	Text   string
	Number bool
}

func writePage(path string, s *summary) error {
	layout, err := template.New("").Parse(pageHTML)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := layout.Execute(&text, s.page()); err != nil {
		return err
	}
	// Only its owner may read it, since a host's capture shows hidden objects.
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}

func colorClass(peer p2pnet.PeerID) string {
	const colors = 10 // in page.css
	return fmt.Sprint("c", peer%colors)
}

func (s *summary) page() page {
	script := strings.ReplaceAll(pageJS, "\r\n", "\n") // as a browser does before it checks the hash
	hash := sha256.Sum256([]byte(script))
	p := page{
		Title: ui.Escape(filepath.Base(s.path)).Plain(), Heading: s.heading().Plain(), Length: s.Duration.Milliseconds(),
		Ticks: s.ticks(), Data: pageData{s.linkData(), s.world.data(&s.roster)},
		Style: template.CSS(pageCSS), Script: template.JS(script), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		Plots: []plot{
			s.plot("Round trip", "", "ms", 10, rttLine),
			s.plot("Loss", "solid in, dashed out", "%", 10, lossInLine, lossOutLine),
			s.plot("Resends", "dashed: repeats", "a second", 4, resendLine, repeatLine),
			s.plot("Traffic out", "", "KiB/s", 1, bytesOutLine),
			s.plot("Traffic in", "", "KiB/s", 1, bytesInLine),
		},
	}
	for _, v := range s.roster.all[:min(len(s.roster.all), maxPlottedPeers)] {
		p.Legend = append(p.Legend, s.legendEntry(v.ID))
	}
	if s.plots.full {
		p.Notes = append(p.Notes, fmt.Sprintf("Only the first %d peers are plotted.", maxPlottedPeers))
	}
	const mostStrips = 12
	if p.Strips = s.strips(); len(p.Strips) > mostStrips {
		p.Strips = p.Strips[:mostStrips]
		p.Notes = append(p.Notes, "Only the longest trouble is shown above the plots. The timeline has all of it.")
	}
	tables := append([]table{s.timelineTable(), s.peerTable()}, s.trafficTables()...)
	if len(s.chat.entries) > 0 {
		chat := s.entryTable("Chat", s.chat.entries)
		if s.chat.omitted > 0 {
			chat.note = ui.Sprintf("%d earlier lines are left out.", s.chat.omitted)
		}
		tables = append(tables, chat)
	}
	for _, t := range tables {
		p.Tables = append(p.Tables, t.forPage())
	}
	return p
}

func (s *summary) legendEntry(peer p2pnet.PeerID) legendEntry {
	return legendEntry{peer, s.roster.cell(peer).Plain(), colorClass(peer)}
}

// axisLength is never 0.
func (s *summary) axisLength() time.Duration { return max(s.Duration, time.Millisecond) }

func (s *summary) percentOfAxis(d time.Duration) float64 {
	return float64(int(1e4*d.Seconds()/s.axisLength().Seconds())) / 100
}

func (s *summary) plot(title, key, unit string, least float64, lines ...int) plot {
	top := s.plots.top(least, lines...)
	return plot{title, key, unit, top, top / 2, lines}
}

func (s *summary) linkData() []linkData {
	all := []linkData{}
	for _, peer := range slices.Sorted(maps.Keys(s.plots.links)) {
		link := linkData{legendEntry: s.legendEntry(peer)}
		for i, l := range s.plots.links[peer] {
			link.Lines[i] = l.numbers()
		}
		all = append(all, link)
	}
	return all
}

// strips returns the longest trouble first.
func (s *summary) strips() (all []strip) {
	type trouble struct {
		peer  p2pnet.PeerID
		cause lag.Cause
	}
	indexes := map[trouble]int{}
	for _, i := range s.incidents {
		n, known := indexes[trouble{i.Peer, i.Cause}]
		if !known {
			n, all = len(all), append(all, strip{legendEntry: s.legendEntry(i.Peer), Cause: i.Cause})
			indexes[trouble{i.Peer, i.Cause}] = n
		}
		title := fmt.Sprintf("%s for %s: %s; %s", clock(i.Start), clock(i.Duration), i.Cause.Describe(), i.Detail)
		all[n].Bars = append(all[n].Bars, bar{s.percentOfAxis(i.Start), s.percentOfAxis(i.Duration), title})
		all[n].total += i.Duration
	}
	slices.SortStableFunc(all, func(a, b strip) int { return cmp.Compare(b.total, a.total) })
	return all
}

func (s *summary) ticks() (all []tick) {
	const most = 8
	gap := (s.Duration / most).Truncate(time.Hour) + time.Hour
	for _, seconds := range []int{1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1} {
		if round := time.Duration(seconds) * time.Second; round*most >= s.Duration {
			gap = round
		}
	}
	for i := range s.Duration/gap + 1 {
		at := time.Duration(int64(i) * int64(gap))
		all = append(all, tick{s.percentOfAxis(at), clock(at)})
	}
	return all
}

func (t *table) forPage() pageTable {
	p := pageTable{Title: t.title.Plain(), Note: t.note.Plain()}
	for _, heading := range t.headings {
		text, right := strings.CutPrefix(heading, ">")
		p.Headings = append(p.Headings, pageCell{text, right})
	}
	for i, cells := range t.rows {
		var r pageRow
		if t.times != nil {
			r.At = fmt.Sprint(t.times[i].Milliseconds())
		}
		for column, cell := range cells {
			r.Cells = append(r.Cells, pageCell{cell.Plain(), p.Headings[column].Number})
		}
		p.Rows = append(p.Rows, r)
	}
	return p
}
