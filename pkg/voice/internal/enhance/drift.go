package enhance

import (
	"math"
	"math/cmplx"
)

const (
	// maxDrift is 1000 parts in a million, in samples a block. Sound cards differ by a tenth of that.
	maxDrift = 1e-3 * BlockSize

	firstRateVar = maxDrift * maxDrift / 60
	// How much the variances grow in each block.
	offsetWander = 1e-7
	rateWander   = 1e-9
	// A filter that is still learning gives a false rate, and then hides the true one by following the echo itself.
	// So at first the rate's variance grows by this much more, which fades in seconds.
	firstUnrest = 3e-7
	unrestDecay = 0.99
)

// drift follows the difference between the loudspeaker's clock and the microphone's. An echo that slides
// by one sample is already lost at high frequencies, and ordinary cards slide that far in a second.
//
// It is a Kalman filter of two values: how far the echo is ahead of its prediction, and how fast that grows.
type drift struct {
	offset, rate                   float64 // samples, and samples a block
	offsetVar, covariance, rateVar float64
	unrest                         float64
	// The echo shows a correction only after its own delay. These are the latest ones, newest first.
	slips [maxLag + 1]float64
}

// reset keeps the rate, but lets it change quickly again.
func (d *drift) reset() {
	*d = drift{rate: d.rate, rateVar: firstRateVar, unrest: firstUnrest}
	for i := range d.slips {
		d.slips[i] = d.rate
	}
}

// advance moves on to the next block of an echo that is lag blocks late. It returns the factors
// that shift a prediction by the offset, which stand in for the corrections that are still on their way.
func (d *drift) advance(lag int) (shift spectrum) {
	d.offset += d.rate - d.slips[lag]
	shift[0] = 1
	step := cmplx.Rect(1, 2*math.Pi*d.offset/fftSize)
	for k := 1; k < bins; k++ {
		shift[k] = shift[k-1] * step
	}
	return shift
}

// follow compares the shifted prediction with its error.
// It returns how many samples more than a block the far sound should move on.
func (d *drift) follow(echo *spectrum, f *filter, lag int) float64 {
	d.offsetVar = min(d.offsetVar+2*d.covariance+d.rateVar+offsetWander, 1)
	d.rateVar = min(d.rateVar+rateWander+d.unrest, firstRateVar)
	d.covariance = min(d.covariance+d.rateVar, 0.999*math.Sqrt(d.offsetVar*d.rateVar))

	d.unrest = max(d.unrest*unrestDecay, negligible)

	// A small shift in time turns each bin by an angle in proportion to its frequency.
	var turned, information float64
	for k := 2; k < bins*3/4; k++ {
		frequency := 2 * math.Pi * float64(k) / fftSize
		weight := 0.4 * frequency / (f.errorPower[k] + f.doubt[k]) // neighbouring bins and blocks say much the same
		turned += weight * imag(f.error[k]*conj(echo[k]))
		information += weight * frequency * norm(echo[k])
	}
	shrink := 1 / (1 + information*d.offsetVar)
	surprise := turned * shrink
	d.offset += d.offsetVar * surprise
	d.rate += d.covariance * surprise
	if math.Abs(d.rate) > maxDrift { // it has followed something that is not the echo
		d.rate = 0
		d.reset()
		return 0
	}
	d.rateVar -= d.covariance * d.covariance * information * shrink
	d.offsetVar *= shrink
	d.covariance *= shrink

	owed := d.offset + d.rate*float64(lag) - sum(d.slips[:lag])
	copy(d.slips[1:], d.slips[:])
	d.slips[0] = d.rate + max(-maxDrift, min(owed/10, maxDrift)) // paid off gently, or the far sound would flutter
	return d.slips[0]
}

// add adds to residual the part of an echo that is missed because its prediction is early or late.
func (d *drift) add(residual, echo *powers) {
	for k, p := range echo {
		frequency := 2 * math.Pi * float64(k) / fftSize
		residual[k] += p * min(frequency*frequency*(d.offset*d.offset+d.offsetVar), 1)
	}
}
