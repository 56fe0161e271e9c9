package conn

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

const (
	allowanceStep = 100 * time.Millisecond
	// The share of the uplink that unreliable messages may fill, less what acks and events take.
	// They leave more while a backlog waits, and are never squeezed below leastShare.
	fullShare, bulkShare, backlogShare, leastShare = 0.95, 0.8, 0.6, 0.15
	leastAllowance                                 = 2000 // bytes a second: a small packet for each tick
	mostAllowance                                  = 1.25 // of the budget
)

// allowance tells senders that can adapt, such as the world, how much to offer to each connection. What they offer
// then leaves at once, and does not grow old in a queue. It is one figure for all connections, steered so that together
// they fill their share of the uplink. What one connection does not use thus goes to the others.
type allowance struct {
	rate float64 // bytes a second; 0 until it is first steered
	used bool    // in the last step, senders used most of the budget

	// In this step.
	start   instant
	offered int // bytes of unreliable messages
	fixed   int // bytes of acks, events and headers
	sent    classSet
}

func (a *allowance) each(budget float64) int {
	if a.rate == 0 {
		return int(budget)
	}
	return int(a.rate)
}

// binds reports whether senders would offer more if they could. If they did not, it would have risen to its ceiling.
func (a *allowance) binds(budget float64) bool { return a.used && a.rate < 0.95*mostAllowance*budget }

func (a *allowance) onOffered(size int) { a.offered += unreliableFrameSize(size) }

// onSent takes a packet, the classes of data in it, and how much of it is reliable data.
func (a *allowance) onSent(held classSet, size, reliable int) {
	a.sent |= held
	switch {
	case held == 0:
		a.fixed += size
	case !held.has(classBacklog) && !held.has(classBulk):
		a.fixed += min(size, reliable+unreliableOverhead+congestion.HeaderSize)
	}
}

func (a *allowance) advance(now instant, budget float64) {
	elapsed := now - a.start
	if elapsed < allowanceStep {
		return
	}
	next := allowance{start: now}
	if budget > 0 {
		next.rate, next.used = a.steer(budget, elapsed.Seconds()), float64(a.offered+a.fixed) > 0.5*budget*elapsed.Seconds()
	}
	*a = next
}

func (a *allowance) steer(budget, seconds float64) float64 {
	share := fullShare
	if a.sent.has(classBacklog) {
		share = backlogShare
	} else if a.sent.has(classBulk) {
		share = bulkShare
	}
	room := max(share*budget-float64(a.fixed)/seconds, leastShare*budget)
	ratio := min(room*seconds/float64(max(a.offered, 1)), 2)
	if ratio > 0.5 { // senders follow a step late, so a small error is corrected by halves, or it would swing
		ratio = math.Sqrt(ratio)
	}
	return max(leastAllowance, min(float64(a.each(budget))*ratio, mostAllowance*budget))
}
