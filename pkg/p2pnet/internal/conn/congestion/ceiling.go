package congestion

import "time"

const (
	// In slow start a backlog leaves in trains of this many bytes, until mostTrains have been measured.
	trainBytes               = 8 * fullPacket
	enoughTrains, mostTrains = 3, 8
	// Packets that left within trainGap count as one train, and it takes shortestTrain of them to measure it.
	trainGap      = 200 * time.Microsecond
	shortestTrain = 4
	// timerError is how much a round trip may vary on a path without jitter.
	timerError = 3 * time.Millisecond

	// Pacing runs this far ahead of the measured rate, so that a queue shows whether that rate is right.
	ceilingGain = 1.15
	// ceilingQueue is the queue that a window at the ceiling keeps, if the measured rate is right.
	ceilingQueue = queueTarget * 3 / 4
)

// A ceiling ends slow start before it overshoots. Delay shows a round trip too late for that: by then the
// window has doubled again, and the game's messages wait behind a queue as long as the path itself.
//
// Packets that leave together arrive spaced by the bottleneck, which tells its rate well before the window fills it.
// A ceiling that proves too low is raised once, and then lifted. It is also lifted if jitter is what spaced the trains.
type ceiling struct {
	rate           float64 // bytes a second, over all trains
	trains, bytes  int
	spread         time.Duration
	surprise       time.Duration // how far, in all, the trains' spreads were from what the earlier ones predicted
	spoiled        int           // trains that were left out
	raised, lifted bool
	train          train // the one that is arriving

	// The trial of a window that has reached the ceiling: the samples of the packets from trialFrom on.
	trialFrom uint64
	trialAt   instant
}

type train struct {
	first               Packet
	firstTrip, lastTrip time.Duration
	bytes               int           // that followed the first packet; 0 until the train is long enough
	spread              time.Duration // the time that those took to arrive
}

func (c *ceiling) onSample(p Packet, trip time.Duration) {
	t := &c.train
	switch packets := p.Number - t.first.Number; {
	case c.trains == mostTrains || c.raised:
	case t.first.Size == 0 || p.SentAt-t.first.SentAt > trainGap:
		if t.bytes > 0 {
			c.endTrain(trip)
		}
		*t = train{first: p, firstTrip: trip}
	case packets >= shortestTrain && 2*p.Size > fullPacket:
		t.lastTrip, t.bytes = trip, int(packets)*p.Size
		t.spread = max(p.SentAt+trip-t.first.SentAt-t.firstTrip, time.Microsecond)
	}
}

// endTrain takes the round trip of the packet that follows the train. Without jitter, that finds at least the
// queue that the train found, and at most the one that it left. A busy process spoils a train now and then too.
func (c *ceiling) endTrain(nextTrip time.Duration) {
	t := &c.train
	if nextTrip < t.firstTrip-timerError || nextTrip > t.lastTrip+timerError {
		c.spoiled++
		c.lifted = c.spoiled > 1+c.trains/3
		return
	}
	if c.trains > 0 {
		c.surprise += (t.spread - time.Duration(float64(t.bytes)/c.rate*float64(time.Second))).Abs()
	}
	c.trains, c.bytes, c.spread = c.trains+1, c.bytes+t.bytes, c.spread+t.spread
	c.rate = float64(c.bytes) / c.spread.Seconds()
	c.lifted = c.trains > enoughTrains && c.surprise > c.spread/3
}

// On a short path the overshoot is no longer than the queue that a sender may keep anyway.
func (g *Controller) wantsCeiling() bool {
	return g.slowStart && !g.ceiling.lifted && g.RTT.base > queueTarget
}

func (g *Controller) sendsTrains() bool { return g.wantsCeiling() && g.ceiling.trains < mostTrains }

func (g *Controller) hasCeiling() bool { return g.wantsCeiling() && g.ceiling.trains >= enoughTrains }

// ceilingWindow returns the most that the window may grow to.
func (g *Controller) ceilingWindow() int {
	if !g.hasCeiling() {
		return maxWindow
	}
	return int(min(g.ceiling.rate*(g.RTT.base+ceilingQueue).Seconds(), maxWindow))
}

// tryCeiling watches a sender that has reached the ceiling for a round trip. If a queue shows, the path is full and slow start is over.
func (g *Controller) tryCeiling(now instant, p Packet, nextNumber uint64) {
	c := &g.ceiling
	switch {
	case !g.hasCeiling() || g.window < g.ceilingWindow():
		c.trialFrom = 0
	case c.trialFrom == 0:
		c.trialFrom, c.trialAt = nextNumber, 0
	case p.Number < c.trialFrom || float64(p.InFlight) < undershoot*c.rate*g.RTT.base.Seconds(): // too little to fill the path
	case c.trialAt == 0:
		c.trialAt = p.SentAt
	case g.RTT.Smoothed-g.RTT.base-g.RTT.noise() > ceilingQueue/3:
		if g.bulk { // on a slow link, even the first window is above the ceiling
			g.window = max(g.ceilingWindow(), minWindow)
		}
		if g.bulk && c.spoiled > 0 && !g.drain.active { // what looks like a queue may be jitter
			g.startDrain(now, max(int(undershoot*c.rate*g.RTT.base.Seconds()), minWindow), nextNumber)
		}
		g.slowStart = false
	case p.SentAt-c.trialAt > g.RTT.base:
		c.lifted, c.raised = c.raised, true
		c.rate, c.trialFrom = ceilingGain*c.rate, 0
	}
}
