package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// This file begins and ends objects on the host.

// firstHost is the id of the peer that started the session.
const firstHost p2pnet.PeerID = 1

// create is where every object of the host's begins.
func (h *host) create(r *record) *Object {
	r.ID, r.Pose.Millis = h.nextID, h.now.Milliseconds()
	r.Owner = h.requiredOwner(&r.traits)
	if h.self != firstHost {
		r.Maker = h.self
	}
	h.nextID++
	if h.nextID%idNotice == 0 {
		h.announce(&message{Op: opNextID, ID: h.nextID})
	}
	return h.place(r)
}

// place puts a new object, or one that was put away, into the world.
func (h *host) place(r *record) *Object {
	if r.Keep || r.Persistent {
		h.needCurrentHeir()
	}
	if r.Avatar {
		h.unmarkAvatar(r.Owner)
	}
	o := h.newObject(r)
	h.insert(o)
	h.quotas.add(o, h.access)
	if r.Name == "" || o.registered {
		h.announceSpawn(o)
	}
	h.views.review(o)
	if r.Avatar {
		h.followAvatar(r.Owner)
	}
	return o
}

func (h *host) despawn(o *Object) { h.despawnFor(o, nil) }

// despawnFor names the key of the player that o is put away for, if it is.
func (h *host) despawnFor(o *Object, key []byte) {
	h.varRelay.sendLastValues(o)
	o.despawned = true
	if !o.settled && !o.exact { // whoever moved it, this is the last that the others hear of it
		h.sendExact(o)
	}
	h.detachChildren(o)
	h.send(&message{Op: opDespawn, ID: o.id, Data: key}, h.interest.viewersWhere(o, nil)...)
	for v := range h.interest.viewersOf(o) {
		v.unsee(o)
	}
	h.quotas.remove(o)
	h.discard(o)
	if o.traits.Avatar {
		h.followAvatar(o.traits.Owner)
	}
}
