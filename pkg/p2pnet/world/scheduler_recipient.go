package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	minPriority, maxPriority = 1.0 / 16, 16.0
	defaultNearness          = 10
	minNearness              = 1.0 / 8
)

// recipient is one peer's part of the scheduler.
type recipient struct {
	peer    p2pnet.PeerID // 0 for the host
	slot    int           // its bit in each object's sets
	waiting []waiter
	vars    varQueue
	tidied  int     // how long the queue was when it was last rid of stale objects
	rate    float64 // bytes a second
	ratedAt time.Duration
	batch   float64 // bytes that it saves up
	tokens  float64 // bytes that it may send now
	want    float64 // tokens that it could use in this round
	stats   Stats
	loading bool // see largeSection

	writer      sampleWriter
	messages    int     // in this round
	sampleBytes float64 // what a sample has lately needed
}

// waiter is an object whose latest sample has yet to be sent.
type waiter struct {
	object *Object
	id     ObjectID
	since  time.Duration
}

// queueScratch is the room in which queues are put in order. Recipients share one, so that it stays in the cache.
type queueScratch struct {
	waiters           []waiter
	urgencies, ranked []int64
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
func (r *recipient) dropStale(scratch *queueScratch) {
	kept, sorted := 0, 0 // what was left by the last round is in order, and so is much of what follows
	for i := range r.waiting {
		if !r.waiting[i].object.waitingAt.has(r.slot) {
			continue
		}
		if kept != i {
			r.waiting[kept] = r.waiting[i]
		}
		if sorted == kept && (kept == 0 || r.waiting[kept-1].id < r.waiting[kept].id) {
			sorted++
		}
		kept++
	}
	r.waiting = slices.Delete(r.waiting, kept, len(r.waiting))
	if sorted < kept {
		r.mergeFrom(sorted, scratch)
		r.waiting = slices.CompactFunc(r.waiting, func(a, b waiter) bool { return a.id == b.id })
	}
}

// mergeFrom sorts the queue, which is in order up to that index.
func (r *recipient) mergeFrom(index int, scratch *queueScratch) {
	scratch.waiters = append(scratch.waiters[:0], r.waiting[index:]...)
	all, tail := r.waiting, scratch.waiters
	slices.SortFunc(tail, byIDThenAge)
	for old, added := index, len(tail); added > 0; {
		if old > 0 && all[old-1].id > tail[added-1].id {
			all[old+added-1], old = all[old-1], old-1
		} else {
			all[old+added-1], added = tail[added-1], added-1
		}
	}
	clear(tail)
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
	if r.loading {
		r.loading, r.rate = false, 0
	}
	if w, ok := r.writer.(compactWriter); ok {
		return w.Acknowledge(data)
	}
	return nil
}

// weightOf returns how much a recipient with that avatar, if any, needs o's motion.
func weightOf(o, avatar *Object, nearness float64) float64 {
	weight := cmp.Or(o.traits.Priority, 1)
	if avatar != nil {
		weight *= max(minNearness, 1/(1+avatar.position().Dist(o.position())/nearness))
	}
	return weight
}

// putUrgentLast moves to the end the n objects that are most important, nearest, or have waited longest. Weights are
// bounded and waiting is not, so every object's turn comes. Both parts of the queue stay sorted by id.
func (r *recipient) putUrgentLast(n int, avatar *Object, nearness float64, now, interval time.Duration, scratch *queueScratch) {
	urgencies := scratch.urgencies[:0]
	for i := range r.waiting {
		w := &r.waiting[i]
		urgencies = append(urgencies, int64(weightOf(w.object, avatar, nearness)*float64(now-w.since+interval)))
	}
	scratch.urgencies, scratch.ranked = urgencies, append(scratch.ranked[:0], urgencies...)
	slices.Sort(scratch.ranked)
	chosen := scratch.ranked[len(urgencies)-n:]
	ties, _ := slices.BinarySearch(chosen, chosen[0]+1)
	urgent, kept := scratch.waiters[:0], 0
	for i, urgency := range urgencies {
		switch {
		case urgency > chosen[0]:
			urgent = append(urgent, r.waiting[i])
		case urgency == chosen[0] && ties > 0:
			urgent, ties = append(urgent, r.waiting[i]), ties-1
		default:
			r.waiting[kept] = r.waiting[i]
			kept++
		}
	}
	copy(r.waiting[kept:], urgent)
	clear(urgent)
	scratch.waiters = urgent
}
