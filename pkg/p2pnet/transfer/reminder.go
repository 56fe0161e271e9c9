package transfer

import "time"

const (
	firstReminder = 5 * time.Second
	lastReminder  = time.Minute
)

// A reminder says when to repeat the last message to a peer that has gone quiet. A host's crash, a split or a
// restart may have lost it. The waits grow, so that little piles up for a peer that is only loading.
// The zero value is due at once.
type reminder struct {
	at   time.Time
	wait time.Duration
}

func (r *reminder) heard(now time.Time) { r.at, r.wait = now.Add(firstReminder), firstReminder }

// take reports whether a reminder is due, and if so schedules the next.
func (r *reminder) take(now time.Time) bool {
	if now.Before(r.at) {
		return false
	}
	r.wait = min(max(2*r.wait, firstReminder), lastReminder)
	r.at = now.Add(r.wait)
	return true
}
