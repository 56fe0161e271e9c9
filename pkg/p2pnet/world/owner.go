package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// OwnerChange tells of an object that changed hands. Pose and Velocity are the latest that the host had,
// from which the new owner carries on.
type OwnerChange struct {
	Object   *Object
	Old, New p2pnet.PeerID
	Pose     geom.Pose
	Velocity geom.Vec3
}

// Take asks to own the object. The host's own Take always succeeds, unless a zone forbids it.
func (o *Object) Take(done func(error)) error {
	return o.ask(&message{Op: opOwner, Peer: o.orNone().world.self}, done)
}

// Give hands the object to another player. Its owner and the host may.
func (o *Object) Give(to p2pnet.PeerID, done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	w := o.world
	if !w.hosting && !o.Mine() {
		return errNotOwner(o)
	}
	if !w.hosting {
		w.sendLastPose(o) // so that the new owner starts from here, and not from the last sample
	}
	return o.ask(&message{Op: opOwner, Peer: to}, done)
}

// MakeAvatar makes the object its owner's avatar, in place of any other. Its owner and the host may.
func (o *Object) MakeAvatar(done func(error)) error {
	return o.ask(&message{Op: opAvatar}, done)
}

func (w *World) grantOwner(from asker, o *Object, to p2pnet.PeerID) error {
	t := &o.traits
	if to == t.Owner {
		return nil
	}
	if !w.isPlayer(to) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, to)
	}
	wish := *t
	wish.Owner, wish.Avatar = to, false
	if w.rightfulOwner(&wish) != to {
		return errNotMember(to, w.zones[t.Zone])
	}
	if from.client {
		if err := w.approveOwner(from.peer, o, to); err != nil {
			return err
		}
	}
	w.alter(o, func(t *traits) { t.Owner, t.Avatar = to, false })
	return nil
}

func (w *World) approveOwner(from p2pnet.PeerID, o *Object, to p2pnet.PeerID) error {
	switch t := &o.traits; {
	case from != t.Owner && from != to:
		return errNotOwner(o)
	case t.Avatar:
		return fmt.Errorf("%w: object %d is peer %d's avatar", ErrDenied, o.id, t.Owner)
	case from != t.Owner && t.Locked:
		return fmt.Errorf("%w: object %d is locked", ErrDenied, o.id)
	case w.cfg.ApproveOwner == nil:
		return nil
	}
	if err := w.cfg.ApproveOwner(o, from, to); err != nil {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return o.usable() // the game may have despawned it just now
}

func (w *World) grantAvatar(from asker, o *Object) error {
	switch {
	case from.client && from.peer != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: a level object cannot be an avatar", ErrDenied)
	case o.traits.Avatar:
		return nil
	}
	// An avatar decides what its player sees, so this must not be a way round the game's rules for spawning one.
	if from.client && w.cfg.ApproveSpawn != nil {
		r := o.record(true)
		r.Avatar = true
		if err := w.cfg.ApproveSpawn(from.peer, r.spec()); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
		if o.gone || o.traits.Owner != from.peer {
			return errGone(o.id)
		}
	}
	w.unmarkAvatar(o.traits.Owner)
	w.alter(o, func(t *traits) { t.Avatar = true })
	return nil
}

// unmarkAvatar makes way for a peer's new avatar. Its zones stay as they are until that is there.
func (w *World) unmarkAvatar(peer p2pnet.PeerID) {
	if o := w.avatars[peer]; o != nil {
		next := o.traits
		next.Avatar = false
		w.publishTraits(o, next, "")
	}
}

// rightfulOwner returns who must own an object with these traits: in a zone that has members, one of them.
func (w *World) rightfulOwner(t *traits) p2pnet.PeerID {
	z := w.zones[t.Zone]
	switch {
	case z == nil || t.Avatar || z.has(t.Owner):
		return t.Owner
	case t.Locked || len(z.members) == 0:
		return w.self
	}
	return z.sortedMembers()[0]
}

// alter changes an object's traits on the host, with all that follows from that.
func (w *World) alter(o *Object, change func(*traits)) {
	old, next := o.traits, o.traits
	change(&next)
	w.publishTraits(o, next, "")
	if old.Avatar != next.Avatar {
		w.followAvatar(old.Owner)
	}
}

// publishTraits gives o new traits and tells the clients. why goes with a correction.
func (w *World) publishTraits(o *Object, next traits, why string) {
	old := o.traits
	next.Owner = w.rightfulOwner(&next)
	if next == old {
		return
	}
	reowned := next.Owner != old.Owner
	if reowned {
		next.Term++
	}
	if reowned && !next.HostDriven || next.HostDriven != old.HostDriven {
		next.Epoch++
	}
	velocity := o.velocity
	w.setTraits(o, next, o.latest.Pose, velocity)
	if next.Epoch != old.Epoch {
		w.restart(o, Sample{Time: o.timeAfterLatest(w.now), Pose: o.latest.Pose}, 0)
	}

	w.hideFromOutsiders(o, old.Owner)
	bare := o.bareRecord()
	m := message{Op: opTraits, Object: &bare, Text: why}
	if reowned {
		m.Peer, m.Velocity = old.Owner, new(vectorOf(velocity))
	}
	trades := func(l *link) bool { return reowned && (l.peer == old.Owner || l.peer == next.Owner) }
	w.broadcast(o, &m, func(l *link) bool { return !trades(l) })
	// The two owners get the whole object, which settles their writes and what each may now read.
	for l := range w.allViewers() {
		if !trades(l) || !w.shows(o, l) {
			continue
		}
		if !o.seenBy.has(l.slot) {
			w.see(l, o)
		}
		m.Op, m.Object = opObject, new(o.record(l.readsPrivate(o)))
		w.send(&m, l)
	}
	w.review(o)
}

// setTraits is how an object's traits change on any peer.
func (w *World) setTraits(o *Object, next traits, pose geom.Pose, velocity geom.Vec3) {
	old := o.traits
	w.unindex(o)
	o.traits = next
	w.index(o)
	if old.Owner != next.Owner {
		w.reowned.fire(w, OwnerChange{Object: o, Old: old.Owner, New: next.Owner, Pose: pose, Velocity: velocity})
	}
}
