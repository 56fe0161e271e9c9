package world

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// grab is a client's unanswered Grab and Release calls for one object.
type grab struct {
	unanswered int
	holding    bool          // the last of them was a Grab
	reported   p2pnet.PeerID // the holder, as OnHolder last had it

	// While it has a claim, the client moves the object in the epoch that the host's grant will start.
	claim bool
	epoch uint32
	truth placement // where the host has it meanwhile
}

// claimEpochs is how far a claim's epoch is ahead. One is to spare, for an object that passes to an heir meanwhile.
const claimEpochs = 2

// claimCuts returns the count of teleports that a claim's epoch starts with. Other epochs start with 0,
// so a sample's tag tells whether it continues the motion that its receiver has.
func claimCuts(before uint32) uint32 { return 4 + before&3 }

// Grab is Take, but fails with [ErrHeld] if another player holds the object. This peer then holds it until Release,
// or until the object changes hands. Of two players who grab at once, exactly one wins.
//
// The caller may Move and Attach the object at once, from where it is drawn and at its Velocity. If the
// host refuses, that is undone. Mine is true, and variables can be written, once the host has agreed.
// If the host runs the first release, it is an [errors.ErrUnsupported].
func (o *Object) Grab(done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	w, r := o.world, o.world.replica
	if holder := o.Holder(); holder != 0 && holder != r.self {
		return errHeld(o)
	}
	m := &message{Op: opGrab}
	r.now = r.session.Now()
	t := &o.traits
	claims := !r.moves(o) && !t.HostDriven && (w.host != nil || !t.Avatar && !t.Locked)
	p := o.placement()
	if claims {
		p.sample, p.cuts = Sample{Time: r.now.Round(time.Millisecond), Pose: relative(o.linked().frame.drawn(), o.Pose())}, claimCuts(o.cuts)
		m = p.message(opGrab, o.id, t.Epoch+claimEpochs)
	}
	if w.host != nil {
		return o.ask(m, done)
	}
	if err := w.client.askHold(o, m, done); err != nil || !claims {
		return err
	}
	o.grab.claim, o.grab.epoch, o.grab.truth = true, m.Epoch, o.placement()
	r.changeMover(o, p, o.worldVelocity())
	return nil
}

// Release lets go of the object, so that another player can grab it. This peer stays its owner until one does,
// and so goes on moving what it has thrown. It does not detach the object. The holder may, and so may the host.
func (o *Object) Release(done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	w, m := o.world, &message{Op: opRelease}
	w.sendLastPose(o)
	switch holder := o.Holder(); {
	case w.host != nil:
		return o.ask(m, done)
	case holder != 0 && holder != w.replica.self:
		return errHeld(o)
	}
	return w.client.askHold(o, m, done)
}

// Holder returns the player who has grabbed the object, or 0 if it is free. This peer's own Grab
// and Release show at once. While it is the holder it can move the object, unless that is HostDriven.
func (o *Object) Holder() p2pnet.PeerID {
	switch o = o.orNone(); {
	case o.grab != nil && o.grab.holding && (o.grab.claim || o.Mine()):
		return o.world.replica.self
	case !o.traits.Held || o.grab != nil && o.Mine():
		return 0
	}
	return o.traits.Owner
}

// OnHolder calls f when an object's Holder changes, on every peer that sees it.
func (w *World) OnHolder(f func(*Object)) (remove func()) { return w.replica.on.holder.add(f) }

func errHeld(o *Object) error {
	return fmt.Errorf("%w: peer %d has object %d", ErrHeld, o.traits.Owner, o.id)
}

// claimed reports whether this peer moves o ahead of the host's answer to its Grab.
func (o *Object) claimed() bool { return o.grab != nil && o.grab.claim }

// epoch returns the epoch of o's samples.
func (o *Object) epoch() uint32 {
	if o.claimed() {
		return o.grab.epoch
	}
	return o.traits.Epoch
}

// noteHolder queues OnHolder unless o's holder is still that one.
func (r *replica) noteHolder(o *Object, was p2pnet.PeerID) {
	if g := o.grab; g != nil { // a claim may have ended since
		was, g.reported = g.reported, o.Holder()
	}
	if o.Holder() != was && !o.gone {
		r.on.holder.fire(r.callbacks, o)
	}
}

