package world

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Attach makes the object a child of parent, which then carries it. It keeps its place in the world as this peer
// draws it. From then on Move, MoveAt and Teleport take poses relative to the parent; start from Local.
//
// Its mover may, and so may the host. The parent may be anyone's. On a client it takes effect at once,
// and is undone, with OnCorrect, if the host refuses. A cycle is an [ErrInvalid], and a ninth ancestor a
// [p2pnet.ErrLimit]. If the host or the object's owner runs the first release, it is an [errors.ErrUnsupported].
func (o *Object) Attach(parent *Object, done func(error)) error {
	if err := cmp.Or(o.usable(), parent.usable()); err != nil {
		return err
	}
	if parent.world != o.world {
		return fmt.Errorf("%w parent: it is in another World", ErrInvalid)
	}
	return o.askParent(parent, done)
}

// Detach takes the object off its parent, if it has one, and keeps its place in the world. It is otherwise like Attach.
func (o *Object) Detach(done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	return o.askParent(nil, done)
}

// Parent returns the object that this one is attached to, or nil.
func (o *Object) Parent() *Object {
	if o == nil || o.link == nil {
		return nil
	}
	return o.link.frame.parent
}

// Local returns Pose relative to the parent's Pose, or just Pose if there is no parent.
func (o *Object) Local() geom.Pose {
	parent := o.Parent()
	switch {
	case parent == nil:
		return o.Pose()
	case o.buffer == nil:
		return o.ownSample().Pose
	}
	pose, now := o.Pose(), o.world.replica.now
	if len(o.link.seams) > 0 || o.link.fading(now) {
		return relative(parent.Pose(), pose)
	}
	return o.buffer.At(now).Pose
}

// OnParent calls f when an object gets another parent, or loses its own, on every peer that sees it.
func (w *World) OnParent(f func(*Object)) (remove func()) { return w.replica.on.parent.add(f) }

func checkParent(o, parent *Object) error {
	depth := 0
	for p := parent; p != nil; p = p.Parent() {
		if p == o {
			return fmt.Errorf("%w parent: attaching object %d to %d would make a cycle", ErrInvalid, o.id, parent.id)
		}
		depth++
	}
	if parent != nil && depth+o.height() > maxDepth {
		return fmt.Errorf("%w: an object may have %d ancestors", p2pnet.ErrLimit, maxDepth)
	}
	return nil
}

func errReleased(who, feature string) error {
	return fmt.Errorf("%w: %s runs the first release, which has no %s", errors.ErrUnsupported, who, feature)
}

func (o *Object) askParent(parent *Object, done func(error)) error {
	w, r := o.world, o.world.replica
	if w.host == nil {
		if err := o.movable(); err != nil {
			return err
		}
	}
	r.now = r.session.Now()
	err := checkParent(o, parent)
	switch {
	case err != nil || parent.ID() == o.parentID():
	case w.host != nil:
		err = w.host.attach(o, parent)
	default:
		return w.client.attach(o, parent, done)
	}
	if err == nil && done != nil {
		r.callbacks.add(func() { done(nil) })
	}
	return err
}

// placeOn returns o's newest pose relative to another parent, or to none, by where this peer draws the two parents.
func (r *replica) placeOn(o, parent *Object) placement {
	p := placement{parent: parent.ID(), sample: Sample{Time: o.timeAfterLatest(r.now)}, cuts: o.cuts + 1}
	if !o.latest.Rest { // or it would seem to stand still until now
		p.sample.Time = o.latest.Time + time.Millisecond
	}
	p.sample.Pose = compose(o.linked().frame.drawn(), o.ownSample().Pose)
	if parent != nil {
		p.origin = parent.Pose()
		p.sample.Pose = relative(p.origin, p.sample.Pose)
	}
	return p
}

// sampled returns a pose from the game as o's samples have it. They differ while the game cannot see o's parent.
func (o *Object) sampled(pose geom.Pose) geom.Pose {
	pose.Rot = pose.Rot.Unit()
	if o.link == nil || o.link.frame.parent != nil {
		return pose
	}
	return relative(o.link.frame.fixed, pose)
}

func (c *client) attach(o, parent *Object, done func(error)) error {
	o.world.sendLastPose(o)
	p := c.placeOn(o, parent)
	if err := o.ask(p.message(opAttach, o.id, o.epoch()), done); err != nil {
		return err
	}
	c.moveTo(o, p)
	o.exact = true
	return nil
}

// moveTo changes the parent of an object that this client moves.
func (c *client) moveTo(o *Object, p placement) {
	delete(c.sentPoses, o)
	c.reparent(o, p)
	c.unsettle(o)
	c.moved(o)
}

// followPose applies an opPose.
func (c *client) followPose(o *Object, m *message) {
	switch p := m.placement(); {
	case m.Epoch != o.traits.Epoch:
	case o.claimed():
		o.grab.truth = p
	case c.moves(o):
		if o.settled {
			c.keepOwnPlace(o, p)
		}
	case p.parent == o.parentID():
		if s, ok := c.exactSample(o, m); ok {
			o.cuts = m.Cuts
			c.advance(o, s)
		}
	default:
		c.reparent(o, p)
	}
}

// followEpoch starts the new epoch of an opObject or opTraits. old is what o's traits were.
func (c *client) followEpoch(o *Object, m *message, old *traits, wasMover bool) {
	p, stillMover := m.Object.placement(), wasMover && c.moves(o)
	switch {
	case m.Moving && m.Velocity != nil:
		p.sample.Rest = false
		if c.moves(o) { // it was out of view in between, and this must outdate the moves from before
			p.sample.Time = max(p.sample.Time, (c.now + c.interval).Round(time.Millisecond))
		}
		c.changeMover(o, p, m.Velocity.vec3())
	case p.parent == o.parentID():
		p.sample.Cut = o.traits.Owner == old.Owner && p.sample.Pose != o.latest.Pose
		c.restart(o, p.sample, p.cuts)
	case stillMover && m.Text == "":
		// The host has only changed the parent. It did so by an older pose, so this peer keeps its own place.
		own := c.placeOn(o, c.objects[p.parent])
		c.reparent(o, p)
		c.restart(o, p.sample, p.cuts)
		if own.parent == o.Parent().ID() && own.parent == p.parent {
			o.world.step(o, c.now, own.sample.Pose)
		}
		return
	default:
		c.reparent(o, p)
		c.restart(o, p.sample, p.cuts)
	}
	if stillMover {
		c.on.correct.fire(c.callbacks, correction{o, cmp.Or(m.Text, elsewhereReason)})
	}
}

// detachOwn is for a new host of the first release, which would take a child's samples for places in the world.
func (c *client) detachOwn() {
	for _, o := range c.sorted() {
		if o.parentID() != 0 && c.moves(o) {
			c.moveTo(o, c.placeOn(o, nil))
		}
	}
}
