package enhance

import "math"

const (
	// The alarm sums the evidence beyond alarmBias in each block.
	alarmBias = 1.5
	// A local voice now and then cancels the echo by chance, so it takes more evidence to ring while one is there.
	alarmEvidence     = 6
	alarmEvidenceNear = 14
)

// An alarm notices within a few blocks that the echo's path has changed. A local voice makes the error loud too,
// but only after a change would it be better to subtract nothing, or twice the prediction.
type alarm struct {
	wrong, louder float64 // log-likelihood ratios for those two, each summed while it is positive (CUSUM)
	benefit       float64 // the smoothed evidence that subtracting the prediction helps
	suspect       bool    // the newest block may be the first after a change
}

// hear takes the spectrum of the predicted echo, and the filter that has just predicted it.
func (a *alarm) hear(echo *spectrum, f *filter) {
	var wrong, louder float64
	for b := range bands - 2 { // above 6 kHz there is little but hiss
		// What the filter knows that it does not know is no surprise.
		doubt := sum(f.doubt.band(b)) + quietest
		left, none, twice := quietest, doubt, doubt
		for k := bandEdges[b]; k < bandEdges[b+1]; k++ {
			left += norm(f.error[k])
			none += norm(f.error[k] + echo[k])
			twice += norm(f.error[k] - echo[k])
		}
		// No one band decides.
		wrong += max(-1, min(math.Log(left/none), 1.5))
		louder += max(-1, min(math.Log(left/twice), 1.5))
	}
	a.wrong, a.louder = max(a.wrong+wrong-alarmBias, 0), max(a.louder+louder-alarmBias, 0)
	a.suspect = max(wrong, louder) > -1
	if sum(f.envelope[:]) > 0 { // silence from the loudspeaker proves nothing
		a.benefit += 0.05 * (-wrong - a.benefit)
	}
}

func (a *alarm) ringing(near bool) bool {
	evidence := max(a.wrong, a.louder)
	return evidence > alarmEvidenceNear || evidence > alarmEvidence && !near
}

// helping reports whether the filter has been removing echo of late.
func (a *alarm) helping() bool { return a.benefit > 2 }
