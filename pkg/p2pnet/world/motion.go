package world

import (
	"cmp"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// track is an object's motion.
type track struct {
	latest   Sample
	cuts     uint32 // the mover's teleports in this epoch
	velocity geom.Vec3
	anchor   Sample  // the older sample that velocity is measured from
	buffer   *Buffer // a copy's, once it has moved
	received uint64
	relayed  bool    // the host moves it as another player's inputs arrive, and so draws the samples that it streams
	held     *Sample // an OnDemand object's pose until SendPose

	listed    bool // it is in the world's moving list
	fresh     bool // latest has not been streamed
	stepped   bool // it has moved since the last Update
	exact     bool // latest has been sent reliably
	lastSent  *sentPose
	settled   bool // it is at rest, and that has been sent reliably
	changedAt time.Duration
	nextSlot  int64  // the interval, counted from the session's start, in which the next sample is due
	round     uint64 // the scheduler's, when the last sample was streamed
	sentTime  time.Duration
	packed    []byte // the last streamed sample, whose time is packedMillis

	packedMillis int64
	credit       speedCredit
}

// moves reports whether this peer is the one that moves o.
func (w *World) moves(o *Object) bool {
	if o.traits.HostDriven {
		return w.hosting
	}
	return o.Mine()
}

// Pose returns where to draw the object in this frame: on its mover the latest pose,
// elsewhere a smooth one from a moment ago.
func (o *Object) Pose() geom.Pose { return o.Motion().Pose }

// Motion returns the pose to draw in this frame, and how it came about. Each object has its own render time.
func (o *Object) Motion() Motion {
	o = o.orNone()
	w := o.world
	if o.buffer != nil {
		m := o.buffer.At(w.now)
		m.Received = o.received
		return m
	}
	m := Motion{Pose: o.Latest().Pose, Received: o.received}
	if !w.moves(o) {
		m.Delay = w.usualDelay
	}
	m.Time = w.now - m.Delay
	return m
}

// Latest returns the newest sample that this peer has of the object.
func (o *Object) Latest() Sample {
	o = o.orNone()
	if o.held != nil {
		return *o.held
	}
	return o.latest
}

// Velocity returns the object's speed at its latest sample, in metres a second.
func (o *Object) Velocity() geom.Vec3 { return o.orNone().velocity }

// Move puts the object at pose, now. Only its mover may: the owner, or the host if it is HostDriven.
// Call it as often as the game likes, and at least at the world's Rate while the object moves.
func (o *Object) Move(pose geom.Pose) error {
	if o == nil {
		return errGone(0)
	}
	return o.move(o.world.session.Now(), pose, false)
}

// MoveAt is Move for a pose that belongs to another session time than the present. Times are rounded
// to milliseconds, and one that is not after the latest sample's is moved up to it.
//
// A host that moves another player's object this way is replaying what arrived unevenly from that
// player, so the host too draws the object smoothly, from a moment ago. Latest has the last pose given.
func (o *Object) MoveAt(t time.Duration, pose geom.Pose) error { return o.move(t, pose, !o.Mine()) }

func (o *Object) move(t time.Duration, pose geom.Pose, relayed bool) error {
	if err := cmp.Or(o.movable(), checkPose(pose)); err != nil {
		return err
	}
	w := o.world
	if o.relayed = relayed; relayed {
		w.startBuffer(o)
	} else {
		o.buffer = nil
	}
	if t > w.now+maxAhead {
		t = min(t, w.session.Now()+maxAhead)
	}
	pose.Rot = pose.Rot.Unit()
	if o.traits.OnDemand {
		o.held = &Sample{Time: t.Round(time.Millisecond), Pose: pose, Rest: true}
	} else {
		w.step(o, t, pose)
	}
	return nil
}

// SendPose sends an OnDemand object's pose in the next Update. Other objects need no such call.
func (o *Object) SendPose() error {
	if err := o.movable(); err != nil || o.held == nil {
		return err
	}
	pose := o.held.Pose
	o.held, o.nextSlot = nil, 0
	o.world.step(o, o.world.session.Now(), pose)
	return nil
}

// Teleport puts the object at pose, and no peer draws it on the way. Its mover may, and so may the host,
// which overrules the mover.
func (o *Object) Teleport(pose geom.Pose) error {
	if err := cmp.Or(o.usable(), checkPose(pose)); err != nil {
		return err
	}
	w := o.world
	pose.Rot = pose.Rot.Unit()
	s := Sample{Time: o.timeAfterLatest(w.session.Now()), Pose: pose, Cut: true, Rest: true}
	if w.hosting && !w.moves(o) {
		w.advance(o, s)
		w.track(o)
		w.overrule(o, "teleported by the host")
		return nil
	}
	if err := o.movable(); err != nil {
		return err
	}
	o.held = nil
	o.cuts++
	w.advance(o, s)
	w.unsettle(o)
	w.track(o)
	w.settle(o)
	return nil
}

// SetHostDriven says whether the host moves the object instead of its owner, who then sees it like
// any other copy. Only the host may call it.
func (o *Object) SetHostDriven(driven bool) error {
	if err := o.hostOnly(); err != nil {
		return err
	}
	o.world.alter(o, func(t *traits) { t.HostDriven = driven })
	return nil
}

func (o *Object) movable() error {
	switch err := o.usable(); {
	case err != nil || o.world.moves(o):
		return err
	case o.traits.HostDriven:
		return fmt.Errorf("%w: the host moves object %d", ErrDenied, o.id)
	}
	return errNotOwner(o)
}

func (o *Object) timeAfterLatest(t time.Duration) time.Duration {
	return max(t.Round(time.Millisecond), o.latest.Time+time.Millisecond)
}

// step is a move by this peer.
func (w *World) step(o *Object, t time.Duration, pose geom.Pose) {
	q := pose.Rot
	negated := geom.Quat{X: -q.X, Y: -q.Y, Z: -q.Z, W: -q.W}
	if was := o.latest.Pose; was.Pos == pose.Pos && (was.Rot == q || was.Rot == negated) {
		return
	}
	t = max(t.Round(time.Millisecond), o.latest.Time, o.sentTime+time.Millisecond)
	w.advance(o, Sample{Time: t, Pose: pose})
	w.unsettle(o)
	o.fresh, o.stepped = true, true
	if !w.hosting {
		w.lastPoses.keep(o)
	}
	w.track(o)
}

// advance is how an object's latest sample changes on any peer.
func (w *World) advance(o *Object, s Sample) {
	if !w.moves(o) || o.relayed && s.Rest {
		w.draw(o, s)
	}
	if !w.moves(o) && s.Time != o.latest.Time {
		o.received++
	}
	// Measuring over a few milliseconds would measure mostly their rounding.
	switch elapsed := s.Time - o.anchor.Time; {
	case s.Rest || s.Cut || o.latest.Rest && elapsed > 3*w.interval:
		o.velocity, o.anchor = geom.Vec3{}, s
	case elapsed >= w.interval/2:
		o.velocity, o.anchor = s.Pose.Pos.Sub(o.anchor.Pose.Pos).Scale(1/elapsed.Seconds()), s
	}
	o.latest, o.exact = s, false
	w.grid.relocate(o)
	w.moved.fire(w, objectSample{o, s})
}

// draw adds s to what o is drawn from.
func (w *World) draw(o *Object, s Sample) {
	w.startBuffer(o)
	// A new host's samples may be older than the last one's, and count all the same.
	s.Time = max(s.Time, o.buffer.last().Time)
	o.buffer.Add(s, w.now)
	if !s.Rest {
		w.usualDelay = o.buffer.delay
	}
}

func (w *World) startBuffer(o *Object) {
	if o.buffer == nil {
		o.buffer = &Buffer{Interval: w.interval, Lag: w.cfg.Lag, Extrapolation: w.cfg.Extrapolation}
		still := o.latest
		still.Rest = true
		o.buffer.Add(still, w.now)
	}
}

// restart begins a new epoch at s: whatever the mover did in the last one no longer counts.
func (w *World) restart(o *Object, s Sample, cuts uint32) {
	s.Rest, o.relayed = true, false
	if w.moves(o) {
		o.buffer = nil
	} else if s.Time < o.latest.Time {
		s.Cut = true
	}
	o.cuts, o.held, o.fresh, o.settled, o.sentTime = cuts, nil, false, true, s.Time
	clear(o.waitingAt)
	w.advance(o, s)
}

// unsettle notes that the latest sample has yet to be sent reliably.
func (w *World) unsettle(o *Object) {
	o.settled, o.changedAt = false, w.now
	if !o.listed {
		o.listed = true
		w.moving = append(w.moving, o)
	}
}
