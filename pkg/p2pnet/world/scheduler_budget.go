package world

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file decides how many bytes each recipient may be sent.

const (
	packetOverhead   = 44   // what the session adds to a message
	estimateWeight   = 8    // how many samples the estimate of their size counts for, beside new ones
	firstSampleBytes = 16   // what a sample is taken to need until some have been sent
	linkShare        = 0.75 // of what the link can take; the rest is left to events
	burst            = 100 * time.Millisecond
	overdraft        = 1.1 // how far a round may exceed its tokens when samples turn out larger than expected

	// A recipient that is short of tokens saves up this many bytes, so that headers do not eat its budget. Where the link
	// is the limit it may save less, because congestion control takes the delay of large packets on a slow link for jitter.
	budgetBatchBytes, linkBatchBytes = 600, 200
)

// refill gives each recipient its tokens. When the session's budget is short, none gets more than an equal
// share of what is left by those that need less.
func (s *scheduler) refill(now time.Duration) {
	seconds := (now - s.lastRound).Seconds()
	pool, fairRate := math.Inf(1), math.Inf(1)
	if s.sessionBudget > 0 {
		pool, fairRate = float64(s.sessionBudget)*seconds, float64(s.sessionBudget)/float64(len(s.recipients))
	}
	for _, r := range s.recipients {
		if r.rate == 0 || now-r.ratedAt >= burst {
			r.rate, r.batch = s.rateFor(r)
			r.ratedAt = now
		}
		depth := min(r.rate, fairRate)*burst.Seconds() + r.batch
		r.want = min(r.rate*seconds, depth-r.tokens)
	}
	if !math.IsInf(pool, 1) {
		slices.SortFunc(s.recipients, func(a, b *recipient) int { return cmp.Compare(a.want, b.want) })
	}
	for i, r := range s.recipients {
		given := min(r.want, pool/float64(len(s.recipients)-i))
		r.tokens += given
		pool -= max(given, 0)
	}
}

func (s *scheduler) rateFor(r *recipient) (rate, batch float64) {
	rate = linkShare * float64(s.session.SendBudget(cmp.Or(r.peer, s.session.HostID())))
	batch = min(max(rate*s.interval.Seconds()*3/4, linkBatchBytes), budgetBatchBytes) // ranking the queue once an interval is enough
	for _, budget := range [...]int{s.budget, s.sessionBudget} {
		if budget > 0 && float64(budget) <= rate {
			rate, batch = float64(budget), budgetBatchBytes
		}
	}
	if r.loading {
		rate = min(rate, loadingRate)
	}
	return rate, batch
}

// affordable returns about how many samples the recipient's tokens pay for.
func (r *recipient) affordable() int {
	packets := math.Ceil(r.tokens / (p2pnet.MaxUnreliable + packetOverhead))
	return int((r.tokens - max(packets, 1)*packetOverhead) / r.sampleBytes)
}
