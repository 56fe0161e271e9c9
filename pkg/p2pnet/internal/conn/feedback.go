package conn

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

// This file passes the fate of each sent packet on to the lanes, the congestion controller, the uplink and the MTU finder.

// onAck applies an ack that passed checkAck.
func (c *Conn) onAck(a *ack) {
	f := &c.flight
	progress, freed := false, 0
	for p := range f.newlyAcked(a) {
		progress = true
		freed += f.remove(p)
		c.onDelivered(p)
	}
	for p := range f.spuriousLosses(c.now, a, c.RTT()) {
		progress = true
		c.onDelivered(p)
		c.congestion.OnSpuriousLoss()
	}
	if !progress {
		return
	}
	f.backoff, f.ackedAt = 0, c.now
	if freed > 0 {
		f.timerFrom = c.now
	}
	if largest := a.largest(); largest >= f.ackEnd {
		f.ackEnd = largest + 1
		if largest >= max(f.first, f.measureFrom) && a.hold != holdNone {
			c.measure(f.packet(largest), time.Duration(a.hold)*holdUnit)
		}
	}
	c.congestion.OnAck(c.now, freed, f.ackEnd, f.next())
	for _, l := range c.lanes.used {
		l.out.FreeAcked()
	}
	c.giveVerdicts()
}

func (c *Conn) onDelivered(p *sentPacket) {
	p.acked = true
	c.mtu.onDelivered(int(p.size))
	c.seat.onDelivered(p)
	c.acks.onConfirmed(p.ackEnd)
	for i, s := range p.spans[:p.spanCount] {
		c.Lane(p.lanes[i]).out.OnAcked(s)
	}
}

// measure takes the round trip of a packet whose ack the peer held back for that long.
func (c *Conn) measure(p *sentPacket, hold time.Duration) {
	trip := c.now - p.at - hold
	if trip < 0 {
		return
	}
	// A game that overloads its link has a backlog too. It is bulk only if reliable data is what fills the window.
	bulk := c.Totals().Queued() > max(congestion.InitialWindow, c.congestion.Window()) && c.lanes.nextBacklog() != nil &&
		2*c.flight.reliable >= c.flight.bytes && c.unreliable.empty()
	queued := c.congestion.OnSample(c.now, p.forCongestion(), max(trip, time.Microsecond), bulk, c.flight.next())
	c.seat.onSample(c.now, p, &c.congestion.RTT)
	if queued {
		c.suspendRepeats()
		c.seat.motion.onQueue(c.now)
	}
}

func (c *Conn) giveVerdicts() {
	for patience := c.flight.patience(&c.congestion.RTT); c.flight.verdictDue(c.now, patience); {
		c.giveFirstVerdict()
	}
}

func (c *Conn) giveFirstVerdict() {
	f := &c.flight
	p := f.packets.At(0)
	c.requeue(p)
	c.mtu.onVerdict(int(p.size), p.probe, p.acked)
	lost := f.record(c.now, p)
	if lost && (c.congestion.RTT.ShowsQueue() || f.losses.heavy()) {
		c.suspendRepeats() // the loss looks like congestion, which copies make worse
	}
	if f.measures(p) {
		c.congestion.OnVerdict(p.forCongestion(), p.acked, f.next())
		c.seat.onVerdict(c.now, p)
	}
	f.dropFirst()
}

// suspendRepeats spares the copies that ride beside bulk, since they only take its place.
func (c *Conn) suspendRepeats() {
	if !c.flight.mostlyBulk() {
		c.lanes.suspendRepeats(c.now)
	}
}

// requeue stops waiting for a packet that is in flight, and queues what it held again.
func (c *Conn) requeue(p *sentPacket) {
	if !p.inFlight {
		return
	}
	c.flight.remove(p)
	c.mtu.onLost(c.now, int(p.size), c.congestion.RTT.ResendInterval(0))
	if p.hasLimit {
		c.Lane(p.limitLane).in.OnLimitLost()
	}
	for i, s := range p.spans[:p.spanCount] {
		c.Lane(p.lanes[i]).out.OnLost(s)
	}
}

func (c *Conn) requeueSentBefore(t instant) {
	for p := c.flight.oldestInFlight(); p != nil && p.at <= t; p = c.flight.oldestInFlight() {
		c.requeue(p)
	}
}

// restart resends what is in flight, and forgets the losses so far and all that followed from them.
func (c *Conn) restart(rtt congestion.RTT) {
	c.requeueSentBefore(never)
	c.flight.restart(c.now)
	c.congestion = congestion.New(rtt, c.flight.next())
	for _, l := range c.lanes.used {
		l.out.ResetRepeats()
	}
	c.keepalive.sentAt = longAgo
}
