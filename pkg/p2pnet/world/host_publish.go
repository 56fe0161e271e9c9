package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// This file changes traits and memberships on the host, and keeps each client's view in step with them.

// unmarkAvatar makes way for a peer's new avatar. Its zones stay as they are until that is there.
func (h *host) unmarkAvatar(peer p2pnet.PeerID) {
	if o := h.avatars[peer]; o != nil {
		next := o.traits
		next.Avatar = false
		h.publishTraits(o, next, "")
	}
}

// requiredOwner returns who must own an object with these traits: in a zone that has members, one of them.
func (h *host) requiredOwner(t *traits) p2pnet.PeerID {
	z := h.zones[t.Zone]
	switch {
	case z == nil || t.Avatar || t.Persistent || z.has(t.Owner):
		return t.Owner
	case t.Locked || len(z.members) == 0:
		return h.self
	}
	return z.sortedMembers()[0]
}

// alter changes an object's traits on the host, with all that follows from that.
func (h *host) alter(o *Object, change func(*traits)) {
	old, next := o.traits, o.traits
	change(&next)
	h.publishTraits(o, next, "")
	if old.Avatar != next.Avatar {
		h.followAvatar(old.Owner)
	}
}

// publishTraits gives o new traits and tells the clients. why goes with a correction.
func (h *host) publishTraits(o *Object, next traits, why string) {
	next.Owner = h.requiredOwner(&next)
	next.Held = next.Held && next.Owner == o.traits.Owner
	h.publishGrab(o, next, why, nil)
}

// publishGrab is publishTraits for an owner who has been checked, and who may have begun to move o from start.
func (h *host) publishGrab(o *Object, next traits, why string, start *placement) {
	if o.recorded {
		return
	}
	old := o.traits
	mustDetach := o.Parent() != nil && h.checkRider(next.Owner, o.Parent()) != nil
	if mustDetach {
		h.reparent(o, h.placeOn(o, nil))
		next.Epoch, start = next.Epoch+1, nil
	}
	if next == old {
		return
	}
	newOwner := next.Owner != old.Owner
	if newOwner {
		next.Term++
	}
	newMover := newOwner && !next.HostDriven && start == nil || next.HostDriven != old.HostDriven
	if newMover {
		next.Epoch++
	}
	restarts := next.Epoch != old.Epoch && start == nil
	if restarts {
		next.Epoch += h.epochsToSkip(o, &next, newMover)
	}
	velocity := o.worldVelocity()
	if start != nil {
		h.setTraits(o, next, start.worldPose(), velocity)
		h.changeMover(o, *start, velocity)
	} else {
		h.setTraits(o, next, o.worldPose(o.latest.Pose), velocity)
	}
	if restarts {
		h.restart(o, Sample{Time: o.timeAfterLatest(h.now), Pose: o.latest.Pose}, 0)
	}
	m := message{Op: opTraits, Text: why, Moving: start != nil}
	if newOwner || start != nil {
		m.Velocity = new(vectorOf(velocity))
	}
	h.sendTraits(o, old, m)
}

// sendTraits completes m, and tells each client how o has changed from its old traits.
func (h *host) sendTraits(o *Object, old traits, m message) {
	next := o.traits
	newOwner := next.Owner != old.Owner
	h.hideWhereOutOfView(o, old.Owner)
	m.Object = new(o.bareRecord())
	if newOwner {
		m.Peer = old.Owner
	}
	isOwner := func(v *viewer) bool { return newOwner && (v.peer == old.Owner || v.peer == next.Owner) }
	h.send(&m, h.interest.viewersWhere(o, func(v *viewer) bool { return !isOwner(v) && !h.bequest.take(v, o, old) })...)
	// The two owners get the whole object, which replaces their unanswered writes and the variables that each may read.
	for v := range h.interest.all() {
		if !isOwner(v) || !h.interest.shows(o, v) {
			continue
		}
		if !v.has(o) {
			h.showAncestors(o, v)
			h.interest.see(v, o)
		}
		m.Op, m.Object = opObject, new(o.record(v.readsPrivate(o)))
		h.send(&m, v)
	}
	if next.Epoch != old.Epoch {
		h.sendDescendants(o)
	}
	h.reviewFamily(o)
}

