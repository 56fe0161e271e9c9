package congestion

import (
	"math"
	"slices"
	"time"
)

const (
	// sharedQueue is the delay on all links that counts as a queue. It is below queueTarget,
	// so that the budget acts before any link's own controller does.
	sharedQueue = 10 * time.Millisecond
	// A window lasts shortWindow if it has windowSamples by then, and at most longWindow.
	shortWindow, longWindow = 100 * time.Millisecond, 400 * time.Millisecond
	windowSamples           = 8
	// Jitter delays packets in runs, so a window is also this many times as long as the steadiest link's jitter.
	windowJitters = 12
	// A peer this close is probably on the same network, and then its packets do not cross the uplink.
	nearPath = 5 * time.Millisecond

	noSample time.Duration = math.MaxInt64
)

// A Flow is what a Budget knows of one link.
type Flow struct {
	near     bool
	admitted bool // near, but it has suffered with the others

	// In the delay window.
	listed    bool
	least     time.Duration // above its base delay
	jitter    time.Duration
	delivered int
	samples   int

	// In the loss window.
	packets, lost int
	sent, arrived int // bytes
}

// Shares reports whether the link is taken to cross the shared bottleneck.
func (f *Flow) Shares() bool { return !f.near || f.admitted }

// A delayWindow is what the links' round trips showed over a short time.
type delayWindow struct {
	start     instant
	queue     time.Duration // the least that any packet waited
	shared    bool          // a queue stood on all links
	delivered float64       // bytes a second
}

// delayWatch looks for a queue that all links share. One quick packet on any link proves that there is
// none. Slow packets prove less, so it takes two links that are slower than their jitter explains.
type delayWatch struct {
	alone            bool
	start, sampledAt instant
	flows            []*Flow
	samples          int
	foreign          time.Duration // a queue that is not ours to empty

	last       delayWindow
	lastLength time.Duration
	lastQueued []*Flow // the near links that showed the queue
	lastClear  []*Flow // and those that did not
}

func (d *delayWatch) list(f *Flow) {
	if !f.listed {
		f.listed, f.least, f.delivered, f.samples = true, noSample, 0, 0
		d.flows = append(d.flows, f)
	}
}

func (d *delayWatch) addDelivered(f *Flow, size int) {
	d.list(f)
	f.delivered += size
}

func (d *delayWatch) addSample(f *Flow, size int, rtt *RTT) {
	d.list(f)
	// A packet takes a while to pass a slow link, even if it waits for no other.
	passing := time.Duration(float64(size) / max(d.last.delivered, minRate) * float64(time.Second))
	f.least, f.jitter = min(f.least, max(0, rtt.Latest-rtt.base-passing)), max(rtt.Jitter, rtt.scatter.peak*2/3)
	d.samples, f.samples = d.samples+1, f.samples+1
}

// silence returns how long it is since the last call, and so since any link was heard from.
func (d *delayWatch) silence(now instant) time.Duration {
	gap := now - d.sampledAt
	d.sampledAt = now
	return gap
}

func (d *delayWatch) tolerate(queue time.Duration) { d.foreign += queue }

// admitQueued decides anew which near links share the bottleneck.
func (d *delayWatch) admitQueued() {
	for _, f := range d.lastQueued {
		f.admitted = true
	}
	for _, f := range d.lastClear {
		f.admitted = false
	}
}

func (d *delayWatch) endWindow(now instant) (w delayWindow, ended bool) {
	length := now - d.start
	if d.samples == 0 || length < shortWindow || d.samples < windowSamples && length < longWindow {
		return w, false
	}
	if length < min(windowJitters*d.leastJitter(), 2*longWindow) {
		return w, false
	}
	least := d.leastDelay()
	d.foreign = min(d.foreign, least)
	witnesses, bytes := d.tally(least, d.foreign+sharedQueue)
	w = delayWindow{start: d.start, queue: least - d.foreign, delivered: float64(bytes) / length.Seconds()}
	w.shared = w.queue > sharedQueue && (witnesses >= 2 || d.alone && witnesses == 1)
	if d.last.shared { // both were busy throughout, and two are more exact than one
		w.delivered = (d.last.delivered*d.lastLength.Seconds() + float64(bytes)) / (d.lastLength + length).Seconds()
	}
	clear(d.flows)
	d.start, d.flows, d.samples, d.last, d.lastLength = now, d.flows[:0], 0, w, length
	return w, true
}

func (d *delayWatch) leastJitter() time.Duration {
	least := time.Second
	for _, f := range d.flows {
		least = min(least, f.jitter)
	}
	return least
}

// leastDelay leaves out the near links if there are enough others.
func (d *delayWatch) leastDelay() time.Duration {
	ofAll, ofFar, far := noSample, noSample, 0
	for _, f := range d.flows {
		ofAll = min(ofAll, f.least)
		if !f.near && f.least != noSample {
			ofFar, far = min(ofFar, f.least), far+1
		}
	}
	if far >= 2 {
		return ofFar
	}
	return ofAll
}

// tally counts the links whose delay is surely above the limit, and the bytes that passed the bottleneck.
func (d *delayWatch) tally(least, limit time.Duration) (witnesses, bytes int) {
	clear(d.lastQueued)
	clear(d.lastClear)
	d.lastQueued, d.lastClear = d.lastQueued[:0], d.lastClear[:0]
	busiest := slices.MaxFunc(d.flows, func(a, b *Flow) int { return a.samples - b.samples })
	for _, f := range d.flows {
		f.listed = false
		shares := f.Shares()
		switch {
		case f.least == noSample || !f.near:
		case f.least > limit:
			d.lastQueued, shares = append(d.lastQueued, f), true
		default:
			d.lastClear = append(d.lastClear, f)
		}
		if shares {
			bytes += f.delivered
		}
		// The busiest link may have a queue of its own, so its samples speak for no other.
		if f.samples > 0 && f.shows(least, limit, max(f.samples, d.samples-busiest.samples)) {
			witnesses++
		}
	}
	return witnesses, bytes
}

// shows reports whether the link has waited in a queue that is longer than limit, and in which some packet waited for least.
// The more samples agree, the less likely it is that jitter has delayed them all. A far longer wait was in another queue.
func (f *Flow) shows(least, limit time.Duration, samples int) bool {
	chance := time.Duration(6 * float64(f.jitter) / math.Sqrt(float64(samples)))
	return f.least > limit+chance && f.least < 2*least+chance
}
