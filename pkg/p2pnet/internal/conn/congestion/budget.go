package congestion

import (
	"math"
	"time"
)

const (
	// HeaderSize is what IPv4 and UDP add to each packet.
	HeaderSize = 28
	minRate    = 4000 // bytes a second
	// No uplink is so narrow that less than this overflows it, so loss at such a rate has another cause.
	leastOverload = 24_000

	// After a cut the rate grows by slowGrowth a window. Once it is well past the capacity
	// that was measured, that figure must be out of date, and the step grows too, up to fastGrowth.
	slowGrowth, fastGrowth = 0.01, 0.5
	pastCapacity           = 1.1
	// The rate runs no further than this ahead of what arrives, which bounds the loss when it passes the capacity.
	headroom = 1.3

	// A cut goes deep enough to empty the queue in drainTime, but no deeper than deepestCut.
	drainTime  = 400 * time.Millisecond
	deepestCut = 0.7
	// A queue that this many cuts in a row have not shortened belongs to another program.
	futileCuts = 3

	// A budget that has held nothing back for this long is lifted.
	budgetLifetime = 10 * time.Second
)

// A Budget finds the rate of a bottleneck that a peer's links share, such as a host's home uplink.
//
// A link's own Controller cannot do that. Each link has too small a part in the queue to empty it, and
// cannot go below one packet a round trip. The budget is unlimited until delay or loss rises on all links
// together. One slow player therefore never sets it.
type Budget struct {
	rate     float64 // bytes a second, headers included; 0 while there is no limit
	capacity float64 // what the bottleneck carried before the last cut
	step     float64
	sent     float64       // a moving average, kept while the rate grows
	cutAt    instant       // packets sent before this say nothing about the present rate
	lag      time.Duration // how long the traffic takes to follow a cut
	heldAt   instant       // when the rate last held a packet back

	delay delayWatch
	loss  lossWatch
	stall stallWatch

	// The unbroken run of windows that have shown a queue.
	queued     bool
	lastQueue  time.Duration
	futile     int
	rateBefore float64
}

// Rate returns the bytes a second that the links may send together, or 0 if there is no limit.
func (b *Budget) Rate() float64 { return b.rate }

// OnHeld says that the rate is holding a packet back. Only such a rate is raised.
func (b *Budget) OnHeld(now instant) { b.heldAt = now }

// OnDelivered takes a packet that was acknowledged.
func (b *Budget) OnDelivered(f *Flow, size int) { b.delay.addDelivered(f, size+HeaderSize) }

// OnSample takes the link's round-trip estimate, just after the packet that left at sentAt has updated it.
func (b *Budget) OnSample(now instant, f *Flow, sentAt instant, size int, rtt *RTT) {
	f.near = rtt.base < nearPath
	if b.delay.silence(now) > outageSilence+rtt.Smoothed {
		b.loss.restart(now)
	}
	if sentAt >= b.cutAt {
		b.delay.addSample(f, size+HeaderSize, rtt)
	}
	if w, ended := b.delay.endWindow(now); ended {
		b.onWindow(now, w)
	}
}

func (b *Budget) onWindow(now instant, w delayWindow) {
	wasQueued := b.queued
	b.loss.peak = max(b.loss.peak, w.delivered)
	b.queued = w.shared
	switch {
	case w.shared && !wasQueued && !b.probing() && !b.loss.heavy(): // one window may be a passing spike, as when Wi-Fi scans
	case w.shared:
		b.cutQueue(now, w)
	case b.rate == 0:
	case b.lastQueue > 0:
		b.rate = max(b.rate, undershoot*b.capacity)
	case b.stall.suspected():
		b.rate, b.capacity = b.stall.next(b.rate, b.capacity)
	case now-b.heldAt > budgetLifetime:
		b.rate = 0
	case b.heldAt >= w.start && !b.loss.suspect:
		b.grow(w.delivered/(1-b.loss.random), now-w.start)
	}
	if !w.shared {
		b.lastQueue, b.futile = 0, 0
		b.stall.onClear(w.delivered)
	}
}

// OnQueue says that a single link's own controller has found a queue. That controller empties
// it before a whole window can show it, and then fills it again, so the budget takes its word.
func (b *Budget) OnQueue(now instant) {
	if peak := max(b.loss.peak, b.delay.last.delivered); now > b.cutAt && peak > 0 {
		b.stall.onCut(b.rate, b.capacity, peak, 0)
		b.cut(now, peak, undershoot)
	}
}

