package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// This file changes traits and memberships on the host.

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
	h.views.sendTraits(o, old, m)
}

// epochsToSkip keeps a client's new epoch apart from any in which it may have moved o in vain: that of a claim, or
// one of an earlier host. Such moves may still be on their way, and would count although the client has undone them.
func (h *host) epochsToSkip(o *Object, next *traits, newMover bool) (n uint32) {
	if next.Owner == h.self || next.HostDriven || h.views.bequest != nil { // clients work out a bequest's epochs for themselves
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
			h.views.reviewFamiliesFor(v, objects)
		}
	}
}
