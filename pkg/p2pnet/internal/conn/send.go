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
	// silentWindow bounds reliable data while the resend timer backs off. If other connections
	// fall silent at the same time, their uplink has probably overflowed, and resending much would do that again.
	silentWindow, sharedSilentWindow = 16 * MaxPacket, 2 * MaxPacket
)

// Deadline returns when AppendPacket next has work. If it has some already,
// that is the latest time that the connection was given.
func (c *Conn) Deadline() time.Time {
	at := min(c.controlAt(), c.flight.verdictAt, c.flight.resendAt(&c.congestion.RTT), c.mtu.deadline())
	for _, dataAt := range [...]instant{c.unreliableAt(), c.eventsAt(), c.backlogAt()} {
		if dataAt > c.now || c.seat.wants == 0 { // otherwise the uplink's deadline covers it
			at = min(at, dataAt)
		}
	}
	return c.start.Add(max(at, c.now))
}

// ready returns the classes of data that this connection's own window and pacing let go now.
func (c *Conn) ready() (set classSet) {
	if c.unreliableAt() <= c.now {
		set = 1 << classMotion
		if !c.unreliable.normal.empty() {
			set = 1 << classUnreliable
		}
	}
	if c.eventsAt() <= c.now {
		set |= 1 << classEvents
	}
	switch {
	case c.backlogAt() > c.now:
	case c.lanes.nextBacklog().number == BulkLane:
		set |= 1 << classBulk
	default:
		set |= 1 << classBacklog
	}
	return set
}

// unreliableAt returns when an unreliable message may leave. Only other unreliable
// messages count against its window, so it overtakes bulk data.
func (c *Conn) unreliableAt() instant {
	if c.unreliable.empty() || c.flight.bytes-c.flight.reliable >= c.congestion.Window() {
		return never
	}
	return c.now + c.congestion.PacingDelay(true)
}

// eventsAt returns when the light lanes may send. Other lanes' backlogs do not count against their window.
func (c *Conn) eventsAt() instant {
	if c.lanes.find(func(l *Lane) bool { return l.out.Pending() && l.light() }) == nil {
		return never
	}
	return c.reliableAt(c.backlogInFlight(), true)
}

// backlogAt returns when the other lanes may send.
func (c *Conn) backlogAt() instant {
	if c.lanes.nextBacklog() == nil {
		return never
	}
	return c.reliableAt(0, false)
}

func (c *Conn) backlogInFlight() (bytes int) {
	for _, l := range c.lanes.used {
		if !l.light() {
			bytes += c.flight.byLane[l.number]
		}
	}
	return bytes
}

// reliableAt returns when reliable data may leave, if that many of the bytes in flight are not counted.
// It yields to unreliable messages, except for a quarter of the window.
func (c *Conn) reliableAt(uncounted int, urgent bool) instant {
	f, window := &c.flight, c.congestion.ReliableWindow()
	all, reliable := f.bytes-uncounted, f.reliable-uncounted
	if all >= window && reliable >= window/4 || f.backoff > 0 && reliable >= f.silentWindow {
		return never
	}
	return c.now + c.congestion.PacingDelay(urgent)
}

// controlAt returns when a packet must leave even if it has no new data.
func (c *Conn) controlAt() instant {
	if c.lanes.limitDue() != nil {
		return c.now
	}
	at := min(c.acks.dueAt, c.keepalive.dueAt())
	if policy, ok := c.repeatPolicy(); ok {
		for _, l := range c.lanes.used {
			if c.mayRepeat(l) {
				at = min(at, l.out.RepeatAt(policy))
			}
		}
	}
	return at
}

func (c *Conn) mayRepeat(l *Lane) bool { return l.out.CanRepeat(c.now) && l.light() }

