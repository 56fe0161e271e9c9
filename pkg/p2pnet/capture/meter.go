package capture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// meter turns the links' totals, and the bytes that were counted for each event, into a second's entries.
type meter struct {
	links map[route]gauge // without names
}

// gauge is one direction of a link.
type gauge struct {
	packets, bytes uint64
	// owed is what was counted and has yet to show in the link's bytes: an event counts when it is queued.
	owed uint64
}

func (m *meter) start(links []p2pnet.Stats) {
	m.links = map[route]gauge{}
	for i := range links {
		link := &links[i]
		m.links[route{peer: link.Peer}] = gauge{packets: link.PacketsIn, bytes: link.BytesIn}
		m.links[route{peer: link.Peer, out: true}] = gauge{packets: link.PacketsOut, bytes: link.BytesOut}
	}
}

// read takes all that a link carried beyond its counted messages for overhead: headers, acks, resends and control messages.
func (m *meter) read(links []p2pnet.Stats, counts map[route]*tally) (linksEntry, countsEntry []byte) {
	counted := map[route]uint64{}
	for key, t := range counts {
		counted[route{peer: key.peer, out: key.out}] += t.bytes
	}
	before := m.links
	m.start(links)
	for i := range links {
		for _, key := range []route{{peer: links[i].Peer}, {peer: links[i].Peer, out: true}} {
			now, last := m.links[key], before[key]
			if now.bytes < last.bytes || now.packets < last.packets { // the peer has a new link
				last = gauge{}
			}
			carried, explained := now.bytes-last.bytes, last.owed+counted[key]
			if key.out { // no more than is still queued, since an unreliable message may never leave
				now.owed = min(explained-min(explained, carried), uint64(links[i].QueuedBytes+p2pnet.MaxUnreliable))
			}
			m.links[key] = now
			key.name = capturefile.Overhead
			if now.packets > last.packets {
				counts[key] = &tally{now.packets - last.packets, carried - min(explained, carried)}
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(counts), compareRoutes) {
		t := counts[key]
		countsEntry = capturefile.AppendCount(countsEntry, capturefile.Traffic{Name: key.name, Peer: key.peer, Out: key.out, Count: t.count, Bytes: t.bytes})
	}
	return capturefile.AppendLinks(nil, links), countsEntry
}

func compareRoutes(a, b route) int {
	if a.name == b.name && a.peer == b.peer && a.out != b.out {
		if a.out {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.peer, b.peer))
}