// probing reports whether the rate is above the last known capacity, so that congestion is no surprise.
func (b *Budget) probing() bool { return b.rate > b.capacity }

// grow speeds up only while nothing is lost and the rate is really used, since otherwise nothing tests it.
// A rate that is not used only spreads bursts, and stays as it is while any link loses packets.
func (b *Budget) grow(sent float64, elapsed time.Duration) {
	steps := min(elapsed, longWindow).Seconds() / shortWindow.Seconds()
	b.sent = (b.sent + sent) / 2
	switch used := sent >= 0.6*b.rate; {
	case !used && b.loss.lostLately():
		return
	case !used:
		b.step, steps = b.step/2, steps/4
	case !b.loss.clean():
		b.step = slowGrowth
	case b.rate > headroom*b.sent:
		// the senders have yet to follow, or the bottleneck is full
		b.step *= 0.8
		b.rate *= 1 + slowGrowth/2
		return
	case b.rate > pastCapacity*b.capacity:
		b.step = min(1.3*max(b.step, slowGrowth), fastGrowth)
	}
	b.rate = min(b.rate*(1+max(b.step, steps*slowGrowth)), math.MaxInt32)
}

// cutQueue sets the rate below what the bottleneck carries. While a queue stands, that is just what arrives.
func (b *Budget) cutQueue(now instant, w delayWindow) {
	const shorter = 5 * time.Millisecond
	switch {
	case b.lastQueue == 0:
		b.rateBefore = b.rate
		b.stall.onCut(b.rate, b.capacity, w.delivered, w.queue)
	case w.queue < b.lastQueue-shorter:
		b.lastQueue, b.futile = w.queue, 0
		return
	case b.futile+1 == futileCuts:
		b.delay.tolerate(w.queue)
		b.rate, b.capacity, b.queued, b.lastQueue, b.futile = b.rateBefore, b.rateBefore, false, 0, 0
		return
	default:
		b.futile++
	}
	b.delay.admitQueued()
	b.lastQueue = w.queue
	b.cut(now, w.delivered, max(deepestCut, min(1-w.queue.Seconds()/drainTime.Seconds(), undershoot)))
}

func (b *Budget) cut(now instant, capacity, share float64) {
	if b.rate > 0 {
		capacity = min(capacity, b.rate/share)
	}
	b.capacity, b.rate = capacity, max(share*capacity, minRate)
	b.step, b.sent, b.cutAt, b.heldAt = slowGrowth, b.rate, now+b.lag, now
	b.loss.restart(b.cutAt)
	b.loss.afterCut = true
}

// OnVerdict takes each packet once it is known to be delivered or lost.
func (b *Budget) OnVerdict(now instant, f *Flow, sentAt instant, size int, delivered bool) {
	w, ended := b.loss.add(f, sentAt, size+HeaderSize, delivered)
	if !ended {
		return
	}
	switch trial, verdict := b.loss.judge(w, b.capacity, b.probing()); verdict {
	case needlessCut:
		b.rate, b.capacity, b.step = trial.rate, trial.capacity, trial.step
	case overloaded:
		if w.sent < leastOverload && !b.loss.alone {
			return
		}
		if trial.loss == 0 || trial.loss > 3*w.loss { // otherwise the last cut is in doubt too, and both are undone together
			trial = budgetTrial{rate: b.rate, capacity: b.capacity, step: b.step}
		}
		trial.loss, b.stall = w.loss, stallWatch{}
		b.cut(now, b.carried(w), undershoot)
		b.loss.trial = trial
	case inconclusive:
	}
}

// carried estimates the capacity of a bottleneck that loses packets with little delay. If much less than
// the rate was sent, bursts overflowed its queue, and it is enough to spread them out.
func (b *Budget) carried(w lossWindow) float64 {
	arrived := max(min(w.arrived/(1-b.loss.random), w.sent), 0.85*max(w.peak, b.delay.last.delivered))
	if w.sent < 0.75*b.rate {
		return max(arrived, min(0.7*b.rate, 1.5*arrived))
	}
	return arrived
}

// NewLinkBudget returns a budget for the bottleneck of a single link, which then needs no second one as a witness.
// Its rate is taken to be advice, which the sender follows after the given lag.
func NewLinkBudget(now instant, lag time.Duration) Budget {
	return Budget{lag: lag, delay: delayWatch{alone: true, start: now}, loss: lossWatch{alone: true, from: now, validFrom: now}}
}
