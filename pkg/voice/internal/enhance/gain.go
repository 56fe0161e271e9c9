package enhance

import "math"

const (
	targetLevel = -23.0 // dBFS of speech, which leaves room for its peaks
	mostBoost   = 26.0  // dB
	mostCut     = 15.0
	boostStep   = 0.7 // dB a frame
	peakCeiling = 0.95

	// The voice's level is the mean over about 4 s of speech, in frames of 20 ms.
	levelFrames = 200
	// Frames this far under the voice's level are pauses, or someone further away, and count for little.
	faintShare = 0.01
	// pauseFrames is how long the boost outlasts the last sound.
	pauseFrames = 15
)

// A GainControl brings a voice to a fixed level, however loud it was. It learns from speech alone, and
// takes its boost away in pauses, so that it does not raise noise or the remains of an echo. Its zero value is ready.
type GainControl struct {
	voice   float64 // mean square
	weight  float64 // how many frames voice stands for
	learnt  float64 // the gain for speech, in dB
	gain    float64 // in dB, at the end of the last frame
	holding int     // frames for which the boost stays
}

// Apply changes the next 20 ms in place, and returns the gain in dB. Speech says that they hold the local voice,
// and sound that they hold something above the noise, which may be the start of a word.
func (g *GainControl) Apply(frame []float32, speech, sound bool) float64 {
	power := sumOfSquares(frame) / float64(len(frame))
	if speech && power > 0 {
		g.learn(power)
	}
	g.holding = max(g.holding-1, 0)
	if speech || sound && power > faintShare*g.voice {
		g.holding = pauseFrames
	}
	wanted := g.learnt
	if g.holding == 0 {
		wanted = min(wanted, max(g.gain-2, 0))
	}
	peak := float32(0)
	for _, v := range frame {
		peak = max(peak, v, -v)
	}
	most := 2 * decibels(peakCeiling/float64(peak))
	from, to := amplitude(min(g.gain, most)), amplitude(min(wanted, most))
	for i := range frame {
		frame[i] *= float32(from + (to-from)*float64(i+1)/float64(len(frame)))
	}
	g.gain = min(wanted, most)
	return g.gain
}

func (g *GainControl) learn(power float64) {
	share := 1.0
	switch {
	case power < faintShare*g.voice:
		share = 0.2
	case power > g.voice/faintShare:
		g.weight /= 2 // someone far louder has begun, and must not be too loud for long
	}
	g.weight = min(g.weight+share, levelFrames)
	g.voice += (power - g.voice) * share / g.weight
	// The soft start of the first word must not earn a boost for all of it.
	g.learnt = max(-mostCut, min(targetLevel-decibels(g.voice), mostBoost, g.learnt+boostStep))
}

func amplitude(db float64) float64 { return math.Pow(10, db/20) }
