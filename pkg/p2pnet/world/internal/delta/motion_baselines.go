package delta

import "math/bits"

// In this file a set of one trail's samples is a uint32, whose bit n is for the sample n before the newest.

// crowdSize is how many receivers make a crowd. Fewer get the freshest baselines that each of them has.
const crowdSize = 24

// olderThan returns the baselines of a receiver that has every sample from that age back.
func olderThan(age uint) uint32 { return freshestBaselines(^uint32(0) << age) }

// freshestBaselines picks the newest known sample and two before it. The further a prediction has to reach, the more it
// magnifies the baselines' rounding, and so the further apart they are chosen.
func freshestBaselines(known uint32) uint32 {
	known &= 1<<usableSamples - 2
	first := known & -known
	spacing := 1 + bits.TrailingZeros32(known)/4
	known &= -(first << spacing)
	second := known & -known
	known &= -(second << spacing)
	return first | second | known&-known
}

// ageTally follows how far behind a source's receivers are, and gives a crowd of them a few choices of baselines to share.
// Coding a sample afresh for each round trip and each pattern of loss would take most of the sender's time,
// and a slightly older baseline costs only a few bits.
type ageTally struct {
	counts [usableSamples]int // of the receivers in this round, by the age of their newest known sample
	shared [3]uint32          // all 0 without a crowd
}

func (a *ageTally) note(known uint32) {
	if age := bits.TrailingZeros32(known &^ 1); age < usableSamples {
		a.counts[age]++
	}
}

// review makes one choice for the nearer half of the receivers, one for nearly all, and one for those who have lost a packet.
func (a *ageTally) review() {
	total := 0
	for _, count := range &a.counts {
		total += count
	}
	a.shared = [3]uint32{}
	if total >= crowdSize {
		half, most := a.ageOfNth(total/2), a.ageOfNth(total-1-total/16)
		a.shared = [...]uint32{olderThan(half), olderThan(most), olderThan(most + 3)}
	}
	clear(a.counts[:])
}

func (a *ageTally) ageOfNth(n int) (age uint) {
	for ; n >= a.counts[age]; age++ {
		n -= a.counts[age]
	}
	return age
}

func (a *ageTally) choose(known uint32) uint32 {
	for _, shared := range &a.shared {
		if shared != 0 && known&shared == shared {
			return shared
		}
	}
	return freshestBaselines(known)
}
