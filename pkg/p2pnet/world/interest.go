package world

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file decides, on the host, which client has which object. Every message about an object goes to
// the links in its seenBy and to no others.

const surveyInterval = 100 * time.Millisecond

// VisibleTo tells the host whether it is sending the object to a peer. The host itself has every object, so for
// its own id the answer is whether a client in its place would have it. A client knows only that it has it.
func (o *Object) VisibleTo(peer p2pnet.PeerID) bool {
	o = o.orNone()
	w := o.world
	switch {
	case o.gone || !w.hosting:
		return !o.gone && peer == w.self
	case peer == w.self:
		return w.wouldShow(o, peer)
	}
	l := w.viewer(peer)
	return l != nil && o.seenBy.has(l.slot)
}

func (l *link) readsPrivate(o *Object) bool { return l.full || l.peer == o.traits.Owner }

// wouldShow reports whether a peer that has nothing yet should get o.
func (w *World) wouldShow(o *Object, peer p2pnet.PeerID) bool {
	return w.shows(o, &link{peer: peer, slot: len(w.viewers)})
}

// shows reports whether l should have o.
func (w *World) shows(o *Object, l *link) bool {
	t := &o.traits
	switch {
	case l.readsPrivate(o):
		return true
	case t.Zone != "" && !w.zones[t.Zone].has(l.peer):
		return false
	case w.cfg.Radius == 0 || t.Global:
		return true
	}
	avatar, reach := w.avatars[l.peer], w.cfg.Radius
	if o.seenBy.has(l.slot) {
		reach += w.cfg.Margin
	}
	return avatar != nil && avatar.latest.Pose.Pos.Dist(o.latest.Pose.Pos) <= reach
}

func (w *World) see(l *link, o *Object) {
	o.seenBy.add(l.slot)
	l.stats.Visible++
	if w.cfg.Radius > 0 && !o.traits.Global && !l.full {
		if l.near == nil {
			l.near = objectSet{}
		}
		l.near[o] = struct{}{}
	}
}

func (l *link) unsee(o *Object) {
	o.seenBy.remove(l.slot)
	o.waitingAt.remove(l.slot)
	l.stats.Visible--
	delete(l.near, o)
}

// show sends o, as it is now, to clients that do not have it.
func (w *World) show(o *Object, to ...*link) {
	var public []*link
	for _, l := range to {
		if w.see(l, o); l.readsPrivate(o) {
			r := o.record(true)
			w.send(&message{Op: opObject, Object: &r}, l)
		} else {
			public = append(public, l)
		}
	}
	if len(public) > 0 {
		r := o.record(false)
		w.send(&message{Op: opObject, Object: &r}, public...)
	}
}

// hide takes o from a client. If that has just lost it to another owner, it learns to whom.
func (w *World) hide(o *Object, l *link, formerOwner p2pnet.PeerID) {
	m := message{Op: opHide, ID: o.id}
	if l.peer == formerOwner {
		m.Peer = o.traits.Owner
	}
	l.unsee(o)
	w.send(&m, l)
}

// withdraw takes o from every client.
func (w *World) withdraw(o *Object) {
	for l := range w.viewersOf(o) {
		w.hide(o, l, 0)
	}
}

func (w *World) hideFromOutsiders(o *Object, formerOwner p2pnet.PeerID) {
	for l := range w.viewersOf(o) {
		if !w.shows(o, l) {
			w.hide(o, l, formerOwner)
		}
	}
}

// review shows o to the clients that should have it and do not.
func (w *World) review(o *Object) {
	var to []*link
	for l := range w.allViewers() {
		if !o.seenBy.has(l.slot) && w.shows(o, l) {
			to = append(to, l)
		}
	}
	w.show(o, to...)
}

// reviewFor brings one client's view of these objects up to date.
func (w *World) reviewFor(l *link, objects []*Object) {
	for _, o := range objects {
		switch has, should := o.seenBy.has(l.slot), w.shows(o, l); {
		case should && !has:
			w.show(o, l)
		case has && !should:
			w.hide(o, l, 0)
		}
	}
}

// track does what follows on the host from o's having moved. It comes before the new pose is sent,
// so that nobody learns where an object went out of their reach.
func (w *World) track(o *Object) {
	if !w.hosting {
		return
	}
	if w.cfg.Radius > 0 {
		w.hideFromOutsiders(o, 0)
	}
	if o.traits.Avatar {
		w.followAvatar(o.traits.Owner)
	}
}

// surveyInterest finds what has come within each avatar's radius, and what the avatar has left behind.
func (w *World) surveyInterest() {
	if !w.hosting || w.cfg.Radius == 0 || w.now-w.lastSurvey < surveyInterval {
		return
	}
	w.lastSurvey = w.now
	var changed []*Object
	for l := range w.allViewers() {
		changed = changed[:0]
		for o := range l.near {
			if !w.shows(o, l) {
				changed = append(changed, o)
			}
		}
		if avatar := w.avatars[l.peer]; avatar != nil {
			w.grid.around(avatar.latest.Pose.Pos, func(o *Object) {
				if !o.seenBy.has(l.slot) && w.shows(o, l) {
					changed = append(changed, o)
				}
			})
		}
		slices.SortFunc(changed, byID)
		w.reviewFor(l, changed)
	}
}
