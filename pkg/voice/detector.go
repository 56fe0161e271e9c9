package voice

import "math"

const (
	windowSamples = 2 * FrameSamples

	// Pitch periods, from 400 Hz down to 73 Hz.
	shortestPitch = 40
	longestPitch  = 220

	// Until someone has spoken, assume a microphone with ordinary gain.
	usualVoiceLevel = -30 // dBFS
)

// The detector's thresholds, at the default sensitivity.
const (
	voicedPeriodicity = 0.35 // above this a frame has a pitch
	sustainedShare    = 0.25 // of the window's peak energy, that its end must keep
	unvoicedFrames    = 75   // how long after a pitch any sound still counts as speech

	headroomShare = 0.4  // how far from the floor to the voice a sound must rise to open the gate
	maxThreshold  = 18.0 // dB above the floor, however loud the voice is
	openShare     = 0.45 // of the threshold, to keep the gate open
)

var (
	// hann is scaled as a spectrum requires.
	hann = func() (w [windowSamples]float64) {
		for i := range w {
			w[i] = math.Sqrt(8.0/3/windowSamples) * (1 - math.Cos(2*math.Pi*(float64(i)+0.5)/windowSamples)) / 2
		}
		return w
	}()
	// hannOverlap is the window's own autocorrelation: the most that a periodic signal can reach at each lag.
	hannOverlap = func() (r [longestPitch + 1]float64) {
		for lag := range r {
			for i := range windowSamples - lag {
				r[lag] += hann[i] * hann[i+lag]
			}
		}
		return r
	}()
)

// A detector tells speech from other sound. Speech starts with a sound that stands above the noise
// floor, has a pitch and does not die away at once. Its consonants and murmurs have no pitch, so
// for a while after each pitch, standing above the floor is enough.
type detector struct {
	strictness   float64 // scales the thresholds: 1 by default
	window       [windowSamples]float32
	started      bool
	work         [fftSize]complex128
	power        spectrum
	noise        noiseFloor
	voiceLevel   float64 // dBFS of recent loud vowels
	unvoicedLeft int     // frames left in which sound without a pitch counts as speech
}

func newDetector(sensitivity float64) *detector {
	return &detector{strictness: math.Pow(1.8, -sensitivity), voiceLevel: usualVoiceLevel}
}

// hear takes the next frame and reports whether it is speech. A gate that is open has lower thresholds.
func (d *detector) hear(frame []float32, open bool) bool {
	copy(d.window[:], d.window[FrameSamples:])
	copy(d.window[FrameSamples:], frame)
	if !d.started {
		d.started = true // half a window would set the floor too low
		return false
	}
	d.analyse()
	d.noise.update(&d.power)
	d.unvoicedLeft = max(d.unvoicedLeft-1, 0)

	snr := d.power.above(&d.noise.power)
	if snr <= steadySNR {
		return false
	}
	voiced := d.sustained() && d.periodicity() > voicedPeriodicity*min(d.strictness, 1.3)
	if voiced {
		d.followVoice()
	}
	// A quiet room has rustles and distant voices far above its floor, while in a loud one speech
	// barely clears it. So the threshold stands part of the way from the floor to the voice.
	threshold := max(steadySNR, min(headroomShare*(d.voiceLevel-d.noise.power.speechLevel()), maxThreshold)) * d.strictness
	if open {
		threshold *= openShare
	}
	if snr <= threshold {
		return false
	}
	if voiced {
		d.unvoicedLeft = unvoicedFrames
	}
	return d.unvoicedLeft > 0
}

func (d *detector) analyse() {
	clear(d.work[windowSamples:])
	for i, v := range &d.window {
		d.work[i] = complex(float64(v)*hann[i], 0)
	}
	fft(&d.work)
	for k := range d.power {
		re, im := real(d.work[k]), imag(d.work[k])
		d.power[k] = re*re + im*im
	}
}

// followVoice rises within a syllable and falls over seconds of speech.
func (d *detector) followVoice() {
	level, rate := d.power.speechLevel(), 0.01
	if level > d.voiceLevel {
		rate = 0.2
	}
	d.voiceLevel += rate * (level - d.voiceLevel)
}

// sustained reports whether both halves of the newest frame are near the loudest 10 ms of the
// window. A key or a knock may ring with a pitch, but it starts at its peak and decays.
func (d *detector) sustained() bool {
	var energy [4]float32
	for i := 1; i < windowSamples; i++ {
		slope := d.window[i] - d.window[i-1] // keeps rumble from hiding a click
		energy[i*len(energy)/windowSamples] += slope * slope
	}
	return min(energy[2], energy[3]) > sustainedShare*max(energy[0], energy[1], energy[2], energy[3])
}

// periodicity is the highest peak, from 0 to about 1, in the autocorrelation of what stands above the
// floor, so hum does not count. Magnitudes are used rather than powers, and tilted towards the treble,
// so that many harmonics outweigh one resonance.
func (d *detector) periodicity() float64 {
	clear(d.work[:])
	total := 0.0
	for k := bin(80); k < bin(4000); k++ {
		excess := math.Sqrt(max(0, d.power[k]-d.noise.power[k]) * float64(k))
		d.work[k] = complex(excess, 0)
		// Some of the floor is counted, or the few bins that exceed it by chance would look like a tone.
		total += excess + 0.3*math.Sqrt(d.noise.power[k]*float64(k))
	}
	fft(&d.work)
	best := 0.0
	for lag := shortestPitch; lag <= longestPitch; lag++ {
		if r := real(d.work[lag]); r > real(d.work[lag-1]) && r >= real(d.work[lag+1]) {
			best = max(best, r/total*hannOverlap[0]/hannOverlap[lag])
		}
	}
	return best
}