// repeatPolicy reports false if nothing is to be repeated.
func (c *Conn) repeatPolicy() (stream.RepeatPolicy, bool) {
	f, rtt := &c.flight, &c.congestion.RTT
	switch {
	case c.lanes.find(c.mayRepeat) == nil || f.bytes-c.backlogInFlight() >= c.congestion.Window():
		return stream.RepeatPolicy{}, false
	case c.now-f.losses.lastAt < lossMemory:
		return f.losses.repeatPolicy(rtt, &c.acks.received), true
	case f.mostlyBulk() && f.losses.fewSamples(): // the link may yet prove lossy, and a copy costs no packet
		return stream.RepeatPolicy{Copies: 1, Overdue: rtt.ResendInterval(0)}, true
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
	permitted := c.seat.permit(c.ready())
	if permitted == 0 && c.controlAt() > c.now {
		return dst
	}
	unreliable := permitted.has(classUnreliable) || permitted.has(classMotion)

	start, number := len(dst), c.flight.next()
	end := start + c.mtu.limit - tagSize
	dst = appendHeader(slices.Grow(dst, MaxPacket), kindRegular, c.remoteID, number)
	ackRoom := end
	if unreliable {
		ackRoom -= maxWindowFrameSize + c.unreliable.next().roomNeeded(c.mtu.limit)
	}
	dst, wholeAck := c.acks.appendFrame(dst, ackRoom, c.acks.hold(c.now))
	afterAck := len(dst)

	p := sentPacket{number: number, at: c.now}
	if l := c.lanes.limitDue(); l != nil {
		p.hasLimit, p.limitLane = true, l.number
		dst = appendLimit(dst, limit{l.number, l.in.Advertise()})
	}
	if unreliable {
		dst = c.unreliable.appendFrames(dst, end, c.mtu.limit, number)
	}
	beforeStream := len(dst)
	dst = c.appendStreams(dst, end, permitted, &p)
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
	c.seat.onSent(c.now, &p, permitted)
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
		f.silentWindow = silentWindow
		if c.seat.onTimeout(c.now) {
			f.silentWindow = sharedSilentWindow
		}
	}
	shrunk := c.mtu.advance(c.now)
	if shrunk {
		c.restart(*rtt) // the losses came from the packets' size, and say nothing about the path's rate
	}
	c.unreliable.dropStale(c.now)
	for _, l := range c.lanes.used {
		l.out.ExpireRepeats(c.now, rtt.ResendInterval(0))
	}
	if c.tidyAt <= c.now { // free what a past burst of traffic left behind
		c.tidyAt = c.now + 2*time.Second
		for _, l := range c.lanes.used {
			l.in.Tidy()
			l.out.Tidy()
		}
		c.unreliable.tidy()
		f.packets.Shrink()
	}
}

// appendStreams fills the packet from the light lanes, and then from the backlog whose turn it is. Each lane sends
// lost data, new data and copies, in that order. The first two need their class to be permitted.
func (c *Conn) appendStreams(dst []byte, end int, permitted classSet, p *sentPacket) []byte {
	c.plan.Reset(end - len(dst))
	// A piece is repeated only if its copy will fit beside any ack.
	repeatRoom := c.mtu.limit - headerSize - maxAckSize - stream.HeaderSize - tagSize
	for _, l := range c.lanes.used {
		if !l.light() {
			continue
		}
		if permitted.has(classEvents) {
			l.out.PlanData(c.now, &c.plan, repeatRoom)
		}
		if policy, ok := c.repeatPolicy(); ok && c.mayRepeat(l) {
			l.out.PlanRepeats(c.now, &c.plan, policy, c.congestion.Rate())
		}
		p.takePlan(l.number, &c.plan)
	}
	if permitted.has(classBacklog) || permitted.has(classBulk) {
		l := c.lanes.nextBacklog()
		l.out.PlanData(c.now, &c.plan, repeatRoom)
		c.lanes.charge(l, p.takePlan(l.number, &c.plan))
	}
	for i, s := range p.spans[:p.spanCount] {
		dst = c.Lane(p.lanes[i]).out.AppendData(appendSegmentHeader(dst, p.lanes[i], s, i == int(p.spanCount)-1), s)
	}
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
