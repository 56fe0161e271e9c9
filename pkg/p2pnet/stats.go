package p2pnet

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Stats describes the link to one peer.
type Stats struct {
	Peer PeerID
	Name string
	Via  Via
	Away bool

	RTT            time.Duration // moving average
	Jitter         time.Duration
	ResendInterval time.Duration
	LossIn         float64 // recent share of packets lost, from 0 to 1
	LossOut        float64
	QueuedBytes    int // reliable, not yet acknowledged

	// Totals since the link was made.
	Stall       time.Duration // spent waiting behind a gap
	Resends     uint64        // after a loss
	Repeats     uint64        // just in case
	BytesIn     uint64
	BytesOut    uint64
	PacketsIn   uint64
	PacketsOut  uint64
	PacketsLost uint64 // of those sent

	// PacketSize is the largest packet that this end sends, in bytes: 1168, or less once the path has been
	// found to drop those. It is 0 in the HostStats of a host whose release does not report it.
	PacketSize int

	// The rest tells why a link lags. It is 0 in the HostStats of a host whose release does not report it.

	MinRTT, MaxRTT time.Duration // on the path in use
	QueueDelay     time.Duration // what even the quickest recent packet took beyond MinRTT
	Silence        time.Duration // since the peer was last heard

	// Totals since the link was made. A player tells the host of its own drops, saturation and pauses.
	PacketsMissed uint64        // of those that the peer sent; it falls when one arrives late
	DroppedIn     uint64        // unreliable messages that never left the player, because its link was full
	DroppedOut    uint64        // and those that never left this end
	Saturated     time.Duration // data waited for room on this link, in each direction added up
	UplinkFull    time.Duration // data waited for the uplink that all of the host's links share
	Frozen        time.Duration // the peer was suspended, or did not call Update
	Paused        time.Duration // this end was, or did not
	Outage        time.Duration // the peer sent, and nothing arrived
}

// statsEntry is Stats on the wire.
type statsEntry struct {
	Peer           PeerID        `cbor:"1,keyasint"`
	Name           string        `cbor:"2,keyasint"`
	Via            Via           `cbor:"3,keyasint"`
	Away           bool          `cbor:"4,keyasint"`
	RTT            time.Duration `cbor:"5,keyasint"`
	Jitter         time.Duration `cbor:"6,keyasint"`
	ResendInterval time.Duration `cbor:"7,keyasint"`
	LossIn         float64       `cbor:"8,keyasint"`
	LossOut        float64       `cbor:"9,keyasint"`
	QueuedBytes    int           `cbor:"10,keyasint"`
	Stall          time.Duration `cbor:"11,keyasint"`
	Resends        uint64        `cbor:"12,keyasint"`
	Repeats        uint64        `cbor:"13,keyasint"`
	BytesIn        uint64        `cbor:"14,keyasint"`
	BytesOut       uint64        `cbor:"15,keyasint"`
	PacketsIn      uint64        `cbor:"16,keyasint"`
	PacketsOut     uint64        `cbor:"17,keyasint"`
	PacketsLost    uint64        `cbor:"18,keyasint"`
	PacketSize     int           `cbor:"19,keyasint"`
	MinRTT         time.Duration `cbor:"20,keyasint,omitempty"`
	MaxRTT         time.Duration `cbor:"21,keyasint,omitempty"`
	QueueDelay     time.Duration `cbor:"22,keyasint,omitempty"`
	Silence        time.Duration `cbor:"23,keyasint,omitempty"`
	PacketsMissed  uint64        `cbor:"24,keyasint,omitempty"`
	DroppedIn      uint64        `cbor:"25,keyasint,omitempty"`
	DroppedOut     uint64        `cbor:"26,keyasint,omitempty"`
	Saturated      time.Duration `cbor:"27,keyasint,omitempty"`
	UplinkFull     time.Duration `cbor:"28,keyasint,omitempty"`
	Frozen         time.Duration `cbor:"29,keyasint,omitempty"`
	Paused         time.Duration `cbor:"30,keyasint,omitempty"`
	Outage         time.Duration `cbor:"31,keyasint,omitempty"`
}

