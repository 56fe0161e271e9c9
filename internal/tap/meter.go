package tap

import (
	"cmp"
	"context"
	"io"
	"slices"
)

// The names for what is not one event.
const (
	// OverheadTraffic is all that a link carried beyond its counted messages: headers, acks, resends and control messages.
	OverheadTraffic = "p2pnet.overhead"
	// OtherTraffic is what there was no room to count by its own name.
	OtherTraffic = "p2pnet.other"
)

// Peers choose the names of their events. Past maxRows in one reading, further ones are counted together.
const maxRows = 1 << 15

// Flow is one event on one link, in one direction.
type Flow struct {
	Name string
	Peer uint32 // the other end
	Out  bool
}

// Count is what a flow carried: messages, or for overhead packets.
type Count struct {
	Flow
	Count, Bytes uint64
}

// LinkTotals is what a link has carried in one direction since it was made.
type LinkTotals struct {
	Peer           uint32
	Out            bool
	Packets, Bytes uint64
	Queued         uint64 // at most this much of what has been counted still waits to be sent
}

// Counts adds up the messages between one reading of a Meter and the next.
type Counts map[Flow]*Count

// A Meter finds the links' overhead. The zero Meter is ready for use.
type Meter struct {
	links map[Flow]gauge // without names
}

type gauge struct {
	packets, bytes uint64
	// owed is what was counted and has yet to show in the link's bytes: an event counts when it is queued.
	owed uint64
}

// Add counts a message.
func (all Counts) Add(f Flow, bytes int) {
	c := all[f]
	if c == nil && len(all) >= maxRows {
		f.Name = OtherTraffic
		c = all[f]
	}
	if c == nil {
		c = &Count{Flow: f}
		all[f] = c
	}
	c.Count, c.Bytes = c.Count+1, c.Bytes+uint64(bytes)
}

// Read returns what has passed since the last reading, by name. The first has all that the links ever carried as overhead.
func (m *Meter) Read(links []LinkTotals, counts Counts) []Count {
	rows, counted := make([]Count, 0, len(counts)+len(links)), map[Flow]uint64{}
	for f, c := range counts {
		rows = append(rows, *c)
		counted[Flow{Peer: f.Peer, Out: f.Out}] += c.Bytes
	}
	before := m.links
	m.links = make(map[Flow]gauge, len(links))
	for _, l := range links {
		key := Flow{Peer: l.Peer, Out: l.Out}
		last := before[key]
		if l.Bytes < last.bytes || l.Packets < last.packets { // the peer has a new link
			last = gauge{}
		}
		carried, explained := l.Bytes-last.bytes, last.owed+counted[key]
		// No more is owed than is still queued, since an unreliable message may never leave.
		m.links[key] = gauge{l.Packets, l.Bytes, min(explained-min(explained, carried), l.Queued)}
		if l.Packets > last.packets {
			rows = append(rows, Count{Flow{OverheadTraffic, l.Peer, l.Out}, l.Packets - last.packets, carried - min(explained, carried)})
		}
	}
	slices.SortFunc(rows, func(a, b Count) int { return a.compare(b.Flow) })
	return rows
}

func (f Flow) compare(g Flow) int {
	if f.Name == g.Name && f.Peer == g.Peer && f.Out != g.Out {
		if f.Out {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(f.Name, g.Name), cmp.Compare(f.Peer, g.Peer))
}

// HostTraffic takes a tool's *p2pnet.Session, and returns what the host's links have carried since the last call.
// The first call starts the count. Unless all is true, the host does not tell, and these are its messages to this tool alone.
var HostTraffic func(ctx context.Context, session io.Closer) (counts []Count, all bool, err error)
