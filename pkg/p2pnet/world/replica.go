package world

import (
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file brings a peer's objects into line with records, with one callback for each real difference.

func (w *World) followObject(m *message) {
	r := m.Object
	s := r.Pose.sample()
	var velocity geom.Vec3
	if m.Velocity != nil {
		velocity = m.Velocity.vec3()
	}
	o, named := w.objects[r.ID], w.named[r.Name]
	if o == nil && m.Op == opObject && r.ID != 0 && (named == nil || named.gone) {
		if o = w.adopt(r); m.Peer != 0 { // it came into view by becoming this peer's
			w.reowned.fire(w, OwnerChange{Object: o, Old: m.Peer, New: r.Owner, Pose: s.Pose, Velocity: velocity})
		}
		return
	}
	if o == nil || !o.is(r) {
		return
	}
	if m.Op == opObject {
		w.adoptVars(o, r, nil)
	}
	wasMover, old := w.moves(o), o.traits
	w.setTraits(o, r.traits, s.Pose, velocity)
	if r.Epoch != old.Epoch {
		s.Cut = r.Owner == old.Owner && s.Pose != o.latest.Pose
		w.restart(o, s, r.Cuts)
		if wasMover && w.moves(o) {
			w.corrected.fire(w, correction{o, m.Text})
		}
	}
}

func (w *World) followHide(o *Object, heir p2pnet.PeerID) {
	if heir != 0 {
		next := o.traits
		next.Owner = heir
		w.setTraits(o, next, o.latest.Pose, o.velocity)
	}
	w.discard(o)
}

// is reports whether r describes o, and not another object that a saved world gave the same id.
func (o *Object) is(r *record) bool {
	t := &o.traits
	return t.Kind == r.Kind && t.Name == r.Name && t.Spawner == r.Spawner && t.Ticket == r.Ticket
}

// adopt adds an object that this peer did not have.
func (w *World) adopt(r *record) *Object {
	o := w.newObject(r)
	w.insert(o)
	w.nextID = max(w.nextID, r.ID+1)
	w.announceSpawn(o)
	return o
}

// reconcile replaces this peer's objects and zones with those of s.
func (w *World) reconcile(s *section) {
	w.loaded = true
	w.adoptZones(s.Zones)
	names := map[string]bool{}
	for i := range s.Objects {
		if name := s.Objects[i].Name; name != "" {
			names[name] = true
		}
	}
	for _, o := range w.sorted() {
		switch r := s.record(o.id); {
		case r != nil && o.is(r) && (!w.merging || o.traits.Maker == r.Maker):
		case o.registered && names[o.traits.Name]: // the same level object under another id
			w.remove(o)
			o.id = 0
		default:
			w.discard(o)
		}
	}
	for _, o := range w.unconfirmed() {
		if !names[o.traits.Name] {
			w.discard(o)
		}
	}
	if len(w.objects) == 0 {
		w.objects = make(map[ObjectID]*Object, len(s.Objects))
	}
	for i := range s.Objects {
		r := &s.Objects[i]
		if o := w.objects[r.ID]; o != nil {
			w.refresh(o, r, s, false)
		} else if o = w.named[r.Name]; o != nil && !o.gone {
			if o.traits.Kind != r.Kind {
				w.session.Logger().Warn("world: the host has a level object as another kind", "name", r.Name, "kind", r.Kind)
			}
			o.id = r.ID
			w.insert(o)
			w.refresh(o, r, s, true)
		} else {
			w.adopt(r)
		}
	}
	w.nextID = max(w.nextID, s.Next)
}

// refresh updates o from a snapshot. What this peer may still say about o, it keeps, and will say again.
func (w *World) refresh(o *Object, r *record, from *section, confirming bool) {
	s := r.Pose.sample()
	wasMover, epoch := w.moves(o) && !confirming, o.traits.Epoch
	w.adoptVars(o, r, from)
	w.setTraits(o, r.traits, s.Pose, geom.Vec3{})
	mover, elsewhere := w.moves(o), o.latest.Pose != s.Pose
	switch {
	case wasMover && mover && epoch == r.Epoch && !w.hosting && !w.merging:
		o.latest.Time, o.sentTime = max(o.latest.Time, s.Time), max(o.sentTime, s.Time)
		if elsewhere || o.cuts != r.Cuts {
			w.unsettle(o)
		}
	case !wasMover && !mover && !elsewhere && o.latest.Rest:
		o.latest, o.cuts = s, r.Cuts
	default:
		s.Cut = elsewhere && (confirming || w.merging || epoch != r.Epoch || o.cuts != r.Cuts)
		w.restart(o, s, r.Cuts)
		if wasMover && mover && elsewhere {
			w.corrected.fire(w, correction{o, "the host has it elsewhere"})
		}
	}
}
