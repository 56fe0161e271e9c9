package congestion

import (
	"math"
	"time"
)

const (
	// The queue that a bulk sender aims for is minTarget plus the geometric mean
	// of targetScale and the time between its packets.
	targetScale = 100 * time.Millisecond
	minTarget   = 2 * time.Millisecond
	maxTarget   = 100 * time.Millisecond

	// Each loss adds lossPressure, which fades over pressureLifetime.
	lossPressure     = 0.4
	maxPressure      = 6
	pressureLifetime = 700 * time.Millisecond

	// correction is the part of its error that the window makes up in a step,
	// which is a round trip, or shortestStep on a short path.
	correction   = 0.8
	shortestStep = 35 * time.Millisecond
)

// steering holds a bulk sender's queueing delay at a target that falls as its
// rate rises. Senders on one bottleneck see the same queue, so the faster finds
// it too long while the slower finds it too short, whatever their round trips.
type steering struct {
	target  time.Duration
	spacing time.Duration // between the packets that arrive, if all were full
	// pressure lowers the target, to fit a queue that overflows before it.
	pressure float64
	// streak counts the steps in a row that ended under the target, or over it
	// if negative. A long streak boosts the correction, or a long path would be slow to reach its share.
	streak int
	boost  float64

	stepAt   instant
	bytes    int     // acknowledged in this step
	shortage float64 // of delay, summed over those bytes
}

func newSteering() steering { return steering{target: queueTarget, boost: 1} }

func (s *steering) onLost() { s.pressure = min(s.pressure+lossPressure, maxPressure) }

// onAcked returns the change of the window for each byte acknowledged.
func (s *steering) onAcked(bytes int, queue, trip time.Duration) float64 {
	shortage := float64(s.target - queue)
	s.bytes += bytes
	s.shortage += shortage * float64(bytes)
	gain := correction * shortage / float64(max(trip, shortestStep))
	if shortage*float64(s.streak) > 0 {
		gain *= s.boost
	}
	return max(-0.25, min(gain, 0.5))
}

// endRound sets the target anew, if the round was steered throughout.
func (s *steering) endRound(now instant, steered bool) {
	elapsed := now - s.stepAt
	if steered && elapsed < shortestStep {
		return
	}
	s.pressure /= 1 + elapsed.Seconds()/pressureLifetime.Seconds()
	if steered && s.bytes > 0 {
		s.extendStreak(s.shortage / float64(s.bytes) / float64(s.target))
		spacing := elapsed * fullPacket / time.Duration(s.bytes)
		if s.spacing == 0 {
			s.spacing = spacing
		}
		s.spacing += (spacing - s.spacing) / 4
		mean := math.Sqrt(float64(s.spacing) * float64(targetScale))
		s.target = min(minTarget+time.Duration(mean/(1+s.pressure)), maxTarget)
	}
	s.stepAt, s.bytes, s.shortage = now, 0, 0
}

// extendStreak takes the part of the target that a step's queue fell short by.
func (s *steering) extendStreak(miss float64) {
	const tolerance, patience, longest = 0.2, 2, 18
	switch {
	case miss > tolerance:
		s.streak = min(max(s.streak, 0)+1, longest)
	case miss < -tolerance:
		s.streak = max(min(s.streak, 0)-1, -longest)
	default:
		s.streak = 0
	}
	s.boost = math.Pow(1.5, float64(max(s.streak-patience, -s.streak-patience, 0)))
}
