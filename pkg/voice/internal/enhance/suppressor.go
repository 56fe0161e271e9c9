package enhance

import "math"

const (
	// floorGain is how far noise is turned down: 20 dB. What is left sounds like a quiet room, not a dead line.
	floorGain = 0.1
	// residualWeight is well under 1 because the estimate of the residual echo errs on the high side, and a voice masks some echo.
	residualWeight = 0.2
	// voiceMemory is how much a bin's estimate leans on the last block. That keeps chance peaks of noise
	// from ringing as tones (Ephraim and Malah, 1984), and more of it would blur the voice.
	voiceMemory = 0.75

	// Between these mean logs of 1+SNR, a block goes from a pause to surely speech.
	pauseSNR, speechSNR = 0.18, 0.3
	presenceDecay       = 0.95

	// A local sound starts and goes on when it exceeds noise and echo by these sums of dB.
	nearStart, nearKeep = 20, 6
	// Each block of it holds the decision for longer, so that a click does not hold it for long.
	nearStep, nearHold = 8, 40
)

// A suppressor chooses a gain for each bin, against steady noise and against what the canceller left.
// It is gentle while the local player talks, to keep the words clear, and goes deep in between.
type suppressor struct {
	denoise  bool
	noise    noiseTracker
	gain     powers
	echoGain powers // against echo alone, and no lower than leaves the noise

	voice    powers  // the estimated power of the local voice in the last block
	presence float64 // from 0 in a pause to 1 in speech
	nearLeft int     // blocks for which the local player still counts as talking
	echoing  bool    // the loudspeaker is louder than the noise
	duck     float64 // from 0 to 1: how fully all sound counts as echo
}

// choose sets the gains from the power that is heard, the echo before it was cancelled, and the residual echo.
func (s *suppressor) choose(heard, echo, residual *powers) {
	s.noise.update(heard, residual, s.presence)
	s.listen(heard, echo, residual)
	snr := s.estimate(heard, residual)
	for k, p := range heard {
		x, noise := 0.6*snr[k]+0.4*snr.around(k), s.noise.power[k]
		gain := x / (1 + x)
		// Echo is turned down until the noise is what is left, so that the background stays even.
		floor := math.Sqrt(noise / (noise + residualWeight*residual[k]))
		s.echoGain[k] = max(gain, floor)
		if s.denoise {
			gain *= floorGain + (1-floorGain)*s.presence
			floor *= floorGain
		}
		gain = max(gain, floor)
		ducked := min(gain, floorGain*math.Sqrt(noise/max(noise, p)))
		s.gain[k] = gain + s.duck*(ducked-gain)
	}
}

// listen decides whether there is a local sound, which noise and echo do not account for.
func (s *suppressor) listen(heard, echo, residual *powers) {
	expected := s.noise.power.plus(residual)
	excess := heard.above(&expected)
	s.nearLeft = max(s.nearLeft-1, 0)
	if excess > nearStart || s.near() && excess > nearKeep {
		s.nearLeft = min(s.nearLeft+nearStep, nearHold)
	}
	s.echoing = sum(echo[:])+sum(residual[:]) > sum(s.noise.power[:])
	switch {
	case s.near():
		s.duck = 0
	case s.echoing:
		s.duck = 1
	default:
		s.duck = max(s.duck-0.1, 0)
	}
}

func (s *suppressor) near() bool { return s.nearLeft > 0 }

// estimate returns the ratio of the local voice to what is unwanted in each bin, and updates presence.
func (s *suppressor) estimate(heard, residual *powers) (snr powers) {
	for k, p := range heard {
		unwanted := residualWeight*residual[k] + quietest
		if s.denoise {
			unwanted += s.noise.power[k]
		}
		snr[k] = (voiceMemory*s.voice[k] + (1-voiceMemory)*max(p-unwanted, 0)) / unwanted
		gain := snr[k] / (1 + snr[k])
		s.voice[k] = gain*gain*p + negligible
	}
	level, speech := 0.0, snr[2:100] // 100 Hz to 5 kHz
	for _, x := range speech {
		level += math.Log1p(x) / float64(len(speech))
	}
	s.presence = max(min((level-pauseSNR)/(speechSNR-pauseSNR), 1), s.presence*presenceDecay, negligible)
	return snr
}
