package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	minPriority, maxPriority = 1.0 / 16, 16.0
	halfWeightDistance       = 10 // metres from the recipient's avatar
	minNearness              = 1.0 / 8
)

// recipient is one peer's part of the scheduler.
type recipient struct {
	peer    p2pnet.PeerID // 0 for the host
	slot    int           // its bit in each object's sets
	waiting []waiter
	rate    float64 // bytes a second
	ratedAt time.Duration
	batch   float64 // bytes that it saves up
	tokens  float64 // bytes that it may send now
	want    float64 // tokens that it could use in this round
	stats   Stats

	writer      sampleWriter
	messages    int     // in this round
	sampleBytes float64 // what a sample has lately needed
}

// waiter is an object whose latest sample has yet to be sent.
type waiter struct {
	object  *Object
	id      ObjectID
	since   time.Duration
	urgency float64
}

func (r *recipient) offer(o *Object, now time.Duration) {
	if o.waitingAt.has(r.slot) {
		r.stats.Replaced++
		return
	}
	o.waitingAt.add(r.slot)
	r.waiting = append(r.waiting, waiter{object: o, id: o.id, since: now})
}

// dropStale forgets the objects that were hidden or settled while they waited, and any that is listed twice
// because it moved again after that. It leaves the rest sorted by id.
func (r *recipient) dropStale() {
	kept, sorted := 0, true
	for i := range r.waiting {
		if !r.waiting[i].object.waitingAt.has(r.slot) {
			continue
		}
		if kept != i {
			r.waiting[kept] = r.waiting[i]
		}
		sorted = sorted && (kept == 0 || r.waiting[kept-1].id < r.waiting[kept].id)
		kept++
	}
	r.waiting = slices.Delete(r.waiting, kept, len(r.waiting))
	if !sorted {
		slices.SortFunc(r.waiting, byIDThenAge)
		r.waiting = slices.CompactFunc(r.waiting, func(a, b waiter) bool { return a.id == b.id })
	}
}

func byIDThenAge(a, b waiter) int {
	if a.id != b.id {
		return cmp.Compare(a.id, b.id)
	}
	return cmp.Compare(a.since, b.since)
}

func (r *recipient) markSent(sent []waiter) {
	for _, waiter := range sent {
		waiter.object.waitingAt.remove(r.slot)
	}
}

// takeReceipt learns which samples the recipient has.
func (r *recipient) takeReceipt(data []byte) error {
	if w, ok := r.writer.(compactWriter); ok {
		return w.Acknowledge(data)
	}
	return nil
}

// sortByUrgency puts first what is important, near, or has waited long. Weights are bounded and waiting is not,
// so every object's turn comes.
func (r *recipient) sortByUrgency(avatar *Object, now, interval time.Duration) {
	for i := range r.waiting {
		o := r.waiting[i].object
		weight := cmp.Or(o.traits.Priority, 1)
		if avatar != nil {
			weight *= max(minNearness, 1/(1+avatar.position().Dist(o.position())/halfWeightDistance))
		}
		r.waiting[i].urgency = weight * float64(now-r.waiting[i].since+interval)
	}
	slices.SortFunc(r.waiting, func(a, b waiter) int { return cmp.Compare(b.urgency, a.urgency) })
}
