package congestion

import (
	"math"
	"time"
)

const (
	// minLossSample packets are needed to estimate a loss rate.
	minLossSample = 32
	// maxRandomLoss is the most that is ever put down to a noisy link.
	maxRandomLoss   = 0.4
	maxUntestedLoss = 0.05
	// trialShare of what the link carried is certain not to overload it.
	trialShare = 0.7
)

// A lossSample covers the packets sent during at least one round trip.
type lossSample struct {
	end           uint64 // it lasts at least up to this packet
	startAt       instant
	packets, lost int
	delivered     int // bytes
}

// A lossTrial is a cut made to see whether it reduces loss. It is how overload
// is found where the bottleneck has too short a queue to show in the delay.
type lossTrial struct {
	loss               float64 // before the cut; 0 if there is no trial
	perRound           float64 // bytes that arrived in a round trip
	window, calmRounds int
	slowStart          bool
}

// lossEstimator tells a link's random loss from the loss that overloading it causes.
type lossEstimator struct {
	random float64 // the share of packets that the link loses at any rate
	sample lossSample
	trial  lossTrial
}

func (e *lossEstimator) inTrial() bool { return e.trial.loss > 0 }

// add returns the sample, with the bytes that arrived in each round trip of it, once it is complete.
func (e *lossEstimator) add(p Packet, delivered bool, nextNumber uint64, rtt time.Duration) (_ lossSample, perRound float64, complete bool) {
	s := &e.sample
	if s.packets == 0 {
		s.end, s.startAt = nextNumber, p.SentAt
	}
	s.packets++
	if delivered {
		s.delivered += p.Size
	} else {
		s.lost++
	}
	if s.packets < minLossSample || p.Number < s.end {
		return lossSample{}, 0, false
	}
	done := *s
	*s = lossSample{}
	return done, float64(done.delivered) * float64(rtt) / float64(max(p.SentAt-done.startAt, rtt)), true
}

// carried returns the window that the link carried before a trial.
func (e *lossEstimator) carried(trial lossTrial) float64 {
	window := float64(trial.window)
	return max(min(trial.perRound/(1-e.random), window), window/3)
}

func (e *lossEstimator) limit(packets int) float64 { return lossLimit(e.random, packets) }

// lossLimit is the most that a sample of that many packets loses by chance, in runs or one by one, if the link loses a share p.
func lossLimit(p float64, packets int) float64 {
	return p + 0.02 + p/3 + 3*math.Sqrt(max(p, 0.02)*(1-p)/float64(packets))
}

// OnSpuriousLoss takes back the loss of a packet that was only late.
func (g *Controller) OnSpuriousLoss() { g.loss.sample.lost = max(g.loss.sample.lost-1, 0) }

// OnVerdict takes each packet in the order of sending, once it is known to be delivered or lost.
func (g *Controller) OnVerdict(p Packet, delivered bool, nextNumber uint64) {
	if p.Number < g.cutAt {
		return
	}
	if !delivered {
		g.steering.onLost()
	}
	e := &g.loss
	sample, perRound, complete := e.add(p, delivered, nextNumber, g.RTT.Smoothed)
	if !complete {
		return
	}
	switch loss := float64(sample.lost) / float64(sample.packets); {
	case e.inTrial():
		g.endTrial(loss, sample.packets)
	case !g.inUse() && loss < maxRandomLoss:
		e.random += (loss - e.random) / 4
	case loss > e.limit(sample.packets) && g.recentPeak() > minWindow:
		trial := lossTrial{loss, perRound, g.window, g.calmRounds, g.slowStart}
		g.cut(trialShare*e.carried(trial), nextNumber)
		e.trial = trial
	default:
		// Only a trial raises the estimate far, or it would follow a slow overload.
		e.random = min(e.random+(loss-e.random)/8, max(e.random, maxUntestedLoss))
	}
}

// endTrial takes the loss at the reduced rate as the link's random loss. If that explains
// the loss before the trial too, the cut was needless and is undone.
func (g *Controller) endTrial(loss float64, packets int) {
	e, trial := &g.loss, g.loss.trial
	e.trial = lossTrial{}
	if loss > maxRandomLoss {
		return
	}
	if loss <= e.limit(packets) && loss >= e.random/3 {
		loss = (loss + e.random) / 2
	}
	e.random = loss
	if trial.loss <= e.limit(packets) {
		g.window, g.calmRounds, g.slowStart = trial.window, trial.calmRounds, trial.slowStart
	} else {
		g.window = max(g.window, int(undershoot*e.carried(trial)))
	}
}
