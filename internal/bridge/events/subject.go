package events

import "fmt"

// Subject returns the peer or object that e is a reading of, or "" if e is no reading.
// A slow reader needs only the newest event of each name and subject.
func Subject(e Event) string {
	switch e := e.(type) {
	case Stats:
		return fmt.Sprint(e.Peer)
	case Scheduler:
		return fmt.Sprint(e.Peer)
	case Motion:
		return fmt.Sprint(e.ID)
	}
	return ""
}
