package world

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// Each peer draws each object with its own delay. So when an object changes its parent or its mover, the old
// and the new way of drawing it disagree by about its speed times a delay. This file fades that gap out.

const (
	minFade, maxFade = 250 * time.Millisecond, 1500 * time.Millisecond
	maxSeams         = 16
)

// transition is what a copy needs to be drawn across such a change.
type transition struct {
	seams []seam // oldest first

	gap            geom.Pose // what was drawn, relative to what should have been
	fadeFrom, fade time.Duration

	previewed uint32 // the epoch whose samples are drawn ahead of the news of it
	drawing   bool   // a former parent may be a child by now
}

// seam is a change of parent that the object's render time has not reached.
type seam struct {
	at            time.Duration
	frame         basis     // of the samples before it
	before, after geom.Pose // the same place in that frame and in the next
}

// drawn turns the motion of o's own samples into motion in the world.
func (o *Object) drawn(m Motion) Motion {
	l, now := o.link, o.world.replica.now
	if l.drawing {
		m.Pose = o.worldPose(o.latest.Pose)
		return m
	}
	if o.buffer == nil {
		l.transition = transition{}
	}
	l.drawing = true
	for len(l.seams) > 0 && l.seams[0].at <= m.Time {
		s := l.seams[0]
		l.seams = slices.Delete(l.seams, 0, 1)
		crossed := now - (m.Time - s.at)
		l.startFade(l.faded(compose(s.frame.drawn(), s.before), crossed), compose(l.shownFrame().drawn(), s.after), crossed, minFade)
	}
	origin := l.shownFrame().fixed
	if parent := l.shownFrame().parent; parent != nil {
		carrier := parent.Motion()
		origin = carrier.Pose
		if m.Mode == Resting && carrier.Mode != Resting {
			m.Time, m.Delay, m.Mode, m.Buffered = carrier.Time, carrier.Delay, carrier.Mode, max(m.Buffered, carrier.Buffered)
		}
	}
	m.Pose = l.faded(compose(origin, m.Pose), now)
	l.drawing = false
	return m
}

// shownFrame returns the frame of the samples at the render time.
func (l *link) shownFrame() *basis {
	if len(l.seams) > 0 {
		return &l.seams[0].frame
	}
	return &l.frame
}

func (t *transition) startFade(was, is geom.Pose, now, duration time.Duration) {
	t.gap = geom.Pose{Pos: was.Pos.Sub(is.Pos), Rot: was.Rot.Mul(is.Rot.Inverse())}
	t.fadeFrom, t.fade = now, duration
}

func (t *transition) fading(now time.Duration) bool { return t.fade > 0 && now < t.fadeFrom+t.fade }

// faded adds to a pose what is left of the gap.
func (t *transition) faded(pose geom.Pose, now time.Duration) geom.Pose {
	if !t.fading(now) {
		return pose
	}
	gap := t.gap.Lerp(geom.Pose{}, max(float64(now-t.fadeFrom)/float64(t.fade), 0))
	return geom.Pose{Pos: pose.Pos.Add(gap.Pos), Rot: gap.Rot.Mul(pose.Rot)}
}

// drawFrom makes a copy carry on from where it was drawn before a change. The gap closes at no more than
// half of the object's speed, so that it does not seem to stop.
func (r *replica) drawFrom(o *Object, was geom.Pose, speed float64) {
	if o.buffer == nil || o.Pose() == was {
		return
	}
	o.link.fade = 0
	is, fade := o.Pose(), minFade
	if speed > 0 {
		fade = max(time.Duration(min(2*was.Pos.Dist(is.Pos)/speed, maxFade.Seconds())*float64(time.Second)), minFade)
	}
	o.link.startFade(was, is, r.now, fade)
}

