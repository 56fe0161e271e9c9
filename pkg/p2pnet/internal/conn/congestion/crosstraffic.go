package congestion

import "time"

const (
	// maxCrossQueue covers the queue that a bulk sender keeps on all but the slowest links.
	maxCrossQueue      = 50 * time.Millisecond
	crossQueueLifetime = 5 * time.Second
)

// crossTraffic detects another sender on a game's bottleneck, such as a snapshot on its way to a new
// player. That sender keeps a short queue, which the game cannot remove by cutting its own window.
type crossTraffic struct {
	queue time.Duration // the delay that the game tolerates
	until instant
	// From before the first of the cuts that have not emptied the queue.
	priorWindow int
	rate        float64 // bytes a second
	// Since that cut.
	samples int
	least   time.Duration
}

func (x *crossTraffic) onCut(window int, rate float64) {
	if x.priorWindow == 0 {
		x.priorWindow, x.rate, x.samples, x.least = window, rate, 0, maxCrossQueue
	}
}

func (x *crossTraffic) expire(now instant) {
	if now >= x.until {
		x.queue = 0
	}
}

// onSample judges a cut by the samples after it. If they all show more delay than the game's own packets
// explain, that delay is tolerated for a while, and the result is the window to go back to. Otherwise it is 0.
func (x *crossTraffic) onSample(now instant, rtt *RTT, cancel bool) (window int) {
	if x.priorWindow == 0 {
		return 0
	}
	x.samples++
	x.least = min(x.least, rtt.Latest-rtt.base)
	switch {
	case cancel, x.least.Seconds()*x.rate <= 1.5*fullPacket:
		x.priorWindow = 0
	case x.samples >= standingSamples:
		x.queue, x.until = max(x.least, x.queue), now+crossQueueLifetime
		window = min(x.priorWindow, int(x.rate*(rtt.base+x.queue).Seconds()))
		x.priorWindow = 0
	}
	return window
}
