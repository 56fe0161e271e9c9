package conn

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

const (
	maxWindowFrameSize = 1 + binary.MaxVarintLen64
	// silentWindow bounds reliable data while the resend timer backs off.
	silentWindow = 16 * MaxPacket
)

// Deadline returns when AppendPacket next has work. If it has some already,
// that is the latest time that the connection was given.
func (c *Conn) Deadline() time.Time {
	at := min(c.unreliableAt(), c.reliableAt(), c.controlAt(), c.flight.verdictAt, c.flight.resendAt(&c.congestion.RTT), c.mtu.deadline())
	return c.start.Add(max(at, c.now))
}

// unreliableAt returns when an unreliable message may leave. Only other unreliable
// messages count against its window, so it overtakes bulk data.
func (c *Conn) unreliableAt() instant {
	if c.unreliable.empty() || c.flight.bytes-c.flight.reliable >= c.congestion.Window() {
		return never
	}
	return c.now + c.congestion.PacingDelay(true)
}

// reliableAt returns when reliable data may leave. It yields to unreliable
// messages, except for a quarter of the window.
func (c *Conn) reliableAt() instant {
	f, window := &c.flight, c.congestion.ReliableWindow()
	if !c.out.Pending() || f.bytes >= window && f.reliable >= window/4 || f.backoff > 0 && f.reliable >= silentWindow {
		return never
	}
	return c.now + c.congestion.PacingDelay(c.out.Light())
}

// controlAt returns when a packet must leave even if it has no new data.
func (c *Conn) controlAt() instant {
	if c.in.LimitDue() {
		return c.now
	}
	at := min(c.acks.dueAt, c.keepalive.dueAt())
	if policy, ok := c.repeatPolicy(); ok {
		at = min(at, c.out.RepeatAt(policy))
	}
	return at
}

// repeatPolicy reports false if nothing is to be repeated.
func (c *Conn) repeatPolicy() (stream.RepeatPolicy, bool) {
	f, rtt := &c.flight, &c.congestion.RTT
	switch {
	case !c.out.CanRepeat(c.now) || f.bytes >= c.congestion.Window():
		return stream.RepeatPolicy{}, false
	case c.now-f.losses.lastAt < lossMemory:
		return f.losses.repeatPolicy(rtt, &c.acks.received), true
	}
	return stream.RepeatPolicy{Overdue: rtt.ResendInterval(0)}, f.backoff > 0
}

// AppendPacket runs the timers, then appends one packet to dst, or nothing if
// there is nothing to send yet.
func (c *Conn) AppendPacket(dst []byte, now time.Time) []byte {
	c.advance(now)
	c.runTimers()
	if size := c.mtu.nextProbe(c.now, &c.congestion.RTT); size > 0 {
		return c.appendProbe(dst, size)
	}
	unreliable, reliable := c.unreliableAt() <= c.now, c.reliableAt() <= c.now
	if !unreliable && !reliable && c.controlAt() > c.now {
		return dst
	}

	start, number := len(dst), c.flight.next()
	end := start + c.mtu.limit - tagSize
	dst = appendHeader(slices.Grow(dst, MaxPacket), kindRegular, c.remoteID, number)
	ackRoom := end
	if unreliable {
		ackRoom -= maxWindowFrameSize + c.unreliable.roomNeeded(c.mtu.limit)
	}
	dst, wholeAck := c.acks.appendFrame(dst, ackRoom, c.acks.hold(c.now))
	afterAck := len(dst)

	p := sentPacket{number: number, at: c.now, window: c.in.LimitDue()}
	if p.window {
		dst = binary.AppendUvarint(append(dst, frameWindow), c.in.Advertise())
	}
	if unreliable {
		dst = c.unreliable.appendFrames(dst, end, c.mtu.limit, number)
	}
	beforeStream := len(dst)
	dst = c.appendStream(dst, end, reliable, &p)
	if p.spanCount > 0 {
		p.reliable = uint16(len(dst) - beforeStream)
		if !unreliable {
			p.reliable = uint16(len(dst) - start + tagSize)
		}
	}

	switch {
	case len(dst) > afterAck:
		p.inFlight, c.keepalive.sentAt = true, c.now
	case c.keepalive.dueAt() <= c.now:
		dst, c.keepalive.sentAt = append(dst, framePing), c.now
	case c.acks.dueAt > c.now:
		return dst[:start] // the copies that were due are over their budget
	}
	if wholeAck {
		p.ackEnd = c.acks.received.next
		c.acks.onSent()
	}
	dst = c.seal(dst, start, number)
	p.size = uint16(len(dst) - start)
	c.mtu.onSent(int(p.size))
	c.track(&p)
	return dst
}