// epochsToSkip keeps a client's new epoch apart from any in which it may have moved o in vain: that of a claim, or
// one of an earlier host. Such moves may still be on their way, and would count although the client has undone them.
func (h *host) epochsToSkip(o *Object, next *traits, newMover bool) (n uint32) {
	if next.Owner == h.self || next.HostDriven || h.bequest != nil { // clients work out a bequest's epochs for themselves
		return 0
	}
	if newMover {
		n = claimEpochs
	}
	if o.inherited {
		o.inherited = false
		n += 64 * (1 + uint32(h.self)%64) // two hosts of a split skip different amounts
	}
	return n
}

// followAvatar makes a peer enter and leave the zones whose box its avatar has crossed.
func (h *host) followAvatar(peer p2pnet.PeerID) {
	for _, z := range h.zones.crossed(peer, h.avatars[peer]) {
		if z.peers[peer]&inside == 0 {
			h.publishPresence(z, peer, inside|entered)
		} else {
			h.publishPresence(z, peer, 0)
		}
	}
}

// publishPresence changes a peer's standing in a zone, and with it who owns and who sees the zone's objects.
func (h *host) publishPresence(z *zone, peer p2pnet.PeerID, p presence) {
	if z.peers[peer] == p {
		return
	}
	changed := h.setPresence(z, peer, p)
	h.announce(&message{Op: opMember, Name: z.Name, Peer: peer, Presence: p})
	v := h.interest.viewer(peer)
	for _, z := range changed {
		objects := inOrder(h.inZone[z.Name])
		for _, o := range objects {
			h.publishTraits(o, o.traits, "") // which finds it an owner among the members
		}
		if v != nil {
			h.reviewFor(v, objects)
		}
	}
}

// show sends o, as it is now, to clients that do not have it.
func (h *host) show(o *Object, to ...*viewer) {
	if o.link != nil && len(to) > 0 {
		h.showFamily(o, to)
	} else {
		h.showAlone(o, to)
	}
}

func (h *host) showAlone(o *Object, to []*viewer) {
	var public []*viewer
	for _, v := range to {
		h.interest.see(v, o)
		if v.readsPrivate(o) {
			r := o.record(true)
			h.send(&message{Op: opObject, Object: &r}, v)
		} else {
			public = append(public, v)
		}
	}
	if len(public) > 0 {
		r := o.record(false)
		h.send(&message{Op: opObject, Object: &r}, public...)
	}
	h.sendValueTimes(o, to)
}

// hide takes o from a client. If that has just lost it to another owner, it learns to whom.
func (h *host) hide(o *Object, v *viewer, formerOwner p2pnet.PeerID) {
	h.hideChildren(o, v)
	m := message{Op: opHide, ID: o.id}
	if v.peer == formerOwner {
		m.Peer = o.traits.Owner
	}
	v.unsee(o)
	h.send(&m, v)
}

func (h *host) hideWhereOutOfView(o *Object, formerOwner p2pnet.PeerID) {
	for v := range h.interest.viewersOf(o) {
		if !h.interest.shows(o, v) {
			h.hide(o, v, formerOwner)
		}
	}
}

// review shows o to the clients that should have it and do not.
func (h *host) review(o *Object) {
	var to []*viewer
	for v := range h.interest.all() {
		if !v.has(o) && h.interest.shows(o, v) {
			to = append(to, v)
		}
	}
	h.show(o, to...)
}

// reviewFor brings one client's view of these objects up to date.
func (h *host) reviewFor(v *viewer, objects []*Object) {
	for _, o := range objects {
		switch has, should := v.has(o), h.interest.shows(o, v); {
		case should && !has:
			h.show(o, v)
		case has && !should:
			h.hide(o, v, 0)
		}
	}
}
