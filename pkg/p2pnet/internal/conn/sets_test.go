package conn

import (
	"math/rand/v2"
	"testing"
)

func TestExpandFindsTheNearestNumber(t *testing.T) {
	for _, near := range []uint64{0, 5, 1<<24 - 1, 1 << 24, 1<<40 + 77} {
		for _, distance := range []int64{-1 << 23, -1000, -1, 0, 1, 1<<23 - 1} {
			want := int64(near) + distance
			if got := expand(appendTruncated(nil, uint64(want)), near); want >= 0 && got != uint64(want) {
				t.Errorf("near %d: got %d, want %d", near, got, want)
			}
		}
	}
}

func TestNumberSetAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var set numberSet
	seen := map[uint64]bool{}
	for range 20_000 {
		n := uint64(max(0, int(set.next)+rng.IntN(40)-30))
		if rng.IntN(500) == 0 {
			n = uint64(max(0, int(set.next)+rng.IntN(6000)-3000))
		}
		if want := !seen[n] && n+numberWindow >= set.next; set.fresh(n) != want {
			t.Fatalf("fresh(%d) = %v with %d next", n, !want, set.next)
		}
		set.add(n)
		seen[n] = true

		var want tally
		for i := set.next - min(set.next, shortHistory); i < set.next; i++ {
			want.numbers++
			if !seen[i] {
				want.missing++
				if seen[i+1] {
					want.runs++
				}
			}
		}
		if got := set.tally(0, set.next, shortHistory); got != want {
			t.Fatalf("tally = %+v, want %+v", got, want)
		}
	}
}
