package stream

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/ring"
)

const (
	// Only a sender of small messages, with few of them unacknowledged, repeats.
	maxRepeatSize    = 600
	maxRepeatBacklog = 8 << 10
	maxRepeatEntries = 64

	// A copy rides on other packets after minRepeatGap, and makes its own after
	// repeatInterval. Copies sent together would be lost together.
	minRepeatGap   = 4 * time.Millisecond
	repeatInterval = 25 * time.Millisecond
	// outageTime is how long overdue data rides in every packet.
	outageTime = 600 * time.Millisecond

	maxRepeatRate  = 48 << 10 // bytes a second
	maxRepeatBurst = 16 << 10

	minSuspension = time.Second
	maxSuspension = 32 * time.Second
	// Congestion that comes back within this long of a suspension's end doubles the next one.
	suspensionMemory = 5 * time.Second
)

// repeater sends small pieces of the stream again before they are known to be
// lost. Scattered losses get a few copies of everything. Long runs of loss
// would swallow those, so once an ack is overdue all unacknowledged data rides
// in every packet, and the first one through repairs the whole run.
type repeater struct {
	disabled bool
	recent   ring.Queue[repeatable]

	budget   float64 // bytes. It may go below zero, and refills at a rate that changes with every packet.
	budgetAt instant

	suspendedUntil instant
	suspension     time.Duration
}

type repeatable struct {
	Span
	firstAt, lastAt instant
	copies          int
}

func newRepeater(disabled bool) repeater {
	return repeater{disabled: disabled, budget: maxRepeatBurst, suspendedUntil: math.MinInt64 / 2}
}

func (r *repeater) onSent(now instant, s Span, room int) {
	if !r.disabled && s.Len() <= min(maxRepeatSize, room) && r.recent.Len() < maxRepeatEntries {
		*r.recent.Push() = repeatable{Span: s, firstAt: now, lastAt: now}
	}
}

// onResent gives resent data a fresh allowance of copies.
func (r *repeater) onResent(now instant, s Span) {
	for i := range r.recent.Len() {
		if e := r.recent.At(i); e.Start < s.End && s.Start < e.End {
			e.lastAt, e.copies, e.Resends = now, 0, s.Resends
		}
	}
}

// forgetAcked drops the pieces that have arrived. The stream frees its acknowledged
// prefix, so a piece that has arrived in part is cut down to the bytes that still exist.
func (r *repeater) forgetAcked(acked *coverage) {
	for r.recent.Len() > 0 && acked.covers(r.recent.At(0).Span) {
		r.recent.Pop()
	}
	if r.recent.Len() > 0 { // the pieces are in stream order, so only the first can be in the prefix
		first := r.recent.At(0)
		first.Start = max(first.Start, acked.prefix)
	}
}

// ExpireRepeats gives up repeating the pieces that have been overdue for outageTime.
func (o *Sender) ExpireRepeats(now instant, resendInterval time.Duration) {
	for r := &o.repeater; r.recent.Len() > 0 && r.recent.At(0).firstAt < now-resendInterval-outageTime; {
		r.recent.Pop()
	}
}

// CancelRepeats gives up repeating the pieces sent so far.
func (o *Sender) CancelRepeats() { o.repeater.recent = ring.Queue[repeatable]{} }

// ResetRepeats is CancelRepeats that also restores the budget and ends a suspension.
func (o *Sender) ResetRepeats() { o.repeater = newRepeater(o.repeater.disabled) }

// SuspendRepeats stops repeats on a congested link, for twice as long each time that the congestion comes back with them.
func (o *Sender) SuspendRepeats(now instant) {
	r := &o.repeater
	switch {
	case now > r.suspendedUntil+suspensionMemory:
		r.suspension = minSuspension
	case now > r.suspendedUntil:
		r.suspension = min(2*r.suspension, maxSuspension)
	}
	r.suspendedUntil = now + r.suspension
}

// CanRepeat reports whether there are pieces that may be repeated now. RepeatAt and PlanRepeats require it.
func (o *Sender) CanRepeat(now instant) bool {
	return o.repeater.recent.Len() > 0 && now >= o.repeater.suspendedUntil && o.Light()
}

// A RepeatPolicy says when each piece is wanted again.
type RepeatPolicy struct {
	Copies int // that every piece gets
	// Once the oldest piece has waited this long for its ack, all of them ride in every packet.
	Overdue time.Duration
}

// dueAt returns when e is wanted, if copies must be gap apart.
func (r *repeater) dueAt(e *repeatable, p RepeatPolicy, gap time.Duration) instant {
	if e.copies < p.Copies {
		return e.lastAt + gap
	}
	return max(e.lastAt+gap, r.recent.At(0).firstAt+p.Overdue)
}

// RepeatAt returns when a copy needs a packet of its own, or the largest instant if none does.
func (o *Sender) RepeatAt(policy RepeatPolicy) time.Duration {
	r, at := &o.repeater, instant(math.MaxInt64)
	for i := range r.recent.Len() {
		if e := r.recent.At(i); !o.acked.covers(e.Span) {
			at = min(at, r.dueAt(e, policy, repeatInterval))
		}
	}
	return at
}

// PlanRepeats adds the copies that are due, oldest first. They take at most a quarter of linkRate, in bytes a second.
func (o *Sender) PlanRepeats(now instant, plan *Plan, policy RepeatPolicy, linkRate int) {
	r := &o.repeater
	r.budget = min(r.budget+(now-r.budgetAt).Seconds()*float64(min(linkRate/4, maxRepeatRate)), maxRepeatBurst)
	r.budgetAt = now
	for i := range r.recent.Len() {
		e := r.recent.At(i)
		if r.dueAt(e, policy, minRepeatGap) > now || o.acked.covers(e.Span) {
			continue
		}
		if r.budget > 0 { // otherwise the copy is skipped, and counts as sent
			if e.Len() > plan.free(plan.spans.joins(e.Span)) {
				return
			}
			plan.spans.add(e.Span)
			r.budget -= float64(e.Len())
			o.Repeats++
		}
		e.lastAt = now
		e.copies++
	}
}
