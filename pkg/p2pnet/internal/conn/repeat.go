package conn

import "time"

const (
	// Only a sender of small messages, with few of them unacknowledged, repeats.
	maxRepeatSize    = 600
	maxRepeatBacklog = 8 << 10
	maxRepeatEntries = 64

	maxCopies = 4
	// residualLoss is the share of messages that may lose every copy.
	residualLoss = 5e-4
	// lossMemory is how long after its last loss a link counts as lossy.
	lossMemory = 15 * time.Second

	// A copy rides on other packets after minRepeatGap, and makes its own after
	// repeatInterval. Copies sent together would be lost together.
	minRepeatGap   = 4 * time.Millisecond
	repeatInterval = 25 * time.Millisecond
	// outageTime is how long overdue data rides in every packet.
	outageTime = 600 * time.Millisecond

	maxRepeatRate  = 48 << 10 // bytes a second
	maxRepeatBurst = 16 << 10

	minSuspension = time.Second
	maxSuspension = 32 * time.Second
)

// repeater sends small pieces of the stream again before they are known to be
// lost. Scattered losses get a few copies of everything. Long runs of loss
// would swallow those, so once an ack is overdue all unacknowledged data rides
// in every packet, and the first one through repairs the whole run.
type repeater struct {
	disabled bool
	recent   ring[repeatable]

	budget   float64 // bytes
	budgetAt instant

	suspendedUntil instant
	suspension     time.Duration
}

type repeatable struct {
	span
	firstAt, lastAt instant
	copies          int
}

func newRepeater(disabled bool) repeater {
	return repeater{disabled: disabled, budget: maxRepeatBurst, suspendedUntil: longAgo}
}

// onSent takes a new piece, if a copy of it will fit beside any ack in a packet of the given size.
func (r *repeater) onSent(now instant, s span, packetSize int) {
	room := packetSize - headerSize - maxAckSize - reliableHeaderSize - tagSize
	if !r.disabled && s.len() <= min(maxRepeatSize, room) && r.recent.size < maxRepeatEntries {
		*r.recent.push() = repeatable{span: s, firstAt: now, lastAt: now}
	}
}

// onResent gives resent data a fresh allowance of copies.
func (r *repeater) onResent(now instant, s span) {
	for i := range r.recent.size {
		if e := r.recent.at(i); e.start < s.end && s.start < e.end {
			e.lastAt, e.copies, e.resends = now, 0, s.resends
		}
	}
}

// forgetAcked drops the pieces that have arrived. The stream frees its acknowledged
// prefix, so a piece that has arrived in part is cut down to the bytes that still exist.
func (r *repeater) forgetAcked(acked *coverage) {
	for r.recent.size > 0 && acked.covers(r.recent.at(0).span) {
		r.recent.pop()
	}
	if r.recent.size > 0 { // the pieces are in stream order, so only the first can be in the prefix
		first := r.recent.at(0)
		first.start = max(first.start, acked.prefix)
	}
}

func (r *repeater) forgetSentBefore(t instant) {
	for r.recent.size > 0 && r.recent.at(0).firstAt < t {
		r.recent.pop()
	}
}

// suspend stops repeats on a congested link, for twice as long each time that
// the congestion comes back with them.
func (r *repeater) suspend(now instant) {
	switch {
	case now > r.suspendedUntil+lossMemory/3:
		r.suspension = minSuspension
	case now > r.suspendedUntil:
		r.suspension = min(2*r.suspension, maxSuspension)
	}
	r.suspendedUntil = now + r.suspension
}

// A repeatPolicy says when each piece is wanted again.
type repeatPolicy struct {
	copies    int
	overdueAt instant
}

// dueAt returns when e is wanted, if copies must be gap apart.
func (p repeatPolicy) dueAt(e *repeatable, gap time.Duration) instant {
	if e.copies < p.copies {
		return e.lastAt + gap
	}
	return max(e.lastAt+gap, p.overdueAt)
}

// repeatPolicy reports false if nothing is to be repeated.
func (c *Conn) repeatPolicy() (repeatPolicy, bool) {
	r := &c.repeats
	lossy := c.now-c.losses.lastAt < lossMemory
	if r.recent.size == 0 || !lossy && c.flight.backoff == 0 || c.now < r.suspendedUntil ||
		c.Written()-c.Acked() > maxRepeatBacklog || c.flight.bytes >= c.congestion.window {
		return repeatPolicy{}, false
	}
	p := repeatPolicy{overdueAt: r.recent.at(0).firstAt + c.rtt.resendInterval(0)}
	if lossy {
		// Runs are counted, not packets: a run costs one repair, however long.
		long := c.losses.recent(longHistory)
		if long.missing > 2*long.runs { // runs this long swallow the copies
			p.overdueAt = min(p.overdueAt, r.recent.at(0).firstAt+c.rtt.smoothed+maxAckDelay)
		}
		rate := max(c.losses.recent(shortHistory).runRate(), long.runRate())
		if c.losses.young() {
			rate = max(rate, c.acks.received.tally(0, c.acks.received.next, shortHistory).runRate())
		}
		for residual := rate; residual > residualLoss && p.copies < maxCopies; residual *= rate {
			p.copies++
		}
	}
	return p, true
}

// repeatAt returns when a copy needs a packet of its own.
func (c *Conn) repeatAt() instant {
	at := never
	if policy, ok := c.repeatPolicy(); ok {
		for i := range c.repeats.recent.size {
			if e := c.repeats.recent.at(i); !c.out.acked.covers(e.span) {
				at = min(at, policy.dueAt(e, repeatInterval))
			}
		}
	}
	return at
}

// planRepeats adds the copies that are due to the packet, oldest first.
func (c *Conn) planRepeats(room int) {
	policy, ok := c.repeatPolicy()
	if !ok {
		return
	}
	r := &c.repeats
	r.budget = min(r.budget+(c.now-r.budgetAt).Seconds()*float64(min(c.Rate()/4, maxRepeatRate)), maxRepeatBurst)
	r.budgetAt = c.now
	for i := range r.recent.size {
		e := r.recent.at(i)
		if policy.dueAt(e, minRepeatGap) > c.now || c.out.acked.covers(e.span) {
			continue
		}
		if r.budget > 0 { // otherwise the copy is forfeited
			if e.len() > c.planRoom(room, c.plan.joins(e.span)) {
				return
			}
			c.plan.add(e.span)
			r.budget -= float64(e.len())
			c.totals.Repeats++
		}
		e.lastAt = c.now
		e.copies++
	}
}
