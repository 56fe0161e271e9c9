package world

import (
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// reconciler brings a peer's objects into line with a section, with one callback for each real difference.
type reconciler struct {
	*replica
	otherSide bool // the section is from the other side of a split, and nothing that this peer did counts
}

const elsewhereReason = "the host has it elsewhere"

// is reports whether r describes o, and not another object that a saved world gave the same id.
func (o *Object) is(r *record) bool {
	t := &o.traits
	return t.Kind == r.Kind && t.Name == r.Name && t.Spawner == r.Spawner && t.Ticket == r.Ticket
}

// reconcile replaces this peer's objects and zones with those of s.
func (r reconciler) reconcile(s *section) {
	r.journal.noteZones(s.Zones)
	for _, change := range r.zones.replace(s.Zones) {
		r.on.zone.fire(r.callbacks, change)
	}
	names := map[string]bool{}
	for i := range s.Objects {
		if name := s.Objects[i].Name; name != "" {
			names[name] = true
		}
	}
	for _, o := range r.sorted() {
		switch rec := s.record(o.id); {
		case rec != nil && o.is(rec) && (!r.otherSide || o.traits.Maker == rec.Maker):
		case o.registered && names[o.traits.Name]: // the same level object under another id
			r.remove(o)
			o.id = 0
		default:
			r.discard(o)
		}
	}
	for _, o := range r.unconfirmed() {
		if !names[o.traits.Name] && r.scene.built() {
			r.discard(o)
		}
	}
	if len(r.objects) == 0 {
		r.objects = make(map[ObjectID]*Object, len(s.Objects))
	}
	for i := range s.Objects {
		rec := &s.Objects[i]
		switch o, named := r.objects[rec.ID], r.named[rec.Name]; {
		case o != nil:
			r.refresh(o, rec, false)
		case named.Exists():
			r.confirm(named, rec)
		default:
			r.adopt(rec)
		}
	}
	r.nextID = max(r.nextID, s.Next)
}

// confirm makes a level object that this peer has registered the host's one of that name.
func (r reconciler) confirm(o *Object, rec *record) {
	if o.traits.Kind != rec.Kind {
		r.log.Warn("world: the host has a level object as another kind", "name", rec.Name, "kind", rec.Kind)
	}
	o.id, r.nextID = rec.ID, max(r.nextID, rec.ID+1)
	r.insert(o)
	r.refresh(o, rec, true)
}

// refresh updates o from a snapshot. A client that is still its mover keeps its own pose, and will send it again.
// confirming says that o is a level object that the host had not confirmed before.
func (r reconciler) refresh(o *Object, rec *record, confirming bool) {
	p := rec.placement()
	s := p.sample
	wasMover, epoch := r.moves(o) && !confirming, o.epoch()
	r.adoptVars(o, rec)
	r.setTraits(o, rec.traits, p.worldPose(), geom.Vec3{})
	if o.claimed() {
		o.grab.truth = p
		if (rec.Owner != r.self || rec.Epoch < epoch) && !r.otherSide {
			return
		}
		o.grab.claim = false
	}
	otherParent := o.parentID() != p.parent
	mover, elsewhere := r.moves(o), o.latest.Pose != s.Pose || otherParent
	switch {
	case wasMover && mover && epoch == rec.Epoch && !r.hosting && !r.otherSide:
		r.keepOwnPlace(o, p)
	case !wasMover && !mover && !elsewhere && o.latest.Rest:
		o.latest, o.cuts = s, rec.Cuts
	default:
		s.Cut = elsewhere && (confirming || r.otherSide || epoch != rec.Epoch || o.cuts != rec.Cuts)
		if otherParent {
			r.reparent(o, p)
		}
		r.restart(o, s, rec.Cuts)
		if wasMover && mover && elsewhere {
			r.on.correct.fire(r.callbacks, correction{o, elsewhereReason})
		}
	}
}

// keepOwnPlace has o's mover send its pose again if the host has another.
func (r *replica) keepOwnPlace(o *Object, hosts placement) {
	otherParent := o.parentID() != hosts.parent
	o.latest.Time, o.sentTime = max(o.latest.Time, hosts.sample.Time), max(o.sentTime, hosts.sample.Time)
	if otherParent { // the host takes a parent only with a higher count
		o.cuts = max(o.cuts, hosts.cuts+1)
	}
	if o.latest.Pose != hosts.sample.Pose || o.cuts != hosts.cuts {
		r.unsettle(o)
	}
}

// adoptVars makes o's variables those of the record.
func (r *replica) adoptVars(o *Object, rec *record) {
	host := r.session.HostID()
	for _, c := range o.cells {
		c.access = rec.access(c.name)
		r.assign(o, c, rec.Vars.Get(c.name), host)
	}
	r.fillUnset(o, rec, 0, host)
}

// fillUnset gives o those of the record's variables that it lacks, and that have at least the given access.
func (r *replica) fillUnset(o *Object, rec *record, access Access, writer p2pnet.PeerID) {
	for _, v := range rec.Vars {
		if rec.access(v.Name)&access != access {
			continue
		}
		c := o.cellFor(v.Name)
		if c != nil && c.Unset() {
			c.access = rec.access(v.Name)
			r.assign(o, c, v.Data, writer)
		}
	}
}

// recoverHidden adds, from the crashed host's last mirror, what this peer was not allowed to see.
// What it did see is newer than the mirror, and stays.
func (r *replica) recoverHidden(s *section, despawned []despawn) {
	gone := map[ObjectID]bool{}
	for _, d := range despawned {
		if d.ended(s.record(d.id)) {
			gone[d.id] = true
		}
	}
	for i := range s.Objects {
		rec := &s.Objects[i]
		o, named := r.objects[rec.ID], r.named[rec.Name]
		switch {
		case o != nil:
			r.fillUnset(o, rec, OwnerReads, r.self)
		case gone[rec.ID], rec.Zone != "" && r.zones[rec.Zone] == nil, named != nil && !named.gone:
		default:
			rec.Avatar = rec.Avatar && r.avatars[rec.Owner] == nil
			r.adopt(rec)
		}
	}
	r.nextID = max(r.nextID, s.Next)
}
