package relay

import "time"

const (
	// contestTime is how long a port's holder has to show that it still runs.
	contestTime = time.Second
	// contestExpiry ends a contest whose newcomer has gone away.
	contestExpiry = 3 * contestTime
)

// A contest decides who has a port when a second process registers with its id. That process may be the
// same host after a crash, which should get the port back, or another host with the same identity,
// which must not take it away. The relay asks the holder, and sees whether it renews.
type contest struct {
	began   time.Time // zero while there is none
	renewed bool      // by the holder, since it began
}

type verdict int

const (
	undecided verdict = iota
	holderRuns
	holderGone
)

// judge is called for each of the newcomer's registrations.
func (c *contest) judge(now time.Time) verdict {
	switch age := now.Sub(c.began); {
	case age > contestExpiry:
		*c = contest{began: now}
		return undecided
	case c.renewed:
		*c = contest{}
		return holderRuns
	case age >= contestTime:
		*c = contest{}
		return holderGone
	}
	return undecided
}
