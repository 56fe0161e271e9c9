package world

import (
	"cmp"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// track is an object's motion.
type track struct {
	buffer   *Buffer // a copy's, once it has moved
	held     *Sample // an OnDemand object's pose until SendPose
	latest   Sample
	cuts     uint32 // the mover's teleports in this epoch
	velocity geom.Vec3
	anchor   Sample // the older sample that velocity is measured from
	received uint64
	relayed  bool // the host moves it as another player's inputs arrive, and so draws the samples that it streams

	listed    bool // it is in the world's moving list
	fresh     bool // latest has not been streamed
	stepped   bool // it has moved since the last Update
	exact     bool // latest has been sent reliably
	settled   bool // it is at rest, and that has been sent reliably
	changedAt time.Duration
	nextSlot  int64  // the interval, counted from the session's start, in which the next sample is due
	round     uint64 // the scheduler's, when the last sample was streamed
	sentTime  time.Duration
	credit    speedCredit

	trail        delta.Trail // the last streamed samples
	packed       []byte      // the last one in the released encoding, without its time
	packedMillis int64
}

// position returns where the object is in the world, by its latest sample.
func (o *Object) position() geom.Vec3 { return o.worldPose(o.latest.Pose).Pos }

// Pose returns where to draw the object in this frame: on its mover the latest pose,
// elsewhere a smooth one from a moment ago.
func (o *Object) Pose() geom.Pose {
	// A game asks this of every object in every frame, so it leaves out the rest of Motion where it can.
	switch o = o.orNone(); {
	case o.link != nil:
		return o.Motion().Pose
	case o.buffer != nil:
		now := o.world.replica.now
		pose, _ := o.buffer.drawn(now, now-o.buffer.delayAt(now))
		return pose
	case o.held != nil:
		return o.held.Pose
	}
	return o.latest.Pose
}

// Motion returns the pose to draw in this frame, and how it came about. Each object has its own render time.
// An object that only its parent moves has the parent's.
func (o *Object) Motion() Motion {
	o = o.orNone()
	if o.link != nil {
		return o.drawn(o.ownMotion())
	}
	return o.ownMotion()
}

// ownMotion is Motion by the object's own samples, which are relative to its parent.
func (o *Object) ownMotion() Motion {
	r := o.world.replica
	if o.buffer != nil {
		m := o.buffer.At(r.now)
		m.Received = o.received
		return m
	}
	m := Motion{Pose: o.ownSample().Pose, Received: o.received}
	if !r.moves(o) {
		m.Delay = r.usualDelay
	}
	m.Time = r.now - m.Delay
	return m
}

// Latest returns the newest sample that this peer has of the object. Like Pose, it is a place in the world.
func (o *Object) Latest() Sample {
	o = o.orNone()
	return o.worldSample(o.ownSample())
}

// ownSample is Latest relative to the parent.
func (o *Object) ownSample() Sample {
	if o.held != nil {
		return *o.held
	}
	return o.latest
}

// Velocity returns the object's speed at its latest sample, in metres a second. It includes its parent's.
func (o *Object) Velocity() geom.Vec3 { return o.orNone().worldVelocity() }

// Move puts the object at pose, now. Only its mover may: the owner, or the host if it is HostDriven.
// Call it as often as the game likes, and at least at the world's Rate while the object moves.
// If the object is attached, pose is relative to its parent.
func (o *Object) Move(pose geom.Pose) error {
	if o == nil {
		return errGone(0)
	}
	return o.move(o.world.Session().Now(), pose, false)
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
	r := o.world.replica
	o.relayed = relayed
	if relayed {
		r.startBuffer(o)
	} else {
		o.buffer = nil
	}
	if t > r.now+maxAhead {
		t = min(t, r.session.Now()+maxAhead)
	}
	pose = o.sampled(pose)
	if o.traits.OnDemand {
		o.held = &Sample{Time: t.Round(time.Millisecond), Pose: pose, Rest: true}
	} else {
		o.world.step(o, t, pose)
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
	o.world.step(o, o.world.Session().Now(), pose)
	return nil
}

// Teleport puts the object at pose, and no peer draws it on the way. Its mover may, and so may the host,
// which overrules the mover.
func (o *Object) Teleport(pose geom.Pose) error {
	if err := cmp.Or(o.usable(), checkPose(pose)); err != nil {
		return err
	}
	w, r := o.world, o.world.replica
	pose = o.sampled(pose)
	s := Sample{Time: o.timeAfterLatest(r.session.Now()), Pose: pose, Cut: true, Rest: true}
	if w.host != nil && !r.moves(o) {
		r.advance(o, s)
		w.host.moved(o)
		w.host.overrule(o, "teleported by the host")
		return nil
	}
	if err := o.movable(); err != nil {
		return err
	}
	o.held = nil
	o.cuts++
	r.advance(o, s)
	r.unsettle(o)
	w.role.moved(o)
	w.settle(o)
	return nil
}

// SetHostDriven says whether the host moves the object instead of its owner, who then sees it like
// any other copy. Only the host may call it.
func (o *Object) SetHostDriven(driven bool) error {
	if err := o.hostOnly(); err != nil {
		return err
	}
	o.world.host.alter(o, func(t *traits) { t.HostDriven = driven })
	return nil
}

func (o *Object) movable() error {
	switch err := o.usable(); {
	case err != nil || o.world.replica.moves(o):
		return err
	case o.traits.HostDriven:
		return fmt.Errorf("%w: the host moves object %d", ErrDenied, o.id)
	}
	return errNotOwner(o)
}

func (o *Object) timeAfterLatest(t time.Duration) time.Duration {
	return max(t.Round(time.Millisecond), o.latest.Time+time.Millisecond)
}
