package enhance

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"
)

func TestTransformMatchesItsDefinitionAndInverts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var x, back [2]Block
	for i := range fftSize {
		x[i/BlockSize][i%BlockSize] = random.NormFloat64()
	}
	var s spectrum
	s.transform(&x[0], &x[1])
	for k, got := range s {
		var want complex128
		for i := range fftSize {
			want += cmplx.Rect(x[i/BlockSize][i%BlockSize], -2*math.Pi*float64(i*k)/fftSize)
		}
		if cmplx.Abs(got-want) > 1e-9 {
			t.Fatalf("bin %d is %v, want %v", k, got, want)
		}
	}
	s.invert(&back[0], &back[1])
	for i := range fftSize {
		if got, want := back[i/BlockSize][i%BlockSize], x[i/BlockSize][i%BlockSize]; math.Abs(got-want) > 1e-12 {
			t.Fatalf("sample %d came back as %v, want %v", i, got, want)
		}
	}
}
