package conn

import (
	"fmt"
	"time"
)

const (
	maxSpansPerPacket = 3
	// maxSentPackets bounds what a peer that never acknowledges makes us keep.
	maxSentPackets = 8192
	maxWrittenOff  = 64
)

// sentPacket is what must be undone if a packet is lost.
type sentPacket struct {
	at        instant
	ackEnd    uint64 // it acknowledged the packets below; 0 if it held no whole ack
	spans     [maxSpansPerPacket]span
	load      int32 // bytes in flight once it had left
	size      uint16
	streamed  uint16 // how much of size counts as reliable data
	spanCount uint8
	window    bool // it held a window frame
	inFlight  bool // it counts against the congestion window, and the resend timer waits for it
	probe     bool // it tests a packet size, so its loss says nothing about congestion
	acked     bool
}

// writtenOff is a packet that was judged lost, but may only be late.
type writtenOff struct {
	sentPacket
	number uint64
}

// flight tracks sent packets until each is judged delivered or lost. Verdicts
// fall in packet order, and a loss needs a later packet to have arrived. The
// resend timer only abandons packets: it resends their data without a verdict.
type flight struct {
	packets ring[sentPacket]
	first   uint64 // the number of packets.at(0)
	oldest  uint64 // no packet below is in flight
	ackEnd  uint64 // one more than the highest number acknowledged
	late    ring[writtenOff]

	bytes, streamed int // in flight: all, and the reliable share

	measureFrom uint64        // earlier packets say nothing about the path
	reorder     time.Duration // how late packets have been seen to arrive
	judgeAt     instant       // when the first packet will count as lost
	ackedAt     instant       // when the peer last acknowledged something new
	timerFrom   instant
	backoff     int
}

func (f *flight) next() uint64 { return f.first + uint64(f.packets.size) }

func (f *flight) packet(number uint64) *sentPacket { return f.packets.at(int(number - f.first)) }

func (f *flight) add(p *sentPacket) {
	if p.inFlight {
		f.bytes += int(p.size)
		f.streamed += int(p.streamed)
	}
	p.load = int32(f.bytes)
	*f.packets.push() = *p
}

func (f *flight) land(p *sentPacket) {
	if p.inFlight {
		p.inFlight = false
		f.bytes -= int(p.size)
		f.streamed -= int(p.streamed)
	}
}

func (f *flight) oldestInFlight() *sentPacket {
	for f.oldest = max(f.oldest, f.first); f.oldest < f.next(); f.oldest++ {
		if p := f.packet(f.oldest); p.inFlight {
			return p
		}
	}
	return nil
}

func (f *flight) checkAck(a *ack) error {
	if len(a.ranges) > 0 && a.largest() >= f.next() {
		return fmt.Errorf("ack for packet %d, which was never sent", a.largest())
	}
	return nil
}

// onAck applies an ack that passed checkAck.
func (c *Conn) onAck(a *ack) {
	f := &c.flight
	progress, landed := false, 0
	for i := len(a.ranges) - 1; i >= 0; i-- {
		for n := max(a.ranges[i].start, f.first); n < a.ranges[i].end; n++ {
			if p := f.packet(n); !p.acked {
				progress = true
				if p.inFlight {
					landed += int(p.size)
				}
				c.onDelivered(p)
			}
		}
	}
	if pardoned := c.pardonLate(a); !progress && !pardoned {
		return
	}
	f.backoff, f.ackedAt = 0, c.now
	if landed > 0 {
		f.timerFrom = c.now
	}
	if largest := a.largest(); largest >= f.ackEnd {
		f.ackEnd = largest + 1
		if largest >= max(f.first, f.measureFrom) && a.hold != holdNone {
			c.measure(largest, time.Duration(a.hold)*holdUnit)
		}
	}
	c.congestion.onAcked(c.now, landed, f.ackEnd, f.next(), &c.rtt)
	c.out.data.discard(c.out.acked.prefix)
	c.repeats.forgetAcked(&c.out.acked)
	c.judge()
}

func (c *Conn) onDelivered(p *sentPacket) {
	p.acked = true
	c.flight.land(p)
	c.mtu.onDelivered(int(p.size))
	c.acks.onConfirmed(p.ackEnd)
	for _, s := range p.spans[:p.spanCount] {
		c.out.onAcked(s)
	}
}

