package voice

import "math"

const (
	windowSamples = 2 * FrameSamples

	// Until someone has spoken, assume a microphone with ordinary gain.
	usualVoiceLevel = -30 // dBFS

	// Breath on a microphone is loud below these frequencies, in Hz. A sound without a pitch has
	// nothing else to tell it from breath, so more of its bass is left out.
	pitchedFrom   = 250
	unpitchedFrom = 450
)

// The detector's thresholds, at the default sensitivity. Levels are in dB.
const (
	belowVoice      = 30 // a sound further below the voice than this is a rustle, or someone far away
	mostAboveFloor  = 27 // the threshold is never higher, so that a microphone with little gain is heard
	openMargin      = 10 // how much lower the threshold is once speech has begun
	sensitivitySpan = 15 // how far a sensitivity of 1 or -1 moves it

	leastHarmonicity = 0.22 // above this a sound has a pitch
	unpitchedFrames  = 50   // how long after a pitch a sound without one still counts as speech
)

// hann is scaled as a spectrum requires.
var hann = func() (w [windowSamples]float64) {
	for i := range w {
		w[i] = math.Sqrt(8.0/3/windowSamples) * (1 - math.Cos(2*math.Pi*(float64(i)+0.5)/windowSamples)) / 2
	}
	return w
}()

// A verdict is what the detector makes of a frame.
type verdict uint8

const (
	notSpeech verdict = iota
	// A word may start with 200 ms of "s" or "f", which is more than pre-roll holds. Such a sound
	// opens the gate, but only a pitch earns the full hangover.
	maybeSpeech
	isSpeech
)

// A detector tells speech from other sound. Speech stands above the noise floor, is not far below
// the recent level of the voice, does not die away at once, and has a pitch at least once a second.
type detector struct {
	sensitivity float64
	window      [windowSamples]float32
	started     bool
	work        [fftSize]complex128
	power       spectrum
	noise       noiseFloor
	harmonics   harmonics
	envelope    envelope

	voiceLevel    float64 // dBFS of recent loud vowels
	unpitchedLeft int     // frames left in which sound without a pitch counts as speech
}

func newDetector(sensitivity float64) *detector {
	return &detector{sensitivity: sensitivity, voiceLevel: usualVoiceLevel}
}

// hear takes the next frame. A gate that is open has lower thresholds.
func (d *detector) hear(frame []float32, open bool) verdict {
	copy(d.window[:], d.window[FrameSamples:])
	copy(d.window[FrameSamples:], frame)
	d.envelope.add(frame)
	if !d.started {
		d.started = true // half a window would set the floor too low
		return notSpeech
	}
	d.analyse()
	d.noise.update(&d.power)
	harmonicity := d.harmonics.measure(&d.power, &d.noise.power, &d.work)
	d.unpitchedLeft = max(d.unpitchedLeft-1, 0)

	switch {
	case d.power.above(&d.noise.power) <= steadySNR:
		return notSpeech
	case d.isVowel(harmonicity, open):
		d.followVoice()
		d.unpitchedLeft = unpitchedFrames
		return isSpeech
	case d.unpitchedLeft > 0 && d.envelope.holds(consonantShare) && d.unpitchedAbove(d.holdingLevel(), steadySNR):
		return isSpeech
	case d.envelope.holds(onsetShare) && d.unpitchedAbove(d.leastLevel(), 2*steadySNR):
		return maybeSpeech
	}
	return notSpeech
}

func (d *detector) isVowel(harmonicity float64, open bool) bool {
	least := d.leastLevel()
	if open {
		least = d.holdingLevel()
	}
	pitched := harmonicity > leastHarmonicity*(1-0.2*d.sensitivity)
	return pitched && d.power.levelFrom(pitchedFrom) > least && d.envelope.holdsLikeVowel()
}

// unpitchedAbove reports whether the sound exceeds a level, and the floor by snr.
func (d *detector) unpitchedAbove(level, snr float64) bool {
	return d.power.levelFrom(unpitchedFrom) > max(level, d.noise.power.levelFrom(unpitchedFrom)+snr)
}

// leastLevel is the level in dBFS below which a sound is too faint to be the talker's.
func (d *detector) leastLevel() float64 {
	return min(d.voiceLevel-belowVoice, d.noise.power.levelFrom(pitchedFrom)+mostAboveFloor) - sensitivitySpan*d.sensitivity
}

// holdingLevel takes the place of leastLevel once speech has begun. At a low sensitivity it is hardly
// lower, or the voices that it is meant to keep out would hold the gate open.
func (d *detector) holdingLevel() float64 {
	return d.leastLevel() - openMargin*(1+min(d.sensitivity, 0)*0.8)
}

// threshold is about the level in dBFS at which a vowel opens the gate.
func (d *detector) threshold() float64 { return max(d.leastLevel(), d.noise.level()+steadySNR) }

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
	level, rate := d.power.levelFrom(bandEdges[0]), 0.01
	if level > d.voiceLevel {
		rate = 0.2
	}
	d.voiceLevel += rate * (level - d.voiceLevel)
}
