package world

import (
	"bytes"
	"slices"
	"time"
)

// This file draws motion variables at their object's render time.

// keyframe is a value that a motion variable took, in CBOR.
type keyframe struct {
	time time.Duration
	data []byte
	rest bool
}

// timeline holds the keyframes that may still be drawn, oldest first.
type timeline []keyframe

// add appends k. The object is being drawn at render, and its mover sends a sample in each interval.
func (t *timeline) add(k keyframe, render, interval time.Duration) {
	last := &(*t)[len(*t)-1]
	if k.time <= last.time {
		last.data, last.rest = k.data, k.rest
		return
	}
	// A blend starts neither before what is drawn already, which would jump, nor at the start of a pause.
	hold := keyframe{time: max(last.time, render), data: last.data}
	if last.rest || k.time-last.time > max(maxLag, 4*interval) {
		hold.time = max(hold.time, k.time-interval)
	}
	if hold.time > last.time && hold.time < k.time {
		*t = append(*t, hold)
	}
	*t = append(*t, k)
	*t = slices.Delete(*t, 0, max(t.firstAfter(render)-1, len(*t)-maxBuffered, 0))
}

func (t timeline) firstAfter(moment time.Duration) int {
	i := 0
	for i < len(t) && t[i].time <= moment {
		i++
	}
	return i
}

// at returns the value at or before a moment. If another follows, it returns that too, and the share of the way to it.
func (t timeline) at(moment time.Duration) (from, to []byte, share float64) {
	next := t.firstAfter(moment)
	if next == 0 {
		return t[0].data, nil, 0
	}
	a := t[next-1]
	if next == len(t) || bytes.Equal(a.data, t[next].data) {
		return a.data, nil, 0
	}
	return a.data, t[next].data, float64(moment-a.time) / float64(t[next].time-a.time)
}

// delayed reports whether this peer draws o from a moment ago.
func (o *Object) delayed() bool { return o.relayed || !o.world.replica.moves(o) }

// renderTime is Motion's Time, without the work of finding the pose.
func (o *Object) renderTime() time.Duration {
	switch r := o.world.replica; {
	case o.buffer != nil:
		return r.now - o.buffer.delayAt(r.now)
	case r.moves(o):
		return r.now
	default:
		return r.now - r.usualDelay
	}
}

// sampleTime returns the moment on o's samples' clock that a change made now belongs to.
// A host that replays a player's inputs is as far behind as its last MoveAt was.
func (o *Object) sampleTime() time.Duration {
	now := o.world.Session().Now()
	if o.relayed {
		now -= max(o.changedAt-o.latest.Time, 0)
	}
	return max(now, 0).Round(time.Millisecond)
}

// lastChange returns the time of o's latest sample, of its pose or of a motion variable.
func (o *Object) lastChange() time.Duration {
	last := o.latest.Time
	for s := range o.varStreams() {
		last = max(last, s.time())
	}
	return last
}

// expect measures the link by a motion variable's sample, while the object stands still and its poses say nothing.
// gap is the time since the variable's last sample, or 0 if that says nothing about their rate.
// Nothing about the object has changed since stillFrom.
func (b *Buffer) expect(sampled, gap, stillFrom, now time.Duration) {
	if last := b.last(); !last.Rest && now-last.Time < maxLag {
		return
	}
	b.delay, b.slewFrom = b.delayAt(now), now
	if gap > 0 {
		b.gaps.add(min(gap, maxLag))
		b.interval, _ = b.gaps.spread()
	}
	b.ages.add(now - sampled)
	usual, jitter := b.ages.spread()
	b.target = usual + jitter + b.lag()
	b.delay = min(max(b.delay, min(b.target, now-stillFrom)), b.target+maxLag)
}
