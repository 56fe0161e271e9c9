package enhance

import "math"

const (
	// The finder listens from 200 Hz to 4 kHz, where voices are strong and small loudspeakers work.
	finderFirst = 4
	finderBins  = 76

	finderMemory = 0.99 // a second
	energyMemory = 0.9  // less, or an echo that has just begun would seem too soft
)

// phases is a spectrum with every magnitude set to 1.
type phases [finderBins]complex128

// set tapers the two blocks of s with a Hann window first, or their edges would match at every lag.
func (p *phases) set(s *spectrum) {
	for i := range p {
		k := finderFirst + i
		v := s[k] - scale(s[k-1]+s[k+1], 0.5)
		p[i] = scale(v, 1/math.Sqrt(norm(v)+quietest))
	}
}

// A finder looks for the echo's delay. It correlates the phases of the microphone and the loudspeaker
// at every lag (GCC-PHAT). Ignoring magnitudes keeps a loud local voice from outweighing a soft echo.
type finder struct {
	previous Block
	far      [historyBlocks]phases
	newest   int
	lags     [maxLag]lagEvidence
}

type lagEvidence struct {
	cross                phases
	chance               float64 // the variance of a bin of cross, if there is no echo
	micEnergy, farEnergy float64
}

// An echoPath is a first impression of the way from loudspeaker to microphone.
type echoPath struct {
	delay int     // in samples
	gain  float64 // of power; too high if the local player is talking
}

func (p echoPath) lag() int { return p.delay / BlockSize }

func (f *finder) forget() { f.lags = [maxLag]lagEvidence{} }

// hear takes the microphone's next block.
//
//go:norace
func (f *finder) hear(mic *Block, far *farHistory) {
	f.newest = (f.newest + len(f.far) - 1) % len(f.far)
	for age := range min(far.changed, maxLag) {
		f.far[(f.newest+age)%len(f.far)].set(&far.at(age).spectrum[mid])
	}
	var s spectrum
	var heard phases
	s.transform(&f.previous, mic)
	heard.set(&s)
	energy := f.previous.energy() + mic.energy()
	f.previous = *mic
	for lag := range f.lags {
		e, farEnergy := &f.lags[lag], far.at(lag).energy
		if farEnergy < audibleFar {
			continue
		}
		for k, x := range &f.far[(f.newest+lag)%len(f.far)] {
			e.cross[k] = scale(e.cross[k], finderMemory) + (heard[k]*conj(x) + negligible)
		}
		e.chance = e.chance*finderMemory*finderMemory + 1
		e.micEnergy = e.micEnergy*energyMemory + energy + negligible
		e.farEnergy = e.farEnergy*energyMemory + farEnergy
	}
}

// best returns the likeliest path, and how many standard deviations it stands above chance.
//
//go:norace
func (f *finder) best() (path echoPath, score float64) {
	best, most := 0, 0.0
	for lag := range f.lags {
		e, total := &f.lags[lag], 0.0
		for _, v := range &e.cross {
			total += norm(v)
		}
		if total > most*(e.chance+1) {
			best, most = lag, total/(e.chance+1)
		}
	}
	if most == 0 {
		return path, 0
	}
	e := &f.lags[best]
	var s spectrum
	var later, earlier Block
	copy(s[finderFirst:], e.cross[:])
	s.invert(&later, &earlier)
	peak := 0.0
	for i := range BlockSize {
		if v := math.Abs(later[i]); v > peak {
			peak, path.delay = v, best*BlockSize+i
		}
		if v := math.Abs(earlier[i]); v > peak {
			peak, path.delay = v, max((best-1)*BlockSize+i, 0)
		}
	}
	path.gain = e.micEnergy / e.farEnergy
	// Windows that overlap in time and in frequency make the variance about four times that of independent ones.
	return path, peak * fftSize / 2 / math.Sqrt(4*finderBins/2*e.chance)
}
