package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/cmd/internal/traffic"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxEntries bounds the timeline's entries other than incidents, and the report's chat.
const maxEntries = 5000

// An entry is a line of the timeline.
type entry struct {
	time, duration time.Duration
	peer           p2pnet.PeerID // 0 if it is about nobody
	text           ui.Text
}

// entryLog keeps the last entries, since a capture is usually saved right after what it is meant to show.
type entryLog struct {
	entries []entry
	omitted int
}

func (l *entryLog) add(e entry) {
	if len(l.entries) == maxEntries {
		l.entries, l.omitted = l.entries[1:], l.omitted+1
	}
	l.entries = append(l.entries, e)
}

// A summary is what one pass over a capture finds. Its size does not depend on the capture's length.
type summary struct {
	*capturefile.File
	path string

	roster    roster
	notices   entryLog
	dropped   int // events that the recorder could not keep
	incidents []lag.Incident

	flows          traffic.Tally[traffic.Flow]
	objects, kinds traffic.Tally[traffic.Object]
	sent, received uint64

	// Only for the report.
	plots *plots
	world *worldMap
	chat  entryLog
}

func summarize(f *capturefile.File, path string, forPage bool) (*summary, error) {
	s := &summary{File: f, path: path, flows: traffic.Tally[traffic.Flow]{}, objects: traffic.Tally[traffic.Object]{}, kinds: traffic.Tally[traffic.Object]{}}
	var detector lag.Detector
	v := capturefile.Visitor{
		Notice: s.onNotice, Traffic: s.onTraffic, Objects: s.onObjects,
		Links: func(at time.Duration, links []p2pnet.Stats) {
			detector.Add(lag.Sample{Time: at, Self: f.Self, Host: s.roster.host, Links: links})
			s.onLinks(at, links)
		},
	}
	if forPage {
		s.plots, s.world = newPlots(f.Duration), newWorldMap(f.Duration)
		v.Second, v.Event = s.world.onSecond, s.onEvent
	}
	err := f.Walk(v)
	s.incidents = detector.Incidents()
	return s, err
}

// clipped bounds a text that the summary keeps, since a file may hold one of any length.
func clipped[T ~string](text T) T {
	const longest = 500 // characters
	if utf8.RuneCountInString(string(text)) <= longest {
		return text
	}
	return T(fmt.Sprintf("%.*s…", longest, text))
}

func (s *summary) onNotice(n capturefile.Notice) {
	n.Kind, n.Reason, n.Message, n.Via = clipped(n.Kind), clipped(n.Reason), clipped(n.Message), clipped(n.Via)
	s.roster.note(n)
	s.dropped += n.Count
	if !n.Present && n.Kind != capturefile.Synced {
		s.notices.add(entry{time: n.Time, peer: n.Peer.ID, text: noticeText(n)})
	}
}

func (s *summary) onEvent(e capturefile.Event) {
	if e.Name == capturefile.ChatName {
		s.chat.add(entry{time: e.Time, peer: p2pnet.PeerID(e.From), text: ui.Escape(clipped(string(e.Data)))})
	}
}

func (s *summary) onLinks(at time.Duration, links []p2pnet.Stats) {
	for _, link := range links {
		if v := s.roster.byID[link.Peer]; v != nil {
			passed, since := v.link.add(at, link)
			if s.plots != nil {
				s.plots.addLink(link.Peer, since, at, link.RTT, passed)
			}
		}
	}
}

func (s *summary) onTraffic(at time.Duration, rows []capturefile.Traffic) {
	for _, t := range rows {
		s.flows.Add(traffic.FlowOf(t), traffic.Amount{Count: t.Count, Bytes: t.Bytes})
		if t.Out {
			s.sent += t.Bytes
		} else {
			s.received += t.Bytes
		}
	}
	if s.plots != nil {
		s.plots.addTraffic(at, rows)
	}
}

func (s *summary) onObjects(_ time.Duration, rows []capturefile.ObjectTraffic) {
	for _, t := range rows {
		s.objects.Add(traffic.Object{ID: t.ID, Kind: t.Kind}, traffic.Amount{Count: t.Count, Bytes: t.Bytes})
		s.kinds.Add(traffic.Object{Kind: t.Kind}, traffic.Amount{Count: t.Count, Bytes: t.Bytes})
	}
}

// timeline has the incidents among the comings and goings.
func (s *summary) timeline() []entry {
	all := slices.Clone(s.notices.entries)
	for _, i := range s.incidents {
		text := ui.Sprintf("%s: %s", ui.Warn(i.Cause), i.Cause.Describe())
		if i.Detail != "" {
			text += ui.Sprintf("; %s", i.Detail)
		}
		all = append(all, entry{i.Start, i.Duration, i.Peer, text})
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	return all
}

func (s *summary) print(out *ui.Output) {
	if out.JSON {
		s.printJSON(out)
		return
	}
	out.Print(ui.Bold(s.path) + ": " + s.heading())
	for _, t := range slices.Concat([]table{s.peerTable()}, s.trafficTables(), []table{s.timelineTable()}) {
		out.Print(t.text(out))
	}
}
