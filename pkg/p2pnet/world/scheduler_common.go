package world

import (
	"slices"
	"time"
)

// minCommon is the fewest samples that are worth messages of their own.
const minCommon = 32

// commonQueue lists, once for all recipients, the objects that every one of them is waiting for. They travel apart
// from each recipient's other objects, so that recipients with the same baselines can be sent the same messages.
type commonQueue struct {
	everyone slotSet
	waiting  []waiter

	// A slow recipient may have some of the objects in its own queue still. That does not keep the others from sharing.
	already []slotSet // for each of the objects, who has it there
	behind  slotSet   // who has any

	served slotSet // scratch
}

// offer queues o for everyone, unless some recipient does not have it or all are waiting for it already.
func (q *commonQueue) offer(o *Object, now time.Duration) bool {
	if !o.seenBy.equal(q.everyone) || o.waitingAt.equal(q.everyone) {
		return false
	}
	n := len(q.waiting)
	if n == len(q.already) {
		q.already = append(q.already, nil)
	}
	q.already[n] = append(q.already[n][:0], o.waitingAt...)
	q.behind.addAll(o.waitingAt)
	o.waitingAt = append(o.waitingAt[:0], q.everyone...)
	q.waiting = append(q.waiting, waiter{object: o, id: o.id, since: now})
	return true
}

// intact reports whether the objects are sorted by id, and everyone is still waiting for each.
func (q *commonQueue) intact() bool {
	for i, waiter := range q.waiting {
		if i > 0 && q.waiting[i-1].id >= waiter.id || !waiter.object.waitingAt.equal(q.everyone) {
			return false
		}
	}
	return true
}

// drain empties the queue. It lets send give the queue to each recipient that can afford all that it is waiting for,
// and moves whatever is not sent to the recipient's own queue.
func (q *commonQueue) drain(recipients []*recipient, send func(*recipient) (sent int)) {
	if len(q.waiting) == 0 {
		return
	}
	together := len(q.waiting) >= minCommon && q.intact()
	clear(q.served)
	for _, r := range recipients {
		sent := 0
		if together && !q.behind.has(r.slot) && r.affordable() >= len(q.waiting)+len(r.waiting) {
			sent = send(r)
		}
		if sent == len(q.waiting) {
			q.served.add(r.slot)
		} else {
			r.markSent(q.waiting[:sent])
			q.moveTo(r, sent)
		}
	}
	for _, waiter := range q.waiting {
		waiter.object.waitingAt.removeAll(q.served)
	}
	q.waiting = slices.Delete(q.waiting, 0, len(q.waiting))
	clear(q.behind)
}

// moveTo adds the objects from that index on to r's own queue.
func (q *commonQueue) moveTo(r *recipient, from int) {
	for i := from; i < len(q.waiting); i++ {
		if q.already[i].has(r.slot) {
			r.stats.Replaced++
		} else {
			r.waiting = append(r.waiting, q.waiting[i])
		}
	}
}

// countFor returns how many of the objects r is waiting for, apart from those in its own queue.
func (q *commonQueue) countFor(r *recipient) (count int) {
	for i, waiter := range q.waiting {
		if waiter.object.waitingAt.has(r.slot) && !q.already[i].has(r.slot) {
			count++
		}
	}
	return count
}

func (s *slotSet) addAll(other slotSet) {
	for len(*s) < len(other) {
		*s = append(*s, 0)
	}
	for i, word := range other {
		(*s)[i] |= word
	}
}