func (c *Conn) measure(number uint64, hold time.Duration) {
	p := c.flight.packet(number)
	sample := c.now - p.at - hold
	if sample < 0 {
		return
	}
	c.rtt.add(c.now, p.at, max(sample, time.Microsecond))
	c.congestion.bulk = c.sendsBulk()
	if c.congestion.onSample(c.now, number, int(p.load), c.flight.next(), &c.rtt) {
		c.repeats.suspend(c.now)
	}
}

// sendsBulk reports whether more reliable data waits than the window holds, and
// is what fills it: a game that overloads its link falls behind too.
func (c *Conn) sendsBulk() bool {
	return c.Written()-c.Acked() > uint64(max(initialWindow, c.congestion.window)) && c.out.pending() &&
		2*c.flight.streamed >= c.flight.bytes && c.unreliable.empty()
}

// pardonLate takes back the verdict on packets that arrived after all, and
// waits longer for the next ones.
func (c *Conn) pardonLate(a *ack) (pardoned bool) {
	f := &c.flight
	ranges := a.ranges
	for i := f.late.size - 1; i >= 0; i-- {
		w := f.late.at(i)
		for len(ranges) > 0 && ranges[0].start > w.number {
			ranges = ranges[1:]
		}
		if len(ranges) == 0 {
			break
		}
		if w.number < ranges[0].end && c.losses.pardon(w.number) {
			pardoned = true
			c.onDelivered(&w.sentPacket)
			c.congestion.pardon()
			lateness := c.now - w.at - c.rtt.smoothed
			f.reorder = min(max(f.reorder, lateness*5/4), c.rtt.smoothed/2+maxAckDelay)
		}
	}
	return pardoned
}

// judge gives every verdict that is due.
func (c *Conn) judge() {
	f := &c.flight
	patience := max(c.rtt.smoothed, c.rtt.latest) + max(f.reorder, c.rtt.smoothed/16, time.Millisecond)
	for f.judgeAt = never; f.first < f.ackEnd; c.judgeFirst() {
		if p := f.packets.at(0); !p.acked && c.now < p.at+patience {
			f.judgeAt = p.at + patience
			return
		}
	}
}

func (c *Conn) judgeFirst() {
	f := &c.flight
	p, number := f.packets.at(0), f.first
	c.abandon(p)
	c.mtu.onVerdict(int(p.size), p.probe, p.acked)
	measured := number >= f.measureFrom && !p.probe
	lost := measured && !p.acked
	c.losses.record(c.now, number, lost)
	if lost {
		if f.late.size == maxWrittenOff {
			f.late.pop()
		}
		*f.late.push() = writtenOff{*p, number}
		f.reorder -= f.reorder / 128
		if number >= c.congestion.cutAt {
			c.congestion.steering.onLost()
		}
		if c.lossIsCongestion() {
			c.repeats.suspend(c.now)
		}
	}
	if measured {
		c.congestion.onVerdict(number, p, f.next(), c.rtt.smoothed)
	}
	f.packets.pop()
	f.first++
}

// abandon stops waiting for a packet and queues what it held again.
func (c *Conn) abandon(p *sentPacket) {
	if !p.inFlight {
		return
	}
	c.flight.land(p)
	c.mtu.onLost(c.now, int(p.size), c.rtt.resendInterval(0))
	c.in.windowLost = c.in.windowLost || p.window
	for _, s := range p.spans[:p.spanCount] {
		c.out.onLost(s)
	}
}

func (c *Conn) abandonSentBefore(t instant) {
	for p := c.flight.oldestInFlight(); p != nil && p.at <= t; p = c.flight.oldestInFlight() {
		c.abandon(p)
	}
}

// resendAt returns when the resend timer runs out. It starts again with each
// ack of data, since a queue that grows is not a loss.
func (c *Conn) resendAt() instant {
	p := c.flight.oldestInFlight()
	if p == nil {
		return never
	}
	return max(p.at, c.flight.timerFrom) + c.rtt.resendInterval(c.flight.backoff)
}

func (c *Conn) onResendTimer() {
	c.abandonSentBefore(c.now - c.rtt.resendInterval(0))
	c.flight.timerFrom = c.now
	c.flight.backoff = min(c.flight.backoff+1, maxBackoff)
}
