package congestion

import "time"

// stallWatch takes back a cut that a stall has caused. When Wi-Fi scans, or the process is short of CPU, all acks come
// late, which looks like a bottleneck that has suddenly become much narrower. So after such a cut the rate
// rises quickly. If it gets back to what was carried before, with no new queue, the cut is undone.
type stallWatch struct {
	carried float64 // bytes a second: a moving average over the windows with no queue

	target                     float64 // 0 unless a stall is suspected
	rateBefore, capacityBefore float64
}

func (s *stallWatch) suspected() bool { return s.target > 0 }

func (s *stallWatch) onClear(delivered float64) { s.carried += (delivered - s.carried) / 4 }

// onCut takes the budget as it was, and a new queue with the capacity that it has shown.
func (s *stallWatch) onCut(rate, capacity, shown float64, queue time.Duration) {
	const muchNarrower, longQueue = 0.85, 100 * time.Millisecond
	// A rate so near the capacity builds a queue slowly, and would have been cut long before it was this long.
	sudden := rate > 0 && rate < headroom*shown && queue > longQueue
	if s.suspected() || shown > muchNarrower*s.carried && !sudden {
		s.target = 0
		return
	}
	s.target, s.rateBefore, s.capacityBefore = s.carried, rate, capacity
}

// next returns the budget for the next window.
func (s *stallWatch) next(rate, capacity float64) (float64, float64) {
	const growth = 1.35
	if rate < s.target {
		return growth * rate, capacity
	}
	s.target = 0
	return s.rateBefore, s.capacityBefore
}