// reparent gives o another parent from the time of p's sample on. A copy is drawn with the old one until then.
func (r *replica) reparent(o *Object, p placement) {
	l, s := o.linked(), p.sample
	was, velocity := o.Pose(), o.worldVelocity()
	if !r.moves(o) || o.relayed {
		r.startBuffer(o)
		b := o.buffer
		for _, carrier := range []*Object{o.Parent(), r.objects[p.parent]} {
			// A crate must leave a hand when the hand is drawn there.
			if carrier != nil && carrier.buffer != nil && carrier.traits.Owner == o.traits.Owner {
				b.keepPaceWith(carrier.buffer, r.now)
			}
		}
		b.Add(Sample{Time: max(s.Time, b.last().Time), Pose: o.latest.Pose, Rest: true}, r.now)
		b.Add(Sample{Time: s.Time, Pose: s.Pose, Cut: true, Rest: s.Rest}, r.now)
		if len(l.seams) == maxSeams {
			l.seams = slices.Delete(l.seams, 0, 1)
		}
		l.seams = append(l.seams, seam{b.last().Time, l.frame, o.latest.Pose, s.Pose})
	}
	r.setParent(o, p)
	if p.parent != 0 {
		velocity = geom.Vec3{}
	}
	r.startStream(o, p)
	o.anchor, o.velocity = s, velocity
	r.advance(o, s)
	r.drawFrom(o, was, 0)
}

// startStream takes p as sent. The next sample waits half an interval at least: a move in the same frame
// would seem to take a millisecond, and be extrapolated at a wild speed.
func (r *replica) startStream(o *Object, p placement) {
	o.cuts, o.held, o.fresh, o.sentTime = p.cuts, nil, false, p.sample.Time
	o.nextSlot = int64((r.now+r.interval/2)/r.interval) + 2
	clear(o.waitingAt)
}

// changeMover starts o's motion afresh at p, where a new mover carries on at that velocity. That is where
// the mover had drawn it, and so behind where the last mover had got to.
func (r *replica) changeMover(o *Object, p placement, velocity geom.Vec3) {
	s, was, l := p.sample, o.Pose(), o.linked()
	var previewed *Buffer
	if l.previewed != 0 && l.previewed == o.traits.Epoch && p.parent == l.parentID && !r.moves(o) {
		previewed = o.buffer
	}
	r.setParent(o, p)
	r.startStream(o, p)
	o.settled = true
	o.anchor, o.velocity, o.buffer, o.relayed = s, o.ownVelocity(velocity), nil, false
	if !r.moves(o) {
		r.startBuffer(o)
		o.buffer.restartAt(s, o.velocity, r.now)
	}
	r.advance(o, s)
	if r.hosting || r.moves(o) {
		r.unsettle(o)
	}
	if previewed != nil {
		o.buffer = previewed
		return
	}
	l.transition = transition{}
	r.drawFrom(o, was, velocity.Len())
}

// preview draws a grabber's sample that has overtaken the news of the grab, or a moving object would stop until that comes.
func (r *replica) preview(o *Object, s streamed) {
	epoch := o.traits.Epoch + claimEpochs
	if s.tag != tagOf(epoch, claimCuts(o.cuts)) || o.buffer == nil || o.latest.Rest || r.moves(o) {
		return
	}
	if l := o.linked(); l.previewed != epoch {
		was := o.Pose()
		l.transition = transition{previewed: epoch}
		o.buffer.restartAt(s.Sample, o.velocity, r.now)
		r.drawFrom(o, was, o.velocity.Len())
	} else {
		o.buffer.Add(s.Sample, r.now)
	}
}

// restartAt forgets all samples, and takes s to be the first of a stream that was already moving.
func (b *Buffer) restartAt(s Sample, velocity geom.Vec3, now time.Duration) {
	b.samples, b.ages, b.gaps = b.samples[:0], window{}, window{}
	b.start(s, now)
	if !s.Rest {
		earlier := s
		earlier.Time, earlier.Pose.Pos = s.Time-b.lag(), s.Pose.Pos.Sub(velocity.Scale(b.lag().Seconds()))
		b.samples = slices.Insert(b.samples, 0, earlier)
	}
}

// keepPaceWith gives a buffer that is drawn at rest the delay of another, whose samples come the same way.
func (b *Buffer) keepPaceWith(other *Buffer, now time.Duration) {
	if last := b.last(); last.Rest && now-max(b.delayAt(now), other.delayAt(now)) >= last.Time {
		b.ages, b.delay, b.target, b.slewFrom = other.ages, other.delay, other.target, other.slewFrom
	}
}
