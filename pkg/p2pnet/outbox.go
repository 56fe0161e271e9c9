package p2pnet

import (
	"cmp"
	"container/list"
	"slices"
	"time"
)

// snapshotGrace is how long a joiner's changes wait for its first snapshot. All that it raises after them
// waits too, and the snapshot may be large, or depend on one of those messages.
const snapshotGrace = 2 * time.Second

// outbox holds this peer's reliable messages that have not entered a link. They leave in the order
// in which they were raised: first the resent ones, then the backlog, then the staged ones.
type outbox struct {
	resent  []*change
	backlog []message         // raised while there was no host to take them
	staged  list.List         // of *change
	bytes   int               // of resent and backlog
	byLane  [LaneBulk + 1]int // bytes, divided up
	changes uint64            // how many have been numbered
	sorted  bool              // resent is in order
	held    bool              // see Session.holdBacklog

	firstChangeAt time.Time // since the join, or since the last merge
	merged        bool
}

// waiting counts the messages that wait for a host.
func (o *outbox) waiting() int { return len(o.resent) + len(o.backlog) }

func (o *outbox) bytesOn(lane Lane) int { return o.byLane[lane] }

func (o *outbox) add(m *message) {
	o.backlog = append(o.backlog, m.clone())
	o.count(m, 1)
}

// count books a message as waiting, or with a sign of -1 as gone.
func (o *outbox) count(m *message, sign int) {
	size := sign * (len(m.Data) + itemSize)
	o.bytes += size
	o.byLane[m.lane] += size
	if m.change != nil {
		m.change.waiting = sign > 0
	}
}

// first returns the oldest waiting message, or nil.
func (o *outbox) first() *message {
	if !o.sorted {
		slices.SortFunc(o.resent, func(a, b *change) int { return cmp.Compare(a.number, b.number) })
		o.sorted = true
	}
	switch {
	case len(o.resent) > 0:
		return &o.resent[0].message
	case len(o.backlog) > 0:
		return &o.backlog[0]
	}
	return nil
}

// take removes and returns the oldest waiting message, or nil.
func (o *outbox) take() *message {
	m := o.first()
	switch {
	case m == nil:
		return nil
	case len(o.resent) > 0:
		o.resent = o.resent[1:]
	default:
		o.backlog = o.backlog[1:]
	}
	o.count(m, -1)
	if o.waiting() == 0 {
		o.resent, o.backlog = nil, nil
	}
	return m
}

// takeOtherLanes removes and returns the waiting messages that are not on the first lane.
func (o *outbox) takeOtherLanes() (taken []message) {
	var kept []message
	for _, m := range o.backlog {
		if m.lane == 0 {
			kept = append(kept, m)
		} else {
			o.count(&m, -1)
			taken = append(taken, m)
		}
	}
	o.backlog = kept
	return taken
}

func (o *outbox) number(ch *change, now time.Time) {
	if o.firstChangeAt.IsZero() {
		o.firstChangeAt = now
	}
	o.changes++
	ch.number = o.changes
}

// resend queues a change again, and reports false if it never left.
func (o *outbox) resend(ch *change) bool {
	if ch.number == 0 || ch.waiting {
		return false
	}
	o.resent, o.sorted = append(o.resent, ch), false
	o.count(&ch.message, 1)
	return true
}

func (o *outbox) stage(ch *change) { ch.staged = o.staged.PushBack(ch) }

func (o *outbox) cancel(ch *change) bool {
	if ch.staged == nil {
		return false
	}
	o.staged.Remove(ch.staged)
	ch.staged = nil
	return true
}

// unstage removes and returns the oldest staged change, or nil.
func (o *outbox) unstage() *change {
	if o.staged.Len() == 0 {
		return nil
	}
	ch, _ := o.staged.Front().Value.(*change)
	o.cancel(ch)
	return ch
}

// drop forgets everything, for a peer whose state is about to be replaced by another host's.
func (o *outbox) drop() {
	o.firstChangeAt, o.merged = time.Time{}, true
	for o.staged.Len() > 0 {
		o.unstage()
	}
	for o.waiting() > 0 {
		o.take()
	}
}
