package world

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file holds events and despawns back until their object is drawn at the moment when they happened.

const (
	maxDrawnWait  = 3 * time.Second // whatever time the sender gave
	maxDrawnBytes = 4 << 20         // of events that wait; beyond it the oldest run early
	drawnOverhead = 128
)

// OnDrawn is On, but waits until the object is drawn at the moment when the event was raised, so that a rocket
// reaches the wall before it explodes. One object's events keep their order, and all come before its OnDespawn.
func (e *Event[T]) OnDrawn(f func(o *Object, from p2pnet.PeerID, v T)) (remove func()) {
	return e.decl.drawn.add(e.decoding(f))
}

// cue is an event or a despawn that waits for the render time.
type cue struct {
	raisedEvent
	decl             *eventDecl // nil for a despawn
	moment, deadline time.Duration
}

// cues is what waits to be drawn, in the order in which it happened.
type cues struct {
	callbacks *callbacks
	on        *listeners

	waiting   []cue
	bytes     int
	counts    map[*Object]int      // of the cues of each object
	lingering map[ObjectID]*Object // despawned, and still drawn
}

// eventMoment returns when an event happened on its object's samples' clock.
func (r *replica) eventMoment(o *Object, m *message) time.Duration {
	switch {
	case m.Pose != nil:
		return time.Duration(m.Pose.Millis) * time.Millisecond
	case !o.latest.Rest: // its last pose was sent just ahead of it
		return o.latest.Time
	}
	return max(o.lastChange(), o.renderTime()+time.Duration(r.cfg.Lag*float64(r.interval)))
}

func (q *cues) add(c cue, now time.Duration) {
	if q.counts[c.object] == 0 && c.due(now) {
		q.run(c)
		return
	}
	if q.counts == nil {
		q.counts, q.lingering = map[*Object]int{}, map[ObjectID]*Object{}
	}
	q.waiting, q.bytes = append(q.waiting, c), q.bytes+c.size()
	q.counts[c.object]++
	if c.decl == nil {
		q.lingering[c.object.id] = c.object
	}
	if q.bytes > maxDrawnBytes {
		q.runDue(func(cue) bool { return q.bytes > maxDrawnBytes/2 })
	}
}

func (c cue) size() int { return len(c.data) + drawnOverhead }

func (c cue) due(now time.Duration) bool {
	return !c.object.delayed() || c.object.renderTime() >= c.moment || now >= c.deadline
}

func (q *cues) run(c cue) {
	if c.decl != nil {
		c.decl.drawn.fire(q.callbacks, c.raisedEvent)
		return
	}
	delete(q.lingering, c.object.id)
	q.on.despawn.fire(q.callbacks, c.object)
}

// runDue runs the cues that are due, unless an earlier one of the same object is not.
func (q *cues) runDue(due func(cue) bool) {
	if len(q.waiting) == 0 {
		return
	}
	blocked := objectSet{}
	q.waiting = slices.DeleteFunc(q.waiting, func(c cue) bool {
		if _, behind := blocked[c.object]; behind || !due(c) {
			blocked[c.object] = struct{}{}
			return false
		}
		q.bytes -= c.size()
		q.counts[c.object]--
		if q.counts[c.object] == 0 {
			delete(q.counts, c.object)
		}
		q.run(c)
		return true
	})
}

// finish runs at once what waits for o, which may be nil.
func (q *cues) finish(o *Object) {
	if q.counts[o] > 0 {
		q.runDue(func(c cue) bool { return c.object == o })
	}
}

func (q *cues) finishAll() { q.runDue(func(cue) bool { return true }) }

// announceDespawn queues OnDespawn after o's events. That of an object which was despawned, and not just hidden, may wait.
func (r *replica) announceDespawn(o *Object) {
	if o.despawned && r.cfg.DrawnDespawn {
		r.cues.add(cue{raisedEvent: raisedEvent{object: o}, moment: o.lastChange(), deadline: r.now + maxDrawnWait}, r.now)
		return
	}
	r.cues.finish(o)
	r.on.despawn.fire(r.callbacks, o)
}

// withLingering adds the despawned objects that are still drawn to a list that is sorted by id.
func (q *cues) withLingering(objects []*Object) []*Object {
	if len(q.lingering) == 0 {
		return objects
	}
	for _, o := range q.lingering {
		objects = append(objects, o)
	}
	slices.SortFunc(objects, byID)
	return objects
}
