package conn

import (
	"encoding/binary"
	"slices"
	"time"
)

const (
	keepaliveInterval = 500 * time.Millisecond
	// After silenceTime without a packet, keepalives go every probeInterval.
	silenceTime   = time.Second
	probeInterval = 250 * time.Millisecond

	maxWindowFrameSize = 1 + binary.MaxVarintLen64
)

// Deadline returns when AppendPacket next has work. If it has some already,
// that is the latest time that the connection was given.
func (c *Conn) Deadline() time.Time {
	at := min(c.unreliableAt(), c.reliableAt(), c.controlAt(), c.flight.judgeAt, c.resendAt(), c.mtu.deadline())
	return c.epoch.Add(max(at, c.now))
}

// unreliableAt returns when an unreliable message may leave. Only their own
// kind holds them up, so they pass bulk data.
func (c *Conn) unreliableAt() instant {
	if c.unreliable.empty() || c.flight.bytes-c.flight.streamed >= c.congestion.window {
		return never
	}
	return c.now + c.pacer.wait(-overdraft, c.pacingRate())
}

// reliableAt returns when reliable data may leave. It yields to unreliable
// messages, except for a quarter of the window.
func (c *Conn) reliableAt() instant {
	f, window := &c.flight, c.congestion.bulkWindow()
	if !c.out.pending() || f.bytes >= window && f.streamed >= window/4 || f.backoff > 0 && f.streamed >= silentWindow {
		return never
	}
	floor := 0.0
	if c.Written()-c.Acked() <= maxRepeatBacklog {
		floor = -overdraft
	}
	return c.now + c.pacer.wait(floor, c.pacingRate())
}

// controlAt returns when a packet must leave even if it has no new data.
func (c *Conn) controlAt() instant {
	if c.in.windowDue() {
		return c.now
	}
	return min(c.acks.dueAt, c.keepaliveAt(), c.repeatAt())
}

func (c *Conn) keepaliveAt() instant {
	if c.fixedPeer != nil && c.fixedPeer.rounds >= hurriedRounds {
		return c.elicitedAt + probeInterval
	}
	return min(c.elicitedAt+keepaliveInterval, max(c.elicitedAt+probeInterval, c.heardAt+silenceTime))
}

// AppendPacket runs the timers, then appends one packet to dst, or nothing if
// there is nothing to send yet.
func (c *Conn) AppendPacket(dst []byte, now time.Time) []byte {
	c.advance(now)
	c.runTimers()
	if size := c.mtu.nextProbe(c.now, &c.rtt); size > 0 {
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

	p := sentPacket{at: c.now, window: c.in.windowDue()}
	if p.window {
		c.in.advertised, c.in.windowLost = c.in.limit(), false
		dst = binary.AppendUvarint(append(dst, frameWindow), c.in.advertised)
	}
	if unreliable {
		dst = c.unreliable.appendFrames(dst, end, c.mtu.limit, number)
	}
	beforeStream := len(dst)
	dst = c.appendStream(dst, end, reliable, &p)
	if p.spanCount > 0 {
		p.streamed = uint16(len(dst) - beforeStream)
		if !unreliable {
			p.streamed = uint16(len(dst) - start + tagSize)
		}
	}

	switch {
	case len(dst) > afterAck:
		p.inFlight, c.elicitedAt = true, c.now
	case c.keepaliveAt() <= c.now:
		dst, c.elicitedAt = append(dst, framePing), c.now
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
	c.track(&sentPacket{at: c.now, size: uint16(size), probe: true})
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
	if c.flight.judgeAt <= c.now {
		c.judge()
	}
	if c.resendAt() <= c.now {
		c.onResendTimer()
	}
	if c.mtu.advance(c.now) {
		c.restart() // the losses came from the packets' size, and say nothing about the path's rate
	}
	c.unreliable.dropStale(c.now)
	c.repeats.forgetSentBefore(c.now - c.rtt.resendInterval(0) - outageTime)
	if c.tidyAt <= c.now {
		c.tidy()
	}
}

// tidy frees what a past burst of traffic left behind.
func (c *Conn) tidy() {
	c.tidyAt = c.now + 2*time.Second
	c.in.tidy()
	c.out.data.chunks.shrink()
	c.unreliable.messages.shrink()
	c.flight.packets.shrink()
}

// appendStream fills the packet with lost data, new data and copies, in that
// order of priority. The first two need congestion control's permission.
func (c *Conn) appendStream(dst []byte, end int, permitted bool, p *sentPacket) []byte {
	room := end - len(dst)
	c.plan = c.plan[:0]
	for permitted && len(c.out.lost) > 0 && c.planRoom(room, false) > 0 {
		s := c.out.takeLost(c.planRoom(room, false))
		c.plan.add(s)
		c.repeats.onResent(c.now, s)
		c.totals.Resends++
	}
	if size := c.planRoom(room, false); permitted && size > 0 && c.out.unsent() > 0 {
		s := c.out.takeNew(size)
		c.plan.add(s)
		c.repeats.onSent(c.now, s, c.mtu.limit)
	}
	c.planRepeats(room)
	for i, s := range c.plan {
		dst = c.out.data.appendTo(appendSegmentHeader(dst, s, i == len(c.plan)-1), s.start, s.len())
	}
	p.spanCount = uint8(copy(p.spans[:], c.plan))
	return dst
}

// planRoom returns how many more bytes of the stream fit into room, either
// joined to a frame that is planned already or in a new one.
func (c *Conn) planRoom(room int, joined bool) int {
	frames := len(c.plan)
	if !joined {
		frames++
	}
	if frames > maxSpansPerPacket {
		return 0
	}
	for _, s := range c.plan {
		room -= s.len()
	}
	return room - frames*reliableHeaderSize - (frames-1)*reliableLengthSize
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
	if c.flight.packets.size == maxSentPackets {
		c.judgeFirst()
	}
	c.flight.add(p)
	if p.inFlight {
		c.pacer.credit = max(c.pacer.credit-float64(p.size), -overdraft-MaxPacket)
		c.congestion.onSent(c.flight.bytes)
	}
}
