package voice

import "math"

const (
	// The recent minimum looks back 0.8 to 1 s.
	noiseSpans      = 6
	noiseSpanFrames = 8

	noiseSmoothing = 0.3   // weight of a new frame
	minimumBias    = 2.4   // how far the least smoothed power of steady noise lies below its mean
	quietestNoise  = 1e-10 // silenceDB, so that digital silence has a floor too

	// Sound that stays within steadySNR of its recent minimum for steadyFrames is noise, however loud.
	steadySNR    = 3.0
	steadyFrames = 15
	// Otherwise the floor rises by 2 dB a second, so that a long sentence does not become the floor.
	floorRise = 1.0093
)

// bandEdges, in Hz, part the range of speech into nine bands that widen as hearing's do.
var bandEdges = [...]float64{100, 250, 450, 700, 1000, 1400, 2000, 2800, 4000, 6000}

// A spectrum holds the power at each frequency, scaled so that white noise has its mean square in every bin.
type spectrum [fftSize / 2]float64

//go:norace
func (s *spectrum) sum(from, to int) float64 {
	total := 0.0
	for _, p := range s[from:to] {
		total += p
	}
	return total
}

// above is how many dB s exceeds floor, as the root mean square over the bands:
// a vowel that clears the noise in only a few of them still counts.
func (s *spectrum) above(floor *spectrum) float64 {
	const bands = len(bandEdges) - 1
	total := 0.0
	for b := range bands {
		from, to := bin(bandEdges[b]), bin(bandEdges[b+1])
		db := max(0, 10*math.Log10(s.sum(from, to)/floor.sum(from, to)))
		total += db * db
	}
	return math.Sqrt(total / float64(bands))
}

// levelFrom is the level in dBFS of the frequencies that carry speech, from hz up.
func (s *spectrum) levelFrom(hz float64) float64 {
	return decibels(s.sum(bin(hz), bin(bandEdges[len(bandEdges)-1])) / float64(len(s)))
}

func bin(hz float64) int { return int(hz * fftSize / SampleRate) }

// noiseFloor follows the steady part of a signal by minimum statistics. It does not depend on
// the detector, so a wrong decision there cannot leave it stuck.
type noiseFloor struct {
	power    spectrum // the estimate
	smoothed spectrum
	least    [noiseSpans]spectrum
	recent   spectrum // the minimum over all of least, corrected for its bias
	frames   int64
	steady   int // frames in a row
}

//go:norace
func (n *noiseFloor) update(now *spectrum) {
	// The first frames are averaged, and stand for the floor until they are smooth enough to take a minimum of.
	settling := n.frames < 5
	weight := max(noiseSmoothing, 1/float64(n.frames+1))
	span := &n.least[n.frames/noiseSpanFrames%noiseSpans]
	spans := n.least[:min(n.frames/noiseSpanFrames+1, noiseSpans)]
	fresh := settling || n.frames%noiseSpanFrames == 0
	for k, p := range now {
		n.smoothed[k] += weight * (p + quietestNoise - n.smoothed[k])
		if fresh || n.smoothed[k] < span[k] {
			span[k] = n.smoothed[k]
		}
		least := span[k]
		for i := range spans {
			least = min(least, spans[i][k])
		}
		n.recent[k] = least * minimumBias
	}
	n.frames++

	n.steady = min(n.steady+1, steadyFrames)
	if now.above(&n.recent) > steadySNR {
		n.steady = 0
	}
	if settling || n.steady == steadyFrames {
		n.power = n.recent
		return
	}
	for k, p := range &n.recent {
		n.power[k] = min(p, n.power[k]*floorRise)
	}
}

// level is the floor in dBFS.
func (n *noiseFloor) level() float64 {
	sum := 0.0
	for k, p := range &n.power {
		// Hum does not vary, so its minimum has no bias to make up for.
		sum += min(p, n.smoothed[k])
	}
	return decibels(sum / float64(len(n.power)))
}
