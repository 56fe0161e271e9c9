package voice

import (
	"math"
	"slices"
)

const (
	// Pitch periods in samples, from 400 Hz down to 73 Hz.
	shortestPitch = 40
	longestPitch  = 220

	// Harmonics are looked for in these bins, from 80 Hz to 4 kHz.
	lowestHarmonic  = 80 * fftSize / SampleRate
	highestHarmonic = 4000 * fftSize / SampleRate

	envelopeReach = 10   // bins on each side that make up the spectrum's envelope: about 150 Hz
	pitchGlide    = 0.03 // how far a pitch moves from one frame to the next
	leastRipple   = 0.3  // added to the ripple's power, or the few bins that exceed the floor by chance would look like a voice
)

// lagGain makes up for the window, which blurs the close harmonics of a low voice.
var lagGain = func() (gain [longestPitch + 1]float64) {
	for lag := range gain {
		whole, overlapping := 0.0, 0.0
		for i, w := range hann {
			whole += w * w
			if i >= lag {
				overlapping += w * hann[i-lag]
			}
		}
		gain[lag] = math.Sqrt(whole / overlapping)
	}
	return gain
}()

// harmonics measures how clearly a sound has a pitch, by the peak of its cepstrum. The logarithm gives
// each harmonic the same say, so one loud resonance, such as breath on a microphone, does not pass for many.
type harmonics struct {
	before [longestPitch + 1]float64 // the last frame's cepstrum
}

// measure returns about 0.15 for noise and 0.3 to 0.7 for a vowel. Hum is part of the floor, and does not count.
func (h *harmonics) measure(power, floor *spectrum, work *[fftSize]complex128) float64 {
	scale := ripple(work, power, floor)
	fft(work)
	var now [longestPitch + 1]float64
	best := 0.0
	for lag := shortestPitch; lag <= longestPitch; lag++ {
		now[lag] = real(work[lag]) * scale * lagGain[lag]
		// A voice had nearly the same pitch a frame ago. A peak that noise makes by chance did not.
		glide := int(float64(lag)*pitchGlide + 0.5)
		best = max(best, (now[lag]+slices.Max(h.before[lag-glide:min(lag+glide+1, len(now))]))/2)
	}
	h.before = now
	return best
}

// ripple fills dst with the log spectrum less its envelope, and returns the factor that normalises its transform.
//
//go:norace
func ripple(dst *[fftSize]complex128, power, floor *spectrum) float64 {
	var logs [highestHarmonic + envelopeReach]float64
	for k := range logs {
		logs[k] = math.Log(1 + power[k]/floor[k])
	}
	clear(dst[:])
	weights, energy := 0.0, 0.0
	for k := lowestHarmonic; k < highestHarmonic; k++ {
		around, sum := logs[max(k-envelopeReach, 0):k+envelopeReach+1], 0.0
		for _, v := range around {
			sum += v
		}
		// Low harmonics are the clearest, so the weight halves by 1 kHz.
		deviation, weight := logs[k]-sum/float64(len(around)), 1/(1+float64(k)/float64(bin(1000)))
		dst[k] = complex(deviation*weight, 0)
		weights += weight
		energy += deviation * deviation * weight
	}
	return 1 / (weights * math.Sqrt(energy/weights+leastRipple))
}