// appendProbe appends a packet of that size, filled with pings. It is outside congestion control.
func (c *Conn) appendProbe(dst []byte, size int) []byte {
	start, number := len(dst), c.flight.next()
	dst = appendHeader(dst, kindRegular, c.remoteID, number)
	for len(dst) < start+size-tagSize {
		dst = append(dst, framePing)
	}
	c.track(&sentPacket{number: number, at: c.now, size: uint16(size), probe: true})
	return c.seal(dst, start, number)
}

// AppendOutOfBand appends a packet that holds only an ack and the unreliable message
// msg, or nothing if msg is longer than MaxUnreliable. The packet is outside
// congestion control and may take any path: it counts neither as a loss nor as
// a round trip, and is not acknowledged.
func (c *Conn) AppendOutOfBand(dst []byte, now time.Time, msg []byte) []byte {
	if len(msg) > MaxUnreliable {
		return dst
	}
	c.advance(now)
	start, number := len(dst), c.outOfBandNext
	c.outOfBandNext++
	dst = appendHeader(dst, kindOutOfBand, c.remoteID, number)
	dst, _ = c.acks.appendFrame(dst, start+c.mtu.limit-tagSize-unreliableFrameSize(len(msg)), holdNone)
	dst = append(appendUnreliableHeader(dst, len(msg)), msg...)
	return c.seal(dst, start, number)
}

func (c *Conn) runTimers() {
	f, rtt := &c.flight, &c.congestion.RTT
	if f.verdictAt <= c.now {
		c.giveVerdicts()
	}
	if f.resendAt(rtt) <= c.now {
		c.requeueSentBefore(c.now - rtt.ResendInterval(0))
		f.timerFrom, f.backoff = c.now, min(f.backoff+1, congestion.MaxBackoff)
	}
	shrunk := c.mtu.advance(c.now)
	if shrunk {
		c.restart(*rtt) // the losses came from the packets' size, and say nothing about the path's rate
	}
	c.unreliable.dropStale(c.now)
	c.out.ExpireRepeats(c.now, rtt.ResendInterval(0))
	if c.tidyAt <= c.now { // free what a past burst of traffic left behind
		c.tidyAt = c.now + 2*time.Second
		c.in.Tidy()
		c.out.Tidy()
		c.unreliable.tidy()
		f.packets.Shrink()
	}
}

// appendStream fills the packet with lost data, new data and copies, in that
// order of priority. The first two need congestion control's permission.
func (c *Conn) appendStream(dst []byte, end int, permitted bool, p *sentPacket) []byte {
	c.plan.Reset(end - len(dst))
	if permitted { // a piece is repeated only if its copy will fit beside any ack
		c.out.PlanData(c.now, &c.plan, c.mtu.limit-headerSize-maxAckSize-stream.HeaderSize-tagSize)
	}
	if policy, ok := c.repeatPolicy(); ok {
		c.out.PlanRepeats(c.now, &c.plan, policy, c.Rate())
	}
	spans := c.plan.Spans()
	for i, s := range spans {
		dst = c.out.AppendData(appendSegmentHeader(dst, s, i == len(spans)-1), s)
	}
	p.spanCount = uint8(copy(p.spans[:], spans))
	return dst
}

func (c *Conn) seal(dst []byte, start int, number uint64) []byte {
	if c.trace != nil {
		c.traceSent(number, dst[start+headerSize:])
	}
	dst = c.sealer.seal(dst, start, number)
	c.totals.PacketsOut++
	c.totals.BytesOut += uint64(len(dst) - start)
	return dst
}

func (c *Conn) track(p *sentPacket) {
	if c.flight.packets.Len() == maxSentPackets {
		c.giveFirstVerdict()
	}
	c.flight.add(p)
	if p.inFlight {
		c.congestion.OnSent(int(p.size), c.flight.bytes)
	}
}
