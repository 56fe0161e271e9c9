// Package congestion decides how fast one link may send: it measures the round trip, sets a window
// of bytes in flight, and paces it. docs/spec/packets.md describes the behaviour.
package congestion

import "time"

// An instant is a time, counted from the creation of the connection.
type instant = time.Duration

const (
	fullPacket = 1168 // the unit in which windows and bursts are tuned
	minWindow  = fullPacket
	maxWindow  = 1536 * fullPacket // within what one ack can report
	// InitialWindow is the window of a link that has measured nothing.
	InitialWindow = 32 * fullPacket
	// AckAtOnceBytes is how many bytes of packets make a receiver acknowledge without delay.
	AckAtOnceBytes = 2000

	// queueTarget is the delay that a game may add at the bottleneck.
	queueTarget = 16 * time.Millisecond
	// A standing queue is one that this many samples in a row show, over this long.
	standingSamples = 4
	standingTime    = 15 * time.Millisecond
	// A sender that is not using its window ignores delay that lasts less than this.
	spikeTime = 250 * time.Millisecond
	// undershoot makes each cut empty the queue.
	undershoot = 0.9
	// A delay that outlasts our cuts for foreignQueueTime becomes the new base: the
	// route got longer, or the queue belongs to a sender that never slows down.
	foreignQueueTime = time.Second
	// On a path this short, delay comes from processes that wait for a core.
	localPath = time.Millisecond
)

// A Controller sets the window: how many bytes may be in flight.
//
// Delay is its main signal. A game's window grows until a queue stands, and is
// then cut to what the path holds without one. A bulk sender steers to a short
// queue instead, and cuts only when that fails. Loss counts where it exceeds the
// link's random loss, and a cut that does not reduce it is taken back.
type Controller struct {
	RTT   RTT
	pacer pacer

	window    int
	slowStart bool   // doubling each round trip
	cutAt     uint64 // packets below were sent before the last cut
	capacity  int    // the window to return to once that cut has emptied the queue

	bulk       bool // a backlog of reliable data is what fills the window
	steered    bool // steering has set the window throughout this round
	steering   steering
	drain      drain
	drainedRTT time.Duration // the mean round trip during drains

	roundEnd       uint64 // the round trip ends when this packet is acknowledged
	peak, lastPeak int    // most bytes in flight, in this round and the one before
	calmRounds     int    // in a row with the window in use and no queue
	growth         int    // the remainder of the division in grow

	ceiling      ceiling
	crossTraffic crossTraffic
	loss         lossEstimator

	// The unbroken run of samples that show a queue.
	queueSince   instant
	queueSamples int
}

// New returns the controller of a path that is first used by the packet with that number.
func New(rtt RTT, nextNumber uint64) Controller {
	return Controller{
		RTT: rtt, pacer: pacer{credit: minBurst}, steering: newSteering(),
		window: InitialWindow, slowStart: true, cutAt: nextNumber,
	}
}

// Window returns how many bytes may be in flight.
func (g *Controller) Window() int { return g.window }

// ReliableWindow is the window for reliable data. It has room for the two packets that are acknowledged without delay.
func (g *Controller) ReliableWindow() int {
	if g.drain.window > 0 {
		return min(g.drain.window, g.window)
	}
	return max(g.window, AckAtOnceBytes)
}

// Rate returns the bytes a second that the link can take now.
func (g *Controller) Rate() int {
	const shortestRound = 5 * time.Millisecond // a sender that works in frames cannot refill its window more often
	return int(float64(g.window) / max(g.RTT.Smoothed, shortestRound).Seconds())
}

// FullBelow reports whether the window is in use, and allows less than that many bytes a second.
func (g *Controller) FullBelow(rate int) bool { return g.inUse() && g.Rate() < rate }

// OnSent takes a packet that counts against the window, and the bytes in flight with it.
func (g *Controller) OnSent(size, inFlight int) {
	g.pacer.spend(size)
	g.peak = max(g.peak, inFlight)
}

