package congestion

import "time"

// drainInterval is how long a bulk sender trusts a base delay that it has not
// seen again. All on one bottleneck saw theirs at the same moment, so they drain
// together, and a latecomer learns the delay without the others' queue.
const drainInterval = 2 * time.Second

// A drain holds bulk data back for a round trip, to measure the path with no
// queue but under load.
type drain struct {
	active bool
	window int // 0 once data flows again
	until  instant
	// It measures the packets from first up to end.
	first, end uint64
	total      time.Duration
	samples    int

	renewsBase bool
	// If the drain follows a cut, it may undo it. These are from before the cut.
	priorWindow int
	rate        float64 // bytes a second
}

func (g *Controller) drainIsDue(now instant) bool {
	return g.bulk && !g.drain.active && now >= g.RTT.baseAt+max(drainInterval, 8*g.RTT.base) && !g.calm(g.RTT.Latest)
}

// drainForBase starts a drain that measures the base delay anew. It shrinks the window by three
// times the sender's own queue, since other senders may have as much queued.
func (g *Controller) drainForBase(now instant, rate float64, nextNumber uint64) {
	g.startDrain(now, max(int(rate*(g.RTT.base-2*g.steering.target).Seconds()), minWindow), nextNumber)
	g.slowStart, g.drain.renewsBase = false, true
	g.RTT.restartBase(now)
}

func (g *Controller) startDrain(now instant, window int, nextNumber uint64) {
	g.drain = drain{active: true, window: window, until: now + 3*g.steering.target, first: nextNumber}
}

// followDrain takes the sample of a packet that left after the drain began.
func (g *Controller) followDrain(now instant, number, nextNumber uint64) {
	d := &g.drain
	if d.window > 0 && now >= d.until {
		d.window, d.end = 0, nextNumber
	}
	if d.window > 0 || number < d.end {
		d.total += g.RTT.Latest
		d.samples++
		return
	}
	if d.renewsBase {
		g.RTT.renewBase()
	}
	mean := d.total / time.Duration(d.samples)
	g.drainedRTT = max(mean, (mean+g.drainedRTT)/2) // a few low samples must not make jitter look like a queue
	g.window = max(g.window, min(d.priorWindow, int(d.rate*(g.RTT.base+g.noise()).Seconds())))
	*d = drain{}
}
