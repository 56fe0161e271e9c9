package world

import "github.com/p2pnet/p2pnet/pkg/geom"

// moves reports whether this peer is the one that moves o.
func (r *replica) moves(o *Object) bool {
	if o.traits.HostDriven {
		return r.hosting
	}
	return o.Mine() || o.claimed()
}

// advance is how an object's latest sample changes on any peer.
func (r *replica) advance(o *Object, s Sample) {
	if !r.moves(o) || o.relayed && s.Rest {
		r.draw(o, s)
	}
	if !r.moves(o) && s.Time != o.latest.Time {
		o.received++
	}
	// Measuring over a few milliseconds would measure mostly their rounding.
	switch elapsed := s.Time - o.anchor.Time; {
	case s.Rest || s.Cut || o.latest.Rest && elapsed > 3*r.interval:
		o.velocity, o.anchor = geom.Vec3{}, s
	case elapsed >= r.interval/2:
		o.velocity, o.anchor = s.Pose.Pos.Sub(o.anchor.Pose.Pos).Scale(1/elapsed.Seconds()), s
	}
	o.latest, o.exact = s, false
	r.journal.noteAdvance(o)
	r.grid.relocate(o)
	if !o.withheld {
		r.on.move.fire(r.callbacks, objectSample{o, o.worldSample(s)})
		if o.link != nil {
			r.carry(o)
		}
	}
}

// draw adds s to what o is drawn from.
func (r *replica) draw(o *Object, s Sample) {
	r.startBuffer(o)
	// A new host's samples may be older than the last one's, and count all the same.
	s.Time = max(s.Time, o.buffer.last().Time)
	o.buffer.Add(s, r.now)
	if !s.Rest {
		r.usualDelay = o.buffer.delay
	}
}

func (r *replica) startBuffer(o *Object) {
	if o.buffer == nil {
		o.buffer = &Buffer{Interval: r.interval, Lag: r.cfg.Lag, Extrapolation: r.cfg.Extrapolation}
		still := o.latest
		still.Rest = true
		o.buffer.Add(still, r.now)
	}
}

// restart begins a new epoch at s: whatever the mover did in the last one no longer counts.
func (r *replica) restart(o *Object, s Sample, cuts uint32) {
	s.Rest, o.relayed = true, false
	if r.moves(o) {
		o.buffer = nil
	} else if s.Time < o.latest.Time {
		s.Cut = true
	}
	o.cuts, o.held, o.fresh, o.settled, o.sentTime = cuts, nil, false, true, s.Time
	clear(o.waitingAt)
	r.advance(o, s)
}

// unsettle notes that the latest sample has yet to be sent reliably.
func (r *replica) unsettle(o *Object) {
	o.settled, o.changedAt = false, r.now
	if !o.listed {
		o.listed = true
		r.moving = append(r.moving, o)
	}
}

func (r *replica) rest(o *Object) {
	if s := o.latest; !s.Rest {
		s.Rest = true
		r.advance(o, s)
	}
}

// streamedSample returns the object that s is for and the sample to give it, unless this peer has a newer one.
func (r *replica) streamedSample(s streamed) (o *Object, sample Sample, ok bool) {
	o = r.objects[s.id]
	if o != nil && o.claimed() {
		o.grab.noteSample(s, o.traits.Epoch)
	}
	if o == nil || s.tag != o.tag() || r.moves(o) {
		return nil, Sample{}, false
	}
	if s.Time == o.latest.Time && s.Rest && !o.latest.Rest {
		s.Pose = o.latest.Pose
		return o, s.Sample, true
	}
	return o, s.Sample, s.Time > o.latest.Time
}

// exactSample returns the sample in an opPose, unless newer ones have overtaken it.
func (r *replica) exactSample(o *Object, m *message) (s Sample, ok bool) {
	s = m.placement().sample
	s.Cut = m.Cuts != o.cuts
	if s.Cut {
		s.Time = max(s.Time, o.latest.Time)
	}
	news := s != o.latest || !o.settled
	return s, news && m.Epoch == o.traits.Epoch && s.Time >= o.latest.Time && !r.moves(o)
}
