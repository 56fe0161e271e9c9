package metrics

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

var linkCounters = [...]struct {
	name, help string
	read       func(*p2pnet.Stats) uint64
}{
	{"received_bytes_total", "Bytes received from peers.", func(s *p2pnet.Stats) uint64 { return s.BytesIn }},
	{"sent_bytes_total", "Bytes sent to peers.", func(s *p2pnet.Stats) uint64 { return s.BytesOut }},
	{"received_packets_total", "Packets received from peers.", func(s *p2pnet.Stats) uint64 { return s.PacketsIn }},
	{"sent_packets_total", "Packets sent to peers.", func(s *p2pnet.Stats) uint64 { return s.PacketsOut }},
	{"lost_packets_total", "Packets sent to peers and lost.", func(s *p2pnet.Stats) uint64 { return s.PacketsLost }},
	{"resends_total", "Resends after a loss.", func(s *p2pnet.Stats) uint64 { return s.Resends }},
	{"dropped_messages_total", "Unreliable messages that never left the host.", func(s *p2pnet.Stats) uint64 { return s.DroppedOut }},
}

// traffic adds up the links' counters, so that the sums do not fall when a link ends.
type traffic struct {
	last   map[p2pnet.PeerID]p2pnet.Stats
	totals [len(linkCounters)]uint64
}

func (t *traffic) add(links []p2pnet.Stats) {
	latest := make(map[p2pnet.PeerID]p2pnet.Stats, len(links))
	for _, link := range links {
		last := t.last[link.Peer]
		if link.PacketsOut < last.PacketsOut { // the peer has a new link
			last = p2pnet.Stats{}
		}
		for i, counter := range linkCounters {
			now := counter.read(&link)
			t.totals[i] += now - min(now, counter.read(&last))
		}
		latest[link.Peer] = link
	}
	t.last = latest
}

func (t *traffic) readings() (readings []reading) {
	for i, counter := range linkCounters {
		readings = append(readings, reading{counter.name, counter.help, float64(t.totals[i])})
	}
	return readings
}