// inUse reports whether the sender has been testing the window. One that is
// not in use neither grows without bound nor shrinks to what was sent.
func (g *Controller) inUse() bool { return 2*g.recentPeak() >= g.window }

// recentPeak returns the most bytes that were in flight lately.
func (g *Controller) recentPeak() int { return max(g.peak, g.lastPeak) }

// noise is how much jitter alone can add to the base delay.
//
// On a link that keeps packets in order, each waits behind the slowest one ahead of it, so
// jitter under load looks like a steady queue. A bulk sender therefore treats the delay that a
// drain did not remove as jitter, if the samples scatter more than timers and packet spacing explain.
func (g *Controller) noise() time.Duration {
	if !g.bulk || g.drainedRTT == 0 {
		return g.RTT.noise()
	}
	if g.RTT.base < localPath {
		return 3 * burstTime
	}
	const timerScatter = 3 * time.Millisecond
	peak := g.RTT.scatter.peak
	jitter := peak - timerScatter - min(g.steering.spacing, harmlessScatter)/2
	remained := g.drainedRTT - g.RTT.base
	if jitter <= 0 || remained <= 0 {
		return 0
	}
	margin := min(2*peak, remained*3/2) // the full load waits longer than the drain's did
	// The wider the jitter, the more of it is hidden under load, so the cap grows with it.
	return min(remained+margin, time.Duration(int64(jitter)*max(8, peak.Milliseconds())))
}

// queueLimit is the delay above the base that calls for a cut. It is higher
// for a slower sender, so that of two on a link the faster one yields first.
func (g *Controller) queueLimit() time.Duration {
	limit := g.RTT.base/8 + g.noise()
	if g.bulk {
		return limit + g.steering.target + max(g.steering.target, queueTarget)
	}
	return limit + g.crossTraffic.queue + queueTarget + min(g.RTT.Smoothed*3*fullPacket/time.Duration(g.window), queueTarget*3/4)
}

func (g *Controller) steers() bool { return g.bulk && !g.slowStart }

// calm reports whether a round trip shows no sign of a queue.
func (g *Controller) calm(trip time.Duration) bool {
	queue := trip - g.RTT.base - g.noise()
	if g.steers() {
		return queue < g.steering.target/2
	}
	return queue < queueTarget/2+g.RTT.base/16+2*min(g.RTT.scatter.mean, harmlessScatter)
}

// OnAck takes the bytes that an ack took out of flight. ackEnd is one more than the highest number acknowledged.
func (g *Controller) OnAck(now instant, bytes int, ackEnd, nextNumber uint64) {
	if ackEnd > g.roundEnd {
		g.endRound(now, nextNumber)
	}
	if ackEnd > g.cutAt && g.capacity > 0 {
		if g.calm(g.RTT.Latest) {
			g.window = max(g.window, g.capacity)
		}
		g.capacity = 0
	}
	switch {
	case ackEnd <= g.cutAt || g.loss.inTrial() || g.drain.active || !g.inUse():
		g.steered = false
	case g.steers():
		gain := g.steering.onAcked(bytes, g.RTT.Latest-g.RTT.base-g.noise(), g.RTT.Latest)
		g.grow(bytes, int(gain*float64(g.window)))
	default:
		g.steered = false
		if g.queueSamples == 0 {
			g.grow(bytes, g.increase())
		}
	}
}

// grow applies the part of a round trip's increase that the bytes have earned.
func (g *Controller) grow(bytes, increase int) {
	step := int64(g.growth) + int64(bytes)*int64(increase)
	g.growth = int(step % int64(g.window))
	g.window = max(minWindow, min(g.window+int(step/int64(g.window)), max(g.window, g.ceilingWindow())))
}

