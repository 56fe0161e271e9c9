package delta

import "math/bits"

// In this file a set of one trail's samples is a uint32, whose bit n is for the sample n before the newest.

// maxExactAges is how many different ages the receivers' newest baselines may have before they must use commonBaselines.
const maxExactAges = 4

// commonBaselines are the few choices that a crowd of receivers with different round trips share. Coding a sample afresh
// for each of them would take most of the sender's time, and a slightly older baseline costs only a bit or two.
var commonBaselines = [...]uint32{olderThan(1), olderThan(2), olderThan(4), olderThan(6), olderThan(9), olderThan(13), olderThan(18)}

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

// sharedBaselines picks one of commonBaselines, unless those that are known are far older than the newest known sample.
func sharedBaselines(known uint32) uint32 {
	oldest := 2*bits.TrailingZeros32(known) + 2
	for _, common := range &commonBaselines {
		if known&common == common && bits.TrailingZeros32(common) <= oldest {
			return common
		}
	}
	return freshestBaselines(known)
}

// ageTally follows how far behind a source's receivers are.
type ageTally struct {
	seen   uint32 // the newest known samples, since the last review
	shared bool   // they differ so much that the receivers use commonBaselines
}

func (a *ageTally) note(known uint32) { a.seen |= known & -known }

func (a *ageTally) review() { *a = ageTally{shared: bits.OnesCount32(a.seen) > maxExactAges} }

func (a *ageTally) choose(known uint32) uint32 {
	if a.shared {
		return sharedBaselines(known)
	}
	return freshestBaselines(known)
}
