package enhance

import "math"

const (
	// A filter covers 360 ms in partitions of one block. The first few come before the strongest echo.
	partitions     = 36
	leadPartitions = 2
	tailPartitions = 4 // the last ones, from which the echo beyond the filter is estimated
)

// profile is the share of an echo's power to expect in each partition, counted from leadPartitions before
// the strongest. Most comes straight from the loudspeaker, and the rest dies away.
var profile = func() (share [partitions + leadPartitions + 1]float64) {
	for p := range share {
		share[p] = 0.3 * math.Pow(0.8, float64(p-leadPartitions))
		if p < leadPartitions {
			share[p] = 0.03
		}
	}
	share[leadPartitions] = 1
	return share
}()

// A filter learns the room's response and predicts the echo. It is a Kalman filter in the frequency domain:
// each weight moves in proportion to its own uncertainty, and hardly at all while the error is too loud
// to be echo. So it needs no separate detector of double talk.
type filter struct {
	first int // the age of the far block that meets the first partition
	parts [partitions]partition
	turn  int

	// These describe the newest block.
	prediction
	shift      spectrum
	late       powers   // the echo's power in each of the last partitions
	residual   Block    // the microphone less the predicted echo
	error      spectrum // of residual
	errorPower powers   // smoothed
}

// expect makes the filter unsure enough to learn a path. If it already covers that path, it keeps its weights.
func (f *filter) expect(path echoPath) {
	first := max(path.lag()-leadPartitions, 0)
	if d := first - f.first; d < -1 || d > 1 {
		f.first = first
		clear(f.parts[:])
	}
	for p := range f.parts {
		f.parts[p].unlearn(f.expected(path, p))
	}
}

// expected is the power that a path is likely to give the weights of a partition.
func (f *filter) expected(path echoPath, p int) float64 {
	return path.gain * profile[max(0, min(f.first+p-path.lag()+leadPartitions, len(profile)-1))]
}

// predict subtracts the echo from the microphone's block. Shift moves it in time by a fraction of a sample.
func (f *filter) predict(mic *Block, far *farHistory, shift *spectrum) {
	f.prediction = prediction{}
	for p := partitions - 1; p >= 0; p-- {
		if x := far.at(f.first + p); !x.silent() {
			f.parts[p].predict(x, far.stereo, &f.prediction)
		}
		if p == partitions-tailPartitions {
			f.late = f.envelope
		}
	}
	f.shift = *shift
	for k, by := range shift {
		f.echo[k] *= by
	}
	var wrapped, silence Block
	f.echo.invert(&wrapped, &f.residual)
	for i, v := range mic {
		f.residual[i] = v - f.residual[i]
	}
	f.error.transform(&silence, &f.residual)
	for k, e := range &f.error {
		// The error is one block long, and so has half the power that two blocks of far sound would give it.
		f.doubt[k] /= 2
		f.envelope[k] /= 2
		f.late[k] /= 2 * tailPartitions
		f.errorPower[k] += 0.3 * (norm(e) + quietest - f.errorPower[k])
	}
}

// learn corrects the weights by the error of the last prediction. Wander is by what share of its power a weight
// is expected to change in one block, and path is an echo that may be there although the weights lack it.
func (f *filter) learn(far *farHistory, wander float64, path echoPath) {
	l := lesson{wander: wander}
	for k, e := range &f.error {
		// A loud bin leaks into its neighbours, where it would pass for a large error in a soft one.
		leaked := 0.1 * (f.doubt[max(k-1, 0)] + f.doubt[min(k+1, bins-1)])
		inverse := 1 / (2 * (f.doubt[k] + leaked + f.errorPower[k]))
		l.step[k], l.certainty[k] = scale(e*conj(f.shift[k]), inverse), inverse/2
	}
	// Trimming takes two transforms, so the partitions have it in turn, and the strong early ones more often.
	const early, earlyPeriod, period = leadPartitions + 2, 2, 12
	f.turn = (f.turn + 1) % period
	for p := range f.parts {
		if x := far.at(f.first + p); x.energy > audibleFar {
			f.parts[p].learn(x, far.stereo, &l, 0.05*f.expected(path, p))
		}
		if p < early && p%earlyPeriod == f.turn%earlyPeriod || p%period == f.turn {
			f.parts[p].trim(far.stereo)
		}
	}
}
