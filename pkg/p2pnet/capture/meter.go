package capture

import (
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// meter turns the links' totals, and the bytes that were counted for each event, into a second's entries.
type meter struct{ overhead tap.Meter }

func (m *meter) start(links []p2pnet.Stats) { m.overhead.Read(totalsOf(links), nil) }

func (m *meter) read(links []p2pnet.Stats, counts tap.Counts) (linksEntry, countsEntry []byte) {
	for _, c := range m.overhead.Read(totalsOf(links), counts) {
		countsEntry = capturefile.AppendCount(countsEntry, capturefile.Counted(c))
	}
	return capturefile.AppendLinks(nil, links), countsEntry
}

func totalsOf(links []p2pnet.Stats) []tap.LinkTotals {
	totals := make([]tap.LinkTotals, 0, 2*len(links))
	for i := range links {
		s := &links[i]
		totals = append(totals, tap.LinkTotals{Peer: uint32(s.Peer), Packets: s.PacketsIn, Bytes: s.BytesIn},
			tap.LinkTotals{Peer: uint32(s.Peer), Out: true, Packets: s.PacketsOut, Bytes: s.BytesOut, Queued: uint64(s.QueuedBytes + p2pnet.MaxUnreliable)})
	}
	return totals
}
