package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// views shows objects to clients and hides them again, as interest decides. A client that has a child has its parent too.
type views struct {
	*feed
	varRelay *varRelay
	carried  *releasedFeed
	detach   func(*Object) // for a child whose owner may no longer see its parent

	bequest *bequest // while a departed player's objects pass on
}

// sendTraits completes m, and tells each client how o has changed from its old traits.
func (vs *views) sendTraits(o *Object, old traits, m message) {
	next := o.traits
	newOwner := next.Owner != old.Owner
	vs.hideWhereOutOfView(o, old.Owner)
	m.Object = new(o.bareRecord())
	if newOwner {
		m.Peer = old.Owner
	}
	isOwner := func(v *viewer) bool { return newOwner && (v.peer == old.Owner || v.peer == next.Owner) }
	vs.send(&m, vs.interest.viewersWhere(o, func(v *viewer) bool { return !isOwner(v) && !vs.bequest.take(v, o, old) })...)
	// The two owners get the whole object, which replaces their unanswered writes and the variables that each may read.
	for v := range vs.interest.all() {
		if !isOwner(v) || !vs.interest.shows(o, v) {
			continue
		}
		if !v.has(o) {
			vs.showAncestors(o, v)
			vs.interest.see(v, o)
		}
		m.Op, m.Object = opObject, new(o.record(v.readsPrivate(o)))
		vs.send(&m, v)
	}
	if next.Epoch != old.Epoch {
		vs.carried.sendDescendants(o)
	}
	vs.reviewFamily(o)
}

// show sends o, as it is now, to clients that do not have it.
func (vs *views) show(o *Object, to ...*viewer) {
	if o.link != nil && len(to) > 0 {
		vs.showFamily(o, to)
	} else {
		vs.showAlone(o, to)
	}
}

func (vs *views) showAlone(o *Object, to []*viewer) {
	var public []*viewer
	for _, v := range to {
		vs.interest.see(v, o)
		if v.readsPrivate(o) {
			r := o.record(true)
			vs.send(&message{Op: opObject, Object: &r}, v)
		} else {
			public = append(public, v)
		}
	}
	if len(public) > 0 {
		r := o.record(false)
		vs.send(&message{Op: opObject, Object: &r}, public...)
	}
	vs.varRelay.sendValueTimes(o, to)
}

// hide takes o from a client. If that has just lost it to another owner, it learns to whom.
func (vs *views) hide(o *Object, v *viewer, formerOwner p2pnet.PeerID) {
	vs.hideChildren(o, v)
	m := message{Op: opHide, ID: o.id}
	if v.peer == formerOwner {
		m.Peer = o.traits.Owner
	}
	v.unsee(o)
	vs.send(&m, v)
}

func (vs *views) hideWhereOutOfView(o *Object, formerOwner p2pnet.PeerID) {
	for v := range vs.interest.viewersOf(o) {
		if !vs.interest.shows(o, v) {
			vs.hide(o, v, formerOwner)
		}
	}
}

// review shows o to the clients that should have it and do not.
func (vs *views) review(o *Object) {
	var to []*viewer
	for v := range vs.interest.all() {
		if !v.has(o) && vs.interest.shows(o, v) {
			to = append(to, v)
		}
	}
	vs.show(o, to...)
}

// reviewFor brings one client's view of these objects up to date.
func (vs *views) reviewFor(v *viewer, objects []*Object) {
	for _, o := range objects {
		switch has, should := v.has(o), vs.interest.shows(o, v); {
		case should && !has:
			vs.show(o, v)
		case has && !should:
			vs.hide(o, v, 0)
		}
	}
}

// reviewFamiliesFor also covers the objects' descendants. A parent that was sent for one child's sake came without the others.
func (vs *views) reviewFamiliesFor(v *viewer, objects []*Object) {
	vs.reviewFor(v, objects)
	var descendants []*Object
	for _, o := range objects {
		o.eachDescendant(func(d *Object) { descendants = append(descendants, d) })
	}
	vs.reviewFor(v, descendants)
}

// showAncestors sends v those that it lacks, oldest first.
func (vs *views) showAncestors(o *Object, v *viewer) {
	if parent := o.Parent(); parent != nil {
		vs.showAncestors(parent, v)
		if !v.has(parent) {
			vs.showAlone(parent, []*viewer{v})
		}
	}
}

// showFamily is show for an object in a tree. Its ancestors go first, and the descendants that it had kept hidden follow.
func (vs *views) showFamily(o *Object, to []*viewer) {
	for _, v := range to {
		vs.showAncestors(o, v)
	}
	vs.showAlone(o, to)
	o.eachDescendant(func(d *Object) {
		vs.showAlone(d, slices.DeleteFunc(slices.Clone(to), func(v *viewer) bool { return v.has(d) || !vs.interest.shows(d, v) }))
	})
}

// reviewFamily shows o and its descendants to the clients that should have them.
func (vs *views) reviewFamily(o *Object) {
	vs.review(o)
	o.eachDescendant(vs.review)
}

// hideFamily takes o and its descendants from the clients that a new parent hides them from.
func (vs *views) hideFamily(o *Object) {
	for _, child := range o.children() {
		if vs.checkRider(child.traits.Owner, o) != nil {
			vs.detach(child)
		} else {
			vs.hideFamily(child)
		}
	}
	vs.hideWhereOutOfView(o, 0)
}

// hideChildren comes before o is hidden from v. What v owns gets off, since v keeps it.
func (vs *views) hideChildren(o *Object, v *viewer) {
	if len(o.children()) == 0 || vs.interest.shows(o, v) {
		return
	}
	for _, child := range o.children() {
		if child.traits.Owner == v.peer {
			vs.detach(child)
		} else if v.has(child) {
			vs.hide(child, v, 0)
		}
	}
}
