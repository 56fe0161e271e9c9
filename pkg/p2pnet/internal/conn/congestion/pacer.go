package congestion

import "time"

const (
	minBurst = 4 * fullPacket
	// burstTime covers a timer that fires late.
	burstTime = 4 * time.Millisecond
	// overdraft lets a frame's worth of game traffic leave at once. Bulk data
	// then waits until it is paid back.
	overdraft = 32 * fullPacket
)

// pacer spreads a window's worth of packets over the round trip.
type pacer struct {
	credit float64 // bytes
	spent  bool    // the credit ran out, and has not grown to a train's worth since
}

func (p *pacer) spend(bytes int) {
	p.credit = max(p.credit-float64(bytes), -overdraft-fullPacket)
	p.spent = p.spent || p.credit <= 0
}

// Elapse earns the credit for time that has passed.
func (g *Controller) Elapse(elapsed time.Duration) {
	rate := g.pacingRate()
	burst := rate * burstTime.Seconds()
	if !g.bulk { // on a slow link, a burst is all that a short queue holds
		burst = max(burst, minBurst)
	}
	if g.sendsTrains() {
		burst = max(burst, trainBytes)
	}
	g.pacer.credit = min(g.pacer.credit+rate*elapsed.Seconds(), burst)
	g.pacer.spent = g.pacer.spent && g.pacer.credit <= trainBytes-fullPacket
}

// PacingDelay returns how long the next packet must wait. Urgent traffic may use the overdraft.
func (g *Controller) PacingDelay(urgent bool) time.Duration {
	floor := 0.0
	if urgent {
		floor = -overdraft
	} else if g.pacer.spent && g.sendsTrains() {
		floor = trainBytes - fullPacket
	}
	if g.pacer.credit > floor {
		return 0
	}
	return max(time.Millisecond, time.Duration((floor+1-g.pacer.credit)/g.pacingRate()*float64(time.Second)))
}

// pacingRate is in bytes a second. It runs ahead of the window, which remains
// the real limit.
func (g *Controller) pacingRate() float64 {
	gain, queue := 1.25, queueTarget/2
	if g.slowStart {
		gain = 2
	} else if g.bulk {
		queue = g.steering.target
	}
	// The average is still high for a while after a cut has emptied the queue.
	trip := min(g.RTT.Smoothed, g.RTT.base+queue+g.noise())
	rate := gain * float64(g.window) / trip.Seconds()
	if g.hasCeiling() {
		return min(rate, ceilingGain*g.ceiling.rate)
	}
	return rate
}