// increase returns the bytes to add in a round trip. It is the same for every sender, so their
// shares become equal. While there is no sign of a queue it doubles, to find a large capacity
// again, but at first only so far that overshooting stays within the queue target.
func (g *Controller) increase() int {
	const steadyRounds, carefulRounds = 2, 8
	steady := min(fullPacket, g.window/4)
	switch {
	case !g.calm(g.RTT.Latest):
		return steady
	case g.slowStart:
		return g.window
	}
	share := 0.5
	if g.calmRounds <= carefulRounds {
		share = min(share, float64(queueTarget/3)/float64(g.RTT.base))
	}
	doubled := fullPacket << min(max(g.calmRounds-steadyRounds, 0), 10)
	return max(steady, min(doubled, int(share*float64(g.window))))
}

func (g *Controller) endRound(now instant, nextNumber uint64) {
	g.steering.endRound(now, g.steered)
	g.steered = true
	switch calm := g.calm(g.RTT.Smoothed); {
	case calm && g.inUse():
		g.calmRounds++
	case calm && g.window < InitialWindow:
		g.window += fullPacket / 4 // the reason for the cut fades
	default:
		g.calmRounds = 0
	}
	g.roundEnd, g.lastPeak, g.peak = nextNumber, g.peak, 0
}

// A Packet is what the controller needs to know of one that was sent.
type Packet struct {
	Number   uint64
	SentAt   instant
	Size     int
	InFlight int // bytes, once it had left
}

// OnSample takes a packet's round trip, and whether the sender is in bulk. It reports whether there is a standing queue.
func (g *Controller) OnSample(now instant, p Packet, trip time.Duration, bulk bool, nextNumber uint64) bool {
	g.RTT.add(now, p.SentAt, trip)
	g.bulk = bulk
	if g.wantsCeiling() {
		g.ceiling.onSample(p, trip)
		g.tryCeiling(now, p, nextNumber)
	}
	// What was in flight took a round trip to arrive.
	rate := float64(min(p.InFlight, g.window)) / g.RTT.Latest.Seconds()
	switch {
	case g.drain.active && p.Number >= g.drain.first:
		g.followDrain(now, p.Number, nextNumber)
	case g.drainIsDue(now):
		g.drainForBase(now, rate, nextNumber)
	}
	g.crossTraffic.expire(now)
	if p.Number >= g.cutAt {
		g.window = max(g.window, g.crossTraffic.onSample(now, &g.RTT, g.bulk || g.loss.inTrial()))
	}
	if g.RTT.Latest-g.RTT.base <= g.queueLimit() {
		g.queueSamples = 0
		return false
	}
	if g.queueSamples == 0 {
		g.queueSince = now
	}
	g.queueSamples++
	stood := now - g.queueSince
	switch {
	case g.queueSamples < standingSamples || stood < standingTime:
		return false
	case p.Number < g.cutAt || g.drain.priorWindow > 0: // the last cut has not taken effect yet
	case stood > max(foreignQueueTime, 4*g.RTT.Smoothed) && (g.window == minWindow || g.recentPeak() < minWindow):
		g.RTT.rebase(now)
		g.queueSamples, g.slowStart = 0, true
	case g.inUse() || stood > spikeTime && g.recentPeak() >= minWindow:
		g.cutQueue(now, rate, nextNumber)
	}
	return true
}

// cutQueue cuts the window to what the path holds at the rate with no queue.
// A bulk sender also drains, to learn whether the delay was only jitter.
func (g *Controller) cutQueue(now instant, rate float64, nextNumber uint64) {
	priorWindow := g.window
	capacity := rate * (max(g.RTT.base, burstTime) + g.noise()/2).Seconds()
	g.cut(undershoot*capacity, nextNumber)
	g.capacity = int(capacity)
	if g.bulk {
		if !g.drain.active {
			g.startDrain(now, g.window, nextNumber)
		}
		g.drain.priorWindow, g.drain.rate = priorWindow, rate
	} else {
		g.crossTraffic.onCut(priorWindow, rate)
	}
}

func (g *Controller) cut(window float64, nextNumber uint64) {
	g.window = max(int(window), minWindow)
	g.slowStart, g.calmRounds, g.capacity, g.cutAt = false, 0, 0, nextNumber
	g.loss = lossEstimator{random: g.loss.random}
	g.steering.streak, g.drain.priorWindow = 0, 0
}
