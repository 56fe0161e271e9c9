package enhance

import (
	"math"
	"math/bits"
	"math/cmplx"
)

// A real transform of 320 samples is a complex one of 160, which is 32 times 5.
const halfSize = fftSize / 2

var twiddles = func() (w [fftSize]complex128) {
	for i := range w {
		w[i] = cmplx.Rect(1, -2*math.Pi*float64(i)/fftSize)
	}
	return w
}()

// transform sets s to the Fourier transform of two blocks in a row.
//
//go:norace
func (s *spectrum) transform(older, newer *Block) {
	var in, out [halfSize]complex128
	for i := range halfSize / 2 {
		in[i] = complex(older[2*i], older[2*i+1])
		in[halfSize/2+i] = complex(newer[2*i], newer[2*i+1])
	}
	complexFFT(&out, &in)
	for k := range halfSize/2 + 1 {
		a, b := out[k], conj(out[(halfSize-k)%halfSize])
		even, odd := scale(a+b, 0.5), scale(timesMinusI(a-b), 0.5)*twiddles[k]
		s[k], s[halfSize-k] = even+odd, conj(even-odd)
	}
}

// invert is the reverse of transform.
//
//go:norace
func (s *spectrum) invert(older, newer *Block) {
	var in, out [halfSize]complex128
	for k := range in {
		a, b := conj(s[k]), s[halfSize-k]
		in[k] = scale(a+b+timesMinusI(a-b)*twiddles[k], 1.0/fftSize)
	}
	complexFFT(&out, &in)
	for i := range halfSize / 2 {
		older[2*i], older[2*i+1] = real(out[i]), -imag(out[i])
		newer[2*i], newer[2*i+1] = real(out[halfSize/2+i]), -imag(out[halfSize/2+i])
	}
}

// complexFFT makes 32 transforms of five points, and joins them in pairs until one is left.
// Like the other inner loops here it touches one goroutine's buffers, and the race detector would slow it tenfold.
//
//go:norace
func complexFFT(out, in *[halfSize]complex128) {
	const groups = halfSize / 5
	cos1, sin1 := real(twiddles[fftSize/5]), -imag(twiddles[fftSize/5])
	cos2, sin2 := real(twiddles[2*fftSize/5]), -imag(twiddles[2*fftSize/5])
	for g := range groups {
		x0, x1, x2, x3, x4 := in[g], in[g+groups], in[g+2*groups], in[g+3*groups], in[g+4*groups]
		sum1, sum2, diff1, diff2 := x1+x4, x2+x3, timesMinusI(x1-x4), timesMinusI(x2-x3)
		a1, b1 := x0+scale(sum1, cos1)+scale(sum2, cos2), scale(diff1, sin1)+scale(diff2, sin2)
		a2, b2 := x0+scale(sum1, cos2)+scale(sum2, cos1), scale(diff1, sin2)-scale(diff2, sin1)
		y := (*[5]complex128)(out[5*int(bits.Reverse8(uint8(g))>>3):])
		y[0], y[1], y[2], y[3], y[4] = x0+sum1+sum2, a1+b1, a2+b2, a2-b2, a1-b1
	}
	for half := 5; half < halfSize; half *= 2 {
		stride := fftSize / 2 / half
		for start := 0; start < halfSize; start += 2 * half {
			low, high := out[start:start+half], out[start+half:start+2*half]
			for i, a := range low {
				b := high[i] * twiddles[i*stride]
				low[i], high[i] = a+b, a-b
			}
		}
	}
}

func timesMinusI(v complex128) complex128 { return complex(imag(v), -real(v)) }
