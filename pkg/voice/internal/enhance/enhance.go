// Package enhance cleans up a microphone's sound: it removes rumble, the loudspeaker's echo and
// steady noise, and evens out the level. It works on mono sound at 16 kHz.
//
// Echo goes in two steps. The canceller learns the path from loudspeaker to microphone and subtracts
// the echo that it predicts, which leaves the local voice untouched. The suppressor then turns down
// the frequencies at which the rest of the echo, or noise, is louder than the voice.
package enhance

import "math"

const (
	sampleRate = 16000
	// BlockSize is the number of samples that are processed at a time: 10 ms.
	BlockSize = 160

	// A spectrum covers two blocks, so its bins are 50 Hz apart.
	fftSize = 2 * BlockSize
	bins    = fftSize/2 + 1

	voiceBins = 80 // up to 4 kHz, where most of a voice is

	// quietest is about the power of 16-bit rounding in one bin. It keeps digital silence out of divisions.
	quietest = 1e-8
)

type (
	// A Block is 10 ms of sound.
	Block    [BlockSize]float64
	spectrum [bins]complex128
	powers   [bins]float64
)

func (b *Block) energy() float64 { return sumOfSquares(b[:]) }

func sumOfSquares[T float32 | float64](x []T) (total float64) {
	for _, v := range x {
		total += float64(v) * float64(v)
	}
	return total
}

func (p *powers) set(s *spectrum) {
	for k, v := range s {
		p[k] = norm(v)
	}
}

func sum(x []float64) (total float64) {
	for _, v := range x {
		total += v
	}
	return total
}

// norm is the squared magnitude.
func norm(v complex128) float64 { return real(v)*real(v) + imag(v)*imag(v) }

// dot is the real part of a times the conjugate of b.
func dot(a, b complex128) float64 { return real(a)*real(b) + imag(a)*imag(b) }

func scale(v complex128, by float64) complex128 { return complex(real(v)*by, imag(v)*by) }

func conj(v complex128) complex128 { return complex(real(v), -imag(v)) }

// decibels converts a ratio of powers.
func decibels(ratio float64) float64 { return 10 * math.Log10(ratio) }

// bandEdges, in bins, part the spectrum into bands that widen as hearing's do.
var bandEdges = [bands + 1]int{0, 5, 9, 13, 17, 22, 28, 35, 43, 52, 62, 74, 88, 104, 122, 141, bins}

const bands = 16

func (p *powers) band(b int) []float64 { return p[bandEdges[b]:bandEdges[b+1]] }

// chanceExcess is by how many dB a band of noise exceeds its mean now and then.
const chanceExcess = 5

func (p *powers) plus(other *powers) (total powers) {
	for k := range total {
		total[k] = p[k] + other[k]
	}
	return total
}

// above sums over the bands by how many dB p exceeds expected, beyond what chance does.
func (p *powers) above(expected *powers) (excess float64) {
	for b := range bands {
		excess += max(decibels((sum(p.band(b))+quietest)/(sum(expected.band(b))+quietest))-chanceExcess, 0)
	}
	return excess
}

// around is the mean power of a bin and, with half the weight, its neighbours.
func (p *powers) around(k int) float64 { return (p[max(k-1, 0)] + 2*p[k] + p[min(k+1, bins-1)]) / 4 }