// askHold sends an opGrab or an opRelease.
func (c *client) askHold(o *Object, m *message, done func(error)) error {
	r, g, was := c.replica, o.grab, o.Holder()
	if g == nil {
		g = &grab{reported: was}
	}
	err := o.ask(m, func(err error) {
		r.grabAnswered(o, g, m)
		if done != nil {
			done(err)
		}
	})
	if err != nil {
		return err
	}
	o.grab = g
	g.unanswered++
	g.holding = m.Op == opGrab
	r.noteHolder(o, was)
	return nil
}

func (r *replica) grabAnswered(o *Object, g *grab, asked *message) {
	if o.grab != g { // a level object has gone and come back
		return
	}
	if asked.Pose != nil && asked.Epoch == g.epoch {
		r.dropClaim(o)
	}
	g.unanswered--
	if g.unanswered == 0 {
		o.grab = nil
	}
	r.noteHolder(o, g.reported)
}

// dropClaim undoes what this peer has done to o ahead of a grant, if it is still waiting for one.
func (r *replica) dropClaim(o *Object) {
	if !o.claimed() {
		return
	}
	o.grab.claim = false
	if p := o.grab.truth; !o.gone {
		p.sample.Cut, p.sample.Rest = false, p.sample.Rest || r.now-p.sample.Time > maxLag
		r.changeMover(o, p, geom.Vec3{})
	}
}

// noteSample keeps up with the owner's stream, for the case that the claim fails.
func (g *grab) noteSample(s streamed, epoch uint32) {
	if s.tag == tagOf(epoch, g.truth.cuts) && s.Time >= g.truth.sample.Time {
		g.truth.sample = s.Sample
	}
}

// followClaimed takes the host's record of an object that this peer has a claim to.
func (c *client) followClaimed(o *Object, m *message) {
	r, old := m.Object, o.traits
	c.setTraits(o, r.traits, o.Latest().Pose, o.worldVelocity())
	if r.Owner != c.self || r.Epoch < o.grab.epoch {
		o.grab.truth = r.placement()
		return
	}
	o.grab.claim = false
	switch {
	case r.Epoch != o.grab.epoch: // it is this peer's, but the host has not taken its moves
		m.Text = elsewhereReason
		c.followEpoch(o, m, &old, true)
	case !m.Moving: // it was given to this peer just then, and the host takes only the moves that are newer than that
		o.latest.Time = max(o.latest.Time, r.placement().sample.Time)
		o.sentTime = max(o.sentTime, o.latest.Time)
		c.unsettle(o)
	}
}

func (a arbiter) grantGrab(o *Object, m *message) error {
	if o.traits.Owner != a.from {
		if o.traits.Held {
			return errHeld(o)
		}
		if err := a.checkOwner(o, a.from); err != nil {
			return err
		}
	}
	claims := func() bool { return m.Pose != nil && m.Epoch > o.traits.Epoch && m.Epoch <= o.traits.Epoch+claimEpochs }
	var start *placement
	if claims() && !o.traits.HostDriven {
		p := m.placement()
		p.sample.Time, p.sample.Rest = min(p.sample.Time, a.latestTime()), false
		if (!a.asClient || a.judgePlace(o, p, o) == nil) && p.parent == o.parentID() && claims() {
			start = &p
		}
	}
	if err := o.usable(); err != nil { // a rule may have despawned it just now
		return err
	}
	a.needCurrentHeir()
	old, next := o.traits, o.traits
	next.Owner, next.Held, next.Avatar = a.from, true, old.Avatar && old.Owner == a.from
	if start != nil {
		next.Epoch = m.Epoch
	} else if claims() { // its moves so far do not count
		next.Epoch = m.Epoch + 1
	}
	a.publishGrab(o, next, "", start)
	if old.Avatar != next.Avatar {
		a.followAvatar(old.Owner)
	}
	return nil
}

func (a arbiter) grantRelease(o *Object) error {
	if a.asClient && a.from != o.traits.Owner && o.traits.Held {
		return errHeld(o)
	}
	a.alter(o, func(t *traits) { t.Held = false })
	return nil
}
