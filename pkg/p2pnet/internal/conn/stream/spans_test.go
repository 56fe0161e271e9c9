package stream

import (
	"math/rand/v2"
	"testing"
)

func TestCoverageAgreesWithABitmap(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	random := func() Span {
		start := rng.Uint64N(200)
		return Span{Start: start, End: start + 1 + rng.Uint64N(12)}
	}
	for range 200 {
		var c coverage
		var has [256]bool
		for range 80 {
			s := random()
			c.add(s.Start, s.End)
			for i := s.Start; i < s.End; i++ {
				has[i] = true
			}
			s = random()
			want := Span{Start: s.Start}
			for want.Start < s.End && has[want.Start] {
				want.Start++
			}
			for want.End = want.Start; want.End < s.End && !has[want.End]; {
				want.End++
			}
			if got, ok := c.firstMissing(s); ok != (want.Len() > 0) || ok && got != want || has[c.prefix] {
				t.Fatalf("in %v of %+v: got %v, %v; want %v", s, c, got, ok, want)
			}
		}
	}
}
