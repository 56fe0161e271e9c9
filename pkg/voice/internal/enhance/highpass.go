package enhance

import "math"

const highPassCutoff = 60 // Hz, just under the deepest voices

// A HighPass removes a constant offset and rumble. It is a second-order Butterworth filter, and its zero value is ready.
type HighPass struct {
	started        bool
	x1, x2, y1, y2 float64
}

// Apply filters the next samples in place.
func (f *HighPass) Apply(samples []float32) {
	if !f.started && len(samples) > 0 {
		// An offset was there before the first sample, and must not look like a step.
		f.started, f.x1, f.x2 = true, float64(samples[0]), float64(samples[0])
	}
	k := math.Tan(math.Pi * highPassCutoff / sampleRate)
	gain := 1 / (1 + math.Sqrt2*k + k*k)
	a1, a2 := 2*(k*k-1)*gain, (1-math.Sqrt2*k+k*k)*gain
	for i, v := range samples {
		x := float64(v)
		y := gain*(x-2*f.x1+f.x2) - a1*f.y1 - a2*f.y2
		f.x1, f.x2, f.y1, f.y2 = x, f.x1, y, f.y1
		samples[i] = float32(y)
	}
	if math.Abs(f.y1)+math.Abs(f.y2) < negligible {
		f.y1, f.y2 = 0, 0
	}
}
