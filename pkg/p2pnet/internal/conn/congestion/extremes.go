package congestion

import "time"

// The quickest recent sample is at most twice this old.
const recentSpan = 500 * time.Millisecond

// Extremes are the least and the worst round trips of a path. They are for people: unlike the base
// delay, the least never rises, so a queue that stands for long is still seen as one.
type Extremes struct {
	Least, Worst time.Duration

	recent, earlier time.Duration // the least in this span, and in the one before
	spanEnd         instant
}

func (e *Extremes) add(now instant, sample time.Duration) {
	if e.Least == 0 {
		e.Least, e.recent = sample, sample
	}
	if now >= e.spanEnd {
		e.earlier, e.recent, e.spanEnd = e.recent, sample, now+recentSpan
	}
	e.Least, e.Worst, e.recent = min(e.Least, sample), max(e.Worst, sample), min(e.recent, sample)
}

// Queue returns what even the quickest recent packet took beyond the least. Jitter lets some packets through at once, and a queue none.
func (e *Extremes) Queue() time.Duration { return min(e.recent, e.earlier) - e.Least }
