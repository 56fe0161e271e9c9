package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file attaches and detaches on the host.

// attach is the host's own Attach or, with a nil parent, Detach.
func (h *host) attach(o, parent *Object) error {
	if err := h.checkRider(o.traits.Owner, parent); err != nil {
		return err
	}
	if h.moves(o) {
		o.world.sendLastPose(o)
		h.publishParent(o, h.placeOn(o, parent))
		return nil
	}
	h.imposeParent(o, parent)
	h.overrule(o, "")
	return nil
}

func (h *host) detach(o *Object) { _ = h.attach(o, nil) } // only a parent can be refused

// imposeParent changes o's parent behind its mover's back. The caller must start a new epoch.
func (h *host) imposeParent(o, parent *Object) {
	p := h.placeOn(o, parent)
	leeway := h.drift(o.Parent(), p.worldPose().Pos) + h.drift(parent, p.worldPose().Pos) + h.drift(o, p.worldPose().Pos)
	h.changeParent(o, p)
	o.link.leeway = leeway // the mover will keep the place at which it draws the object
}

// publishParent makes a change of parent by o's mover, and tells the clients.
func (h *host) publishParent(o *Object, p placement) {
	h.changeParent(o, p)
	h.unsettle(o)
	h.moved(o)
	h.sendExact(o)
	h.views.reviewFamily(o)
}

// changeParent leaves each client that may go on seeing o with its new ancestors.
func (h *host) changeParent(o *Object, p placement) {
	h.needCurrentHeir()
	h.reparent(o, p)
	h.views.hideFamily(o)
	for v := range h.interest.viewersOf(o) {
		h.views.showAncestors(o, v)
	}
}

// grantAttach takes a client's new parent for o. It comes as a request, and again with each exact pose.
func (a arbiter) grantAttach(o *Object, m *message) error {
	switch {
	case a.from != o.traits.Owner && o.traits.Held: // it lost the race to grab
		return errHeld(o)
	case a.from != o.traits.Owner || o.traits.HostDriven:
		return errNotOwner(o)
	case m.Epoch != o.traits.Epoch:
		return fmt.Errorf("%w: the host had overruled the mover of object %d", ErrDenied, o.id)
	case m.Cuts <= o.cuts && m.Op == opPose: // the mover has lost track of the parent
		a.overrule(o, elsewhereReason)
		return nil
	case m.Cuts <= o.cuts: // it was repeated for a new host
		return nil
	}
	p := m.placement()
	p.sample.Time = max(min(p.sample.Time, a.latestTime()), o.latest.Time)
	parent := a.objects[p.parent]
	err := cmp.Or(checkParent(o, parent), a.checkRider(a.from, parent))
	if p.parent != 0 && !parent.VisibleTo(a.from) {
		err = errGone(p.parent)
	}
	if err == nil {
		err = a.judgePlace(o, p, o.Parent(), parent)
	}
	switch {
	case o.gone || o.traits.Epoch != m.Epoch: // a rule dealt with it in its own way
		return fmt.Errorf("%w: the host's rules moved object %d", ErrDenied, o.id)
	case err == nil && parent != nil: // a rule may have changed the parent too
		err = cmp.Or(parent.usable(), checkParent(o, parent))
	}
	if err != nil {
		a.overrule(o, reason(err))
		return err
	}
	a.publishParent(o, p)
	return nil
}

// detachChildren leaves o's children where they are.
func (h *host) detachChildren(o *Object) {
	for _, child := range o.children() {
		h.detach(child)
	}
}

// detachOwned detaches the objects of a player who turns out to run the first release.
func (h *host) detachOwned(peer p2pnet.PeerID) {
	for _, o := range h.ownedBy(peer) {
		if o.parentID() != 0 {
			h.detach(o)
		}
	}
}

// detachOrphans deals with objects from a file, a mirror or a crashed host whose parent is not there.
func (h *host) detachOrphans() {
	if len(h.orphans) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(h.orphans)) {
		for _, o := range inOrder(h.orphans[id]) {
			if o.Parent() == nil {
				h.imposeParent(o, nil)
				h.overrule(o, "")
			}
		}
	}
}

// shutOut reports whether o, or an ancestor, is in a zone that hides it from peer.
func (in *interest) shutOut(o *Object, peer p2pnet.PeerID) bool {
	for ; o != nil; o = o.Parent() {
		if t := &o.traits; t.Zone != "" && t.Owner != peer && !in.zones[t.Zone].has(peer) {
			return true
		}
	}
	return false
}

// showsChild reports whether v should have one of o's children, and so needs o.
func (in *interest) showsChild(o *Object, v *viewer) bool {
	return slices.ContainsFunc(o.children(), func(child *Object) bool { return in.shows(child, v) })
}
