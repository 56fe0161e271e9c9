package voice

import "math"

// overlap is the length over which two pitch periods are compared and blended. With the longest period it fills a frame.
const overlap = FrameSamples - longestPitch

// findPeriod returns the shift at which x is most like its own start, and how alike, from -1 to 1.
// A direction of -1 compares the end of x with what came before instead.
func findPeriod(x []float32, direction int) (period int, likeness float64) {
	at := 0
	if direction < 0 {
		at = len(x) - overlap
	}
	model := x[at : at+overlap]
	energy := float64(dot(model, model))
	period, likeness = longestPitch, -1
	for shift := shortestPitch; shift <= longestPitch; shift++ {
		other := x[at+direction*shift:][:overlap]
		// The small constants make silence match silence, instead of dividing by zero.
		r := (float64(dot(model, other)) + 1e-12) / (math.Sqrt(energy*float64(dot(other, other))) + 1e-12)
		if r >= likeness {
			period, likeness = shift, r
		}
	}
	return period, likeness
}

// dropPeriod shortens a frame by one pitch period, in place, which speeds speech up without raising it.
func dropPeriod(frame []float32, period int) []float32 {
	crossfade(frame[:overlap], frame, frame[period:])
	return append(frame[:overlap], frame[period+overlap:]...)
}

// repeatPeriod lengthens a frame by one pitch period, into its spare capacity.
func repeatPeriod(frame []float32, period int) []float32 {
	var seam [overlap]float32
	crossfade(seam[:], frame[period:], frame)
	longer := frame[:len(frame)+period]
	copy(longer[period+overlap:], frame[overlap:])
	copy(longer[period:], seam[:])
	return longer
}

const (
	concealHold = 10 * millisecond  // at full volume
	concealEnd  = 100 * millisecond // silent from here on
	concealSeam = 3 * millisecond
)

// A concealer fills a gap by repeating the last pitch period, ever more quietly.
type concealer struct {
	history [FrameSamples]float32
	cycle   [longestPitch]float32
	period  int
	filled  int // samples made up since the last real one
}

// heard notes a real frame, and blends its start with the gap before it.
func (c *concealer) heard(frame []float32) {
	if c.filled > 0 {
		var seam [concealSeam]float32
		c.fill(seam[:])
		crossfade(frame[:concealSeam], seam[:], frame)
		c.filled = 0
	}
	copy(c.history[:], frame)
}

func (c *concealer) fill(dst []float32) {
	if c.filled == 0 {
		c.period, _ = findPeriod(c.history[:], -1)
		start := len(c.history) - c.period
		copy(c.cycle[:], c.history[start:])
		// A ramp takes out the step from the cycle's end to its start, which would click at every turn.
		step := c.history[len(c.history)-1] - c.history[start-1]
		for i := range shortestPitch {
			c.cycle[i] += step * float32(shortestPitch-i) / (shortestPitch + 1)
		}
	}
	for i := range dst {
		volume := float32(concealEnd-c.filled) / (concealEnd - concealHold)
		dst[i] = c.cycle[c.filled%c.period] * max(0, min(volume, 1))
		c.filled++
	}
}
