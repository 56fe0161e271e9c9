package enhance

import "math"

const (
	emphasisPole = 0.9
	// negligible ends a decay before it reaches denormal numbers, which are slow to compute with.
	negligible = 1e-15
)

// An emphasis tilts sound towards the treble, or back. Speech is far stronger in the bass, which would
// otherwise leak into the high bins of a short transform and hide what is there.
type emphasis struct{ last float64 }

func (e *emphasis) apply(samples []float64) {
	for i, v := range samples {
		samples[i], e.last = v-emphasisPole*e.last, v
	}
}

func (e *emphasis) undo(samples []float64) {
	for i, v := range samples {
		e.last = v + emphasisPole*e.last
		samples[i] = e.last
	}
	if math.Abs(e.last) < negligible {
		e.last = 0
	}
}
