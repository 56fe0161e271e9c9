package p2pnet

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// This file counts each event's bytes for a capture, and for the tools that ask. Without either, nothing is counted.

func init() {
	tap.HostTraffic = func(ctx context.Context, session io.Closer) ([]tap.Count, bool, error) {
		s, _ := session.(*Session)
		return s.hostTraffic(ctx)
	}
}

// trafficEntry is a tap.Count on the wire.
type trafficEntry struct {
	Name  string `cbor:"1,keyasint"`
	Peer  uint32 `cbor:"2,keyasint"`
	Out   bool   `cbor:"3,keyasint"`
	Count uint64 `cbor:"4,keyasint"`
	Bytes uint64 `cbor:"5,keyasint"`
}

// trafficMeters has a meter for each link whose tool has asked.
type trafficMeters map[*link]*trafficMeter

type trafficMeter struct {
	tap.Meter
	counts tap.Counts
}

// countEvent reports the bytes of an event that a link carries.
func (l *link) countEvent(m *message, out bool, bytes int) {
	if l.env.observer.Load() != nil || len(l.table.meters) > 0 {
		l.count(m.displayName(unregistered), out, bytes)
	}
}

// countControl reports the bytes of a control message, if it is part of a snapshot. The others count as overhead.
func (l *link) countControl(kind wire.Kind, out bool, bytes int) {
	if kind == wire.KindSnapshot || kind == wire.KindSnapshotData || kind == wire.KindCompare || kind == wire.KindHashes {
		l.count(tap.SnapshotTraffic, out, bytes)
	}
}

func (l *link) count(name string, out bool, bytes int) {
	if l.member == nil {
		return
	}
	if o := l.env.observer.Load(); o != nil {
		(*o).Count(uint32(l.member.ID), out, name, bytes)
	}
	for asker, meter := range l.table.meters {
		if watches(asker, l) {
			meter.counts.Add(tap.Flow{Name: name, Peer: uint32(l.member.ID), Out: out}, bytes)
		}
	}
}

// watches leaves out a tool's own link on the host, since that traffic ends when the tool leaves.
func watches(asker, l *link) bool { return l.member != nil && (l != asker || l.toHost) }

// readTraffic returns what has passed since the asker's last reading, and nothing the first time.
func (t *linkTable) readTraffic(asker *link) []tap.Count {
	var totals []tap.LinkTotals
	for _, l := range t.all {
		if l.open() && watches(asker, l) {
			s, peer := l.conn.Stats(t.env.now), uint32(l.member.ID)
			totals = append(totals, tap.LinkTotals{Peer: peer, Packets: s.PacketsIn, Bytes: s.BytesIn},
				tap.LinkTotals{Peer: peer, Out: true, Packets: s.PacketsOut, Bytes: s.BytesOut, Queued: uint64(l.queued() + MaxUnreliable)})
		}
	}
	if meter := t.meters[asker]; meter != nil {
		defer clear(meter.counts)
		return meter.Read(totals, meter.counts)
	}
	if t.meters == nil {
		t.meters = trafficMeters{}
	}
	t.meters[asker] = &trafficMeter{counts: tap.Counts{}}
	t.meters[asker].Read(totals, nil)
	return nil
}

// answerTraffic tells only a tool with full view, since who gets which event can be one of the game's secrets.
func answerTraffic(l *link, body []byte, players *roster) error {
	number, err := admitQuery(l, body)
	if err != nil {
		return err
	}
	var counts []tap.Count
	if players.fullView(l.member) {
		counts = l.table.readTraffic(l)
	}
	return l.sendReply(wire.AppendNumbers(nil, wire.KindTrafficReply, number), wire.Marshal(trafficEntries(counts)))
}

// trafficEntries keeps the largest counts that fit in a reply, and adds up the rest for each direction.
func trafficEntries(counts []tap.Count) []trafficEntry {
	const besidesName = 40 // bytes of an entry, at most
	slices.SortStableFunc(counts, func(a, b tap.Count) int { return cmp.Compare(b.Bytes, a.Bytes) })
	entries, room := []trafficEntry{}, wire.MaxControl-1024
	in, out := trafficEntry{Name: tap.OtherTraffic}, trafficEntry{Name: tap.OtherTraffic, Out: true}
	for _, c := range counts {
		room -= len(c.Name) + besidesName
		switch {
		case room >= 0:
			entries = append(entries, trafficEntry{c.Name, c.Peer, c.Out, c.Count, c.Bytes})
		case c.Out:
			out.Count, out.Bytes = out.Count+c.Count, out.Bytes+c.Bytes
		default:
			in.Count, in.Bytes = in.Count+c.Count, in.Bytes+c.Bytes
		}
	}
	return slices.DeleteFunc(append(entries, in, out), func(e trafficEntry) bool { return e.Count == 0 })
}

func (s *Session) hostTraffic(ctx context.Context) (counts []tap.Count, all bool, err error) {
	s.do(func(c *core) {
		if c.client == nil || !c.client.up.link.open() {
			all = true // the query says what is wrong
			return
		}
		l := c.client.up.link
		all = l.features.Has(wire.Traffic) && c.env.cfg.Tool && ToolAccess(c.env.rules.Tools) == ToolsFull
		if !all {
			counts = c.links.readTraffic(l)
		}
	})
	if !all {
		for i := range counts { // as the host would see them
			counts[i].Peer, counts[i].Out = uint32(s.ID()), !counts[i].Out
		}
		return slices.DeleteFunc(counts, func(c tap.Count) bool { return !c.Out }), false, nil
	}
	q, err := s.query(ctx, wire.KindTraffic, ReliableOrdered, 0)
	if err != nil {
		return nil, true, err
	}
	entries, err := wire.Unmarshal[[]trafficEntry](q.reply)
	if err != nil {
		return nil, true, err
	}
	const most = 1 << 40 // so that no sum overflows
	for _, e := range *entries {
		counts = append(counts, tap.Count{Flow: tap.Flow{Name: e.Name, Peer: e.Peer, Out: e.Out}, Count: min(e.Count, most), Bytes: min(e.Bytes, most)})
	}
	return counts, true, nil
}