// stats describes the links to players. backlog is what waits for them outside the links.
func (r *roster) stats(backlog int) []Stats {
	var all []Stats
	for _, m := range r.members {
		l := m.link
		if l == nil || m.tool {
			continue
		}
		st := l.conn.Stats(r.env.now)
		s := Stats{
			Peer: m.ID, Name: m.Name, Via: Via(l.paths.Current.Via), Away: m.Away,
			RTT: st.RTT, Jitter: st.Jitter, ResendInterval: st.ResendInterval, LossIn: st.LossIn, LossOut: st.LossOut,
			QueuedBytes: l.queued() + m.heldBytes + backlog,
			Stall:       st.Stall, Resends: st.Resends, Repeats: st.Repeats, BytesIn: st.BytesIn, BytesOut: st.BytesOut,
			PacketsIn: st.PacketsIn, PacketsOut: st.PacketsOut, PacketsLost: st.PacketsLost, PacketSize: st.PacketSize,
			MinRTT: st.MinRTT, MaxRTT: st.MaxRTT, QueueDelay: st.QueueDelay, PacketsMissed: st.PacketsMissed, DroppedOut: st.Dropped,
		}
		l.health.describe(r.env.now, &s)
		all = append(all, s)
	}
	return all
}

// Stats describes this peer's links, by peer id: a client's one to the host, or the host's to each player.
func (s *Session) Stats() []Stats {
	return get(s, func(c *core) []Stats {
		c.out.sendBatch() // or the queues would leave out its changes
		return c.roster.stats(c.out.outbox.bytes)
	})
}

// HostStats asks for the host's Stats. The host answers in the background.
func (s *Session) HostStats(ctx context.Context) ([]Stats, error) {
	if s.IsHost() {
		return s.Stats(), nil
	}
	q, err := s.query(ctx, wire.KindStats, ReliableOrdered, 0)
	if err != nil {
		return nil, err
	}
	entries, err := wire.Unmarshal[[]statsEntry](q.reply)
	if err != nil {
		return nil, err
	}
	all := make([]Stats, len(*entries))
	for i, e := range *entries {
		e.LossIn, e.LossOut = fraction(e.LossIn), fraction(e.LossOut)
		all[i] = Stats(e)
	}
	return all, nil
}

func fraction(v float64) float64 {
	if math.IsNaN(v) {
		return 0
	}
	return max(0, min(1, v))
}

// ProbeResult is the outcome of one [Session.Probe].
type ProbeResult struct {
	RTT     time.Duration // from the first transmission
	Resends int           // of this probe and its answer
	Host    Stats         // the host's Resends, Repeats, PacketsOut and PacketsLost on this link
}

// Probe times size bytes to the host and back. The host answers in the background, so
// its frame rate does not count. A probe that is lost ends with the context.
func (s *Session) Probe(ctx context.Context, channel Channel, size int) (ProbeResult, error) {
	q, err := s.query(ctx, wire.KindProbe, channel, size)
	if err != nil {
		return ProbeResult{}, err
	}
	r := wire.Reader{Rest: q.reply}
	return ProbeResult{
		RTT: q.rtt, Resends: q.resent + int(r.Uvarint(math.MaxUint16)),
		Host: Stats{Resends: r.Number(), Repeats: r.Number(), PacketsOut: r.Number(), PacketsLost: r.Number()},
	}, r.Err()
}

func (s *Session) query(ctx context.Context, kind wire.Kind, channel Channel, size int) (*query, error) {
	var q *query
	var table *queryTable
	err := s.try(func(c *core) (err error) {
		switch {
		case !c.life.running():
			return c.life.why
		case c.client == nil:
			return errors.New("this peer is the host")
		}
		c.advance(s.now())
		table = &c.client.queries
		q, err = table.ask(&c.client.up, kind, wire.Channel(channel), size)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.pump(nil)
	defer s.do(func(*core) { delete(table.pending, q.number) })
	return q, s.wait(ctx, func(*core) bool { return q.done })
}
