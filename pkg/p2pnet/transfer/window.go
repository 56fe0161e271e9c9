package transfer

import "time"

const (
	minWindow = 64 << 10
	// firstWindow lasts until there is a rate to go by. It keeps ahead of the link's own start.
	firstWindow = 320 << 10
	// The horizon is long enough for the link to repair a loss, and then the loss of that repair.
	horizonTrips = 3
	horizonSlack = 100 * time.Millisecond
)

// A window keeps just enough of a transfer queued to fill the link: twice what arrived in the last few round trips.
// The receiver's credit alone would let many seconds queue on a slow link. A handover, a goodbye
// and the next transfer would all wait for that, and a cancelled transfer would go on using the link.
type window struct {
	trip       time.Duration // the shortest from allowing bytes to hearing that they arrived; 0 until measured
	history    []mark        // what had arrived when, back to the horizon
	timed      mark          // bytes past this offset were first allowed at this time
	start, end int64
}

type mark struct {
	at     time.Time
	offset int64
}

// advance takes how much has arrived, and the receiver's limit. It returns the offset up to which to send.
func (w *window) advance(now time.Time, received, limit int64) int64 {
	if !w.timed.at.IsZero() && received > w.timed.offset {
		if trip := now.Sub(w.timed.at); w.trip == 0 || trip < w.trip {
			w.trip = trip
		}
		w.timed = mark{}
	}
	if len(w.history) == 0 {
		w.start = received
	}
	if n := len(w.history); n == 0 || received > w.history[n-1].offset && now.Sub(w.history[n-1].at) >= time.Millisecond {
		w.history = append(w.history, mark{now, received})
	}
	horizon := now.Add(-horizonTrips*min(w.trip, time.Second) - horizonSlack)
	for len(w.history) > 1 && !w.history[1].at.After(horizon) {
		w.history = w.history[1:]
	}
	size := minWindow + 2*max(0, received-w.history[0].offset)
	if w.history[0].offset == w.start {
		size += firstWindow - minWindow
	}
	end := received + min(size, limit-received)
	if end > w.end {
		if w.timed.at.IsZero() {
			w.timed = mark{now, max(w.end, received)}
		}
		w.end = end
	}
	return w.end
}
