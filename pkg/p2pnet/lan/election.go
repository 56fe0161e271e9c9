package lan

import (
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

const (
	// gatherTime lets every host answer before one is picked.
	gatherTime = 300 * time.Millisecond
	// searchTime passes before anyone hosts.
	searchTime = 3 * time.Second
	// settleTime lets searchers who have just met hear whether the others are willing to host.
	settleTime = time.Second
	// noGuestTime is how long an elected host waits for a guest before it concludes that nobody can reach it.
	noGuestTime = 4 * time.Second

	// A session that could not be joined is left alone for a while, and for longer if it would refuse again.
	briefAvoidance = 10 * time.Second
	longAvoidance  = time.Minute
)

// elector decides whom to join, when to host and when to merge. Like its node,
// it has no socket, clock or goroutine.
type elector struct {
	*node
	priority   int32
	minPlayers int

	searchingSince time.Duration
	willingSince   time.Duration
	aloneSince     time.Duration
	preferred      uint64 // where our lobby's host has gone
	avoided        map[uint64]time.Duration
}

func newElector(n *node, priority int32, minPlayers int) *elector {
	return &elector{node: n, priority: priority, minPlayers: minPlayers, avoided: map[uint64]time.Duration{}}
}

// search starts a search, which favours the session preferred, if that is not 0.
func (e *elector) search(now time.Duration, preferred uint64) {
	e.searchingSince, e.preferred = now, preferred
	e.say(discovery.Claim{Role: discovery.Searching, Priority: e.priority})
}

// searchers counts those who search, this node included.
func (e *elector) searchers() int { return len(e.with(discovery.Searching)) + 1 }

// sessionToJoin returns the session that a searcher should try now.
func (e *elector) sessionToJoin(now time.Duration) (neighbour, bool) {
	open := e.openSessions(now)
	if i := slices.IndexFunc(open, func(n neighbour) bool { return n.ID == e.preferred }); i >= 0 {
		return open[i], true
	}
	if len(open) == 0 || now-e.searchingSince < e.paced(gatherTime) {
		return neighbour{}, false
	}
	return open[0], true
}

// elected reports whether a searcher should host now. Only the willing are
// candidates, so one who hears nobody, or wants more players, holds nobody up.
func (e *elector) elected(now time.Duration) bool {
	others := e.with(discovery.Searching)
	willing := len(others)+1 >= e.minPlayers
	if willing && !e.self.Willing {
		e.willingSince = now
	}
	e.say(discovery.Claim{Role: discovery.Searching, Priority: e.priority, Willing: willing})
	if !willing || now-e.searchingSince < e.paced(searchTime) || now-e.willingSince < e.paced(settleTime) {
		return false
	}
	return !slices.ContainsFunc(others, func(n neighbour) bool { return n.Willing && rank(n.Beacon, e.self) < 0 })
}

// inSession takes the state of this node's session, at every tick.
func (e *elector) inSession(now time.Duration, c discovery.Claim) {
	if c.Role == discovery.Hosting {
		c.Priority = e.priority
	}
	if e.self.Role != discovery.Hosting || c.Players > 1 {
		e.aloneSince = now
	}
	e.say(c)
}

// mergeTargets returns the sessions into which this node's lobby should dissolve, the best first.
func (e *elector) mergeTargets(now time.Duration) []neighbour {
	return slices.DeleteFunc(e.openSessions(now), func(n neighbour) bool {
		return n.Players+e.self.Players > n.MaxPlayers || !e.yieldsTo(now, n)
	})
}

func (e *elector) yieldsTo(now time.Duration, other neighbour) bool {
	if e.self.Role != discovery.Hosting || !e.self.Movable || !e.self.Open {
		return false
	}
	return rank(other.Beacon, e.self) < 0 || now-e.aloneSince > e.paced(noGuestTime) && other.Players > 1
}

func (e *elector) avoid(id uint64, until time.Duration) { e.avoided[id] = until }

func (e *elector) openSessions(now time.Duration) []neighbour {
	maps.DeleteFunc(e.avoided, func(_ uint64, until time.Duration) bool { return now >= until })
	return slices.DeleteFunc(e.with(discovery.Hosting), func(n neighbour) bool {
		_, avoided := e.avoided[n.ID]
		return avoided || !n.Open
	})
}
