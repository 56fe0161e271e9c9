package sock

import "time"

const (
	// spinLimit is a little more than it takes to wake a sleeping core twice.
	spinLimit = 100 * time.Microsecond
	// After misses, only one wait in up to 1<<maxSpinPenalty begins with a spin.
	maxSpinPenalty = 10
)

// A spinner polls for an answer that is about to come, because sleeping
// and waking cost more than a round trip on a LAN. It stops where that does not pay.
type spinner struct {
	penalty int
	skip    int // waits until the next try
}

// spin calls poll until it is true or the time is up, and reports which.
func (s *spinner) spin(poll func() bool, now func() time.Time) bool {
	if s.skip > 0 {
		s.skip--
		return false
	}
	for end := now().Add(spinLimit); ; {
		arrived := poll()
		if now().After(end) { // Even if the answer has arrived, the spin failed: another program had the core.
			s.penalty = min(s.penalty+3, maxSpinPenalty)
			s.skip = 1 << s.penalty
			return arrived
		}
		if arrived {
			s.penalty = max(s.penalty-1, 0)
			return true
		}
	}
}
