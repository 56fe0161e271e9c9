package conn

import "math/bits"

const (
	numberWords = 32
	// numberWindow is how far back a numberSet remembers. One word is spare,
	// because words are recycled whole.
	numberWindow = (numberWords - 1) * 64
)

// A numberSet remembers which of the latest packet numbers were seen.
type numberSet struct {
	words [numberWords]uint64
	next  uint64 // one more than the highest
}

// oldest returns the lowest number that is still remembered.
func (s *numberSet) oldest() uint64 { return s.next - min(s.next, numberWindow) }

func (s *numberSet) has(n uint64) bool { return s.words[n/64%numberWords]>>(n%64)&1 != 0 }

// fresh reports whether n has certainly not been added.
func (s *numberSet) fresh(n uint64) bool { return n >= s.next || n >= s.oldest() && !s.has(n) }

// extend moves next up to at least the given number, adding nothing.
func (s *numberSet) extend(next uint64) {
	if next <= s.next {
		return
	}
	first, end := (s.next+63)/64, (next+63)/64
	for w := first; w < min(end, first+numberWords); w++ {
		s.words[w%numberWords] = 0
	}
	s.next = next
}

func (s *numberSet) add(n uint64) {
	if n >= s.oldest() {
		s.extend(n + 1)
		s.words[n/64%numberWords] |= 1 << (n % 64)
	}
}

// runStart returns where the run of present (or absent) numbers that ends just
// below end begins, looking no lower than floor.
func (s *numberSet) runStart(end, floor uint64, present bool) uint64 {
	for end > floor {
		top := end - 1
		word := s.words[top/64%numberWords]
		if present {
			word = ^word
		}
		word <<= 63 - top%64
		if word != 0 {
			return max(floor, end-uint64(bits.LeadingZeros64(word)))
		}
		end = top - top%64
	}
	return floor
}

// A tally counts the missing numbers in a stretch, and the runs that they form.
type tally struct{ numbers, missing, runs int }

func (t tally) lossRate() float64 { return float64(t.missing) / float64(max(t.numbers, 1)) }
func (t tally) runRate() float64  { return float64(t.runs) / float64(max(t.numbers, 1)) }

// tally examines the last count numbers from start up to end.
func (s *numberSet) tally(start, end, count uint64) tally {
	floor := max(start, s.oldest(), end-min(end, count))
	if floor >= end {
		return tally{}
	}
	t := tally{numbers: int(end - floor)}
	for end = s.runStart(end, floor, true); end > floor; end = s.runStart(end, floor, true) {
		gapStart := s.runStart(end, floor, false)
		t.missing += int(end - gapStart)
		t.runs++
		end = gapStart
	}
	return t
}
