package conn

import (
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

var errOutOfBandFrames = errors.New("out-of-band packet holds frames that need an ack")

// A Receipt describes a packet that was accepted.
type Receipt struct {
	// Number rises with the order of sending. Packets made by AppendOutOfBand are
	// numbered apart from the others.
	Number uint64
	// OutOfBand says that AppendOutOfBand made the packet.
	OutOfBand bool
	// Newest says that no packet of its kind with a higher Number has arrived.
	Newest bool
	// Unreliable holds its unreliable messages in the order of sending. They
	// may point into the packet, and are valid until the next Receive.
	Unreliable [][]byte
}

// Receive takes a packet, which it decrypts in place. Any error but ErrIgnored
// means that the peer broke the protocol, and the connection should be closed.
func (c *Conn) Receive(now time.Time, packet []byte) (Receipt, error) {
	if id, ok := PeekID(packet); !ok || id != c.localID || packet[0] > kindOutOfBand {
		return Receipt{}, ErrIgnored
	}
	outOfBand, seen := packet[0] == kindOutOfBand, &c.acks.received
	if outOfBand {
		seen = &c.outOfBandReceived
	}
	number := expand(packet[headerSize-truncatedSize:], seen.next)
	if !seen.fresh(number) {
		return Receipt{}, ErrIgnored
	}
	frames, ok := c.opener.open(packet, number)
	if !ok {
		return Receipt{}, ErrIgnored
	}
	p := &c.parsed
	highest := c.lanes.offsets(func(l *Lane) uint64 { return l.in.Highest() })
	if err := p.parse(frames, c.flight.next(), &highest); err != nil {
		return Receipt{}, err
	}
	if err := c.admit(p, outOfBand); err != nil {
		return Receipt{}, err
	}

	c.advance(now)
	c.totals.PacketsIn++
	c.totals.BytesIn += uint64(len(packet))
	if c.trace != nil {
		c.trace(Trace{Number: number, Size: len(packet), Frames: p.describe(c.arrivedBefore)})
	}
	receipt := Receipt{Number: number, OutOfBand: outOfBand, Newest: number >= seen.next, Unreliable: p.unreliable}
	missed := !outOfBand && number > seen.next
	if len(p.fragments) > 0 {
		receipt.Unreliable = c.fragments.merge(number, p.unreliable, p.fragments)
	}
	if outOfBand {
		seen.add(number)
		p.ack.hold = holdNone
	} else if err := c.accept(number, len(packet), p); err != nil {
		return Receipt{}, err
	}
	if len(p.ack.ranges) > 0 {
		c.onAck(&p.ack)
	}
	if c.fixedPeer != nil {
		c.watchFixedPeer(missed)
	}
	return receipt, nil
}

func (c *Conn) watchFixedPeer(missed bool) {
	peer, lane := c.fixedPeer, c.lanes.first() // such a peer has no other lane
	ended := peer.endsRound(c.now, missed, lane.in.Arrived(), &c.flight, c.congestion.RTT.ResendInterval(0))
	if ended && peer.countRound(&lane.in, lane.Acked(), c.mtu.limit < MaxPacket) {
		c.mtu.onLost(c.now, MaxPacket, 0) // a path that is narrow one way is usually so both ways
	}
	c.keepalive.hurried = peer.rounds >= hurriedRounds
}

// admit checks a packet's frames before any of them takes effect.
func (c *Conn) admit(p *contents, outOfBand bool) error {
	if outOfBand && (p.ping || len(p.limits) > 0 || len(p.segments) > 0 || len(p.fragments) > 0) {
		return errOutOfBandFrames
	}
	for _, s := range p.segments {
		if err := c.Lane(s.lane).in.Check(s.Span); errors.Is(err, stream.ErrTooManyGaps) {
			return ErrIgnored // it stays unacknowledged, so an honest peer sends it again
		} else if err != nil {
			return err
		}
	}
	return c.flight.checkAck(&p.ack)
}

// accept applies all of a regular packet but its ack.
func (c *Conn) accept(number uint64, size int, p *contents) error {
	expected, hadGaps := c.acks.received.next, c.lanes.gaps()
	c.keepalive.heardAt = c.now
	c.acks.onPacket(c.now, number)
	for _, limit := range p.limits {
		c.Lane(limit.lane).out.RaiseLimit(limit.offset)
	}
	for _, s := range p.segments {
		in := &c.Lane(s.lane).in
		in.Store(c.now, s.Span, s.data)
		if err := in.CheckLengths(); err != nil {
			return err
		}
	}
	if number > expected && c.flight.losses.fewSamples() {
		c.flight.losses.lastAt = c.now // a link that loses one way probably loses both
	}
	if p.eliciting {
		// A gap is urgent unless copies in this packet have made up for it.
		gaps := c.lanes.gaps()
		repaired := len(p.segments) > 0 && gaps == 0 && number > expected
		c.acks.schedule(c.now, size, number != expected && !repaired || hadGaps != gaps)
	}
	return nil
}
