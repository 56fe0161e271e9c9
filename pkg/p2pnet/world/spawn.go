package world

import (
	"cmp"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Spec describes an object to be made. Only Kind is required.
type Spec struct {
	Kind string    // the game's name for this sort of object
	Pose geom.Pose // where it starts
	Vars []Initial // its variables' first values, which arrive with it
	Zone string    // the zone to attach it to, of which a client must be a member

	// Owner is the peer that will own it; 0 means the spawner. Only the host may name another.
	Owner p2pnet.PeerID
	// Avatar makes it its owner's avatar, which is despawned when that player leaves.
	Avatar bool
	// Temporary despawns it when its owner leaves the session. Otherwise it passes to a member
	// of its zone, or to the host.
	Temporary bool
	// Locked keeps clients from taking or inheriting it. It can still be given.
	Locked bool

	// Global shows it at any distance, whatever the Radius.
	Global bool
	// OnDemand sends its moves only at SendPose.
	OnDemand bool
	// Priority weighs its motion against others' when bandwidth is short, from 1/16 to 16. 0 means 1.
	Priority float64
}

// Spawn makes an object. The host makes it at once and returns it. A client only asks, and returns nil;
// done then gets the object, just after OnSpawn, or the host's refusal. On the host done runs as well.
//
// A player who has restarted and asks for an avatar gets its old one, if that is of the same Kind and
// it has not used it since. Otherwise an unused old avatar is despawned.
func (w *World) Spawn(spec Spec, done func(*Object, error)) (*Object, error) {
	r, err := w.recordOf(spec)
	if err != nil {
		return nil, err
	}
	return w.ask(&message{Op: opObject, Object: r}, done)
}

// Register returns the level object with that name, which every peer knows of without a spawn. It starts
// as the host's spec says and belongs to the host. OnSpawn is not called for it, except on a peer that has
// not registered it. A client's copy takes the host's state with the snapshot, and gets OnDespawn if the
// host has no such object or hides it, and then OnSpawn should it appear. A name that is known with another
// Kind is a [p2pnet.ErrNameClash].
func (w *World) Register(name string, spec Spec) (*Object, error) {
	if err := checkName("level object", name); err != nil {
		return nil, err
	}
	if spec.Avatar || spec.Temporary || spec.Owner != 0 {
		return nil, fmt.Errorf("%w: level object %q cannot have Avatar, Temporary or Owner", ErrInvalid, name)
	}
	r, err := w.recordOf(spec)
	if err != nil {
		return nil, err
	}
	o := w.named[name]
	if o != nil && (!o.gone || !w.hosting) {
		if o.traits.Kind != spec.Kind {
			return nil, fmt.Errorf("%w: level object %q is of kind %q, not %q", p2pnet.ErrNameClash, name, o.traits.Kind, spec.Kind)
		}
		o.registered = true
		return o, nil
	}
	r.Name, r.Owner = name, w.session.HostID()
	if w.hosting {
		if err := w.admit(asker{peer: w.self}, r); err != nil {
			return nil, err
		}
		o = w.create(r)
	} else {
		o = w.newObject(r)
		w.named[name] = o
		if w.live {
			w.discard(o)
		}
	}
	o.registered = true
	return o, nil
}

// Despawn removes the object from every peer. The host may, and so may its owner,
// unless it is a level object or Config.ApproveDespawn refuses.
func (o *Object) Despawn(done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	if !o.world.hosting {
		if !o.Mine() {
			return errNotOwner(o)
		}
		o.world.sendLastPose(o)
	}
	return o.ask(&message{Op: opDespawn}, done)
}

func (w *World) recordOf(spec Spec) (*record, error) {
	if err := cmp.Or(w.usable(), checkPose(spec.Pose)); err != nil {
		return nil, err
	}
	spec.Pose.Rot = spec.Pose.Rot.Unit()
	r := &record{Pose: poseOf(Sample{Pose: spec.Pose}), traits: traits{
		Kind: spec.Kind, Zone: spec.Zone, Owner: spec.Owner, Avatar: spec.Avatar, Temporary: spec.Temporary,
		Locked: spec.Locked, Global: spec.Global, OnDemand: spec.OnDemand, Priority: spec.Priority,
	}}
	for _, v := range spec.Vars {
		if v.err != nil {
			return nil, v.err
		}
		r.Vars.set(v.name, v.value)
	}
	if spec.Zone != "" {
		if err := checkName("zone", spec.Zone); err != nil {
			return nil, err
		}
	}
	return r, cmp.Or(r.check(), w.checkObjectSize(r.size()))
}

func (r *record) spec() Spec {
	spec := Spec{
		Kind: r.Kind, Pose: r.Pose.sample().Pose, Zone: r.Zone, Owner: r.Owner, Avatar: r.Avatar, Temporary: r.Temporary,
		Locked: r.Locked, Global: r.Global, OnDemand: r.OnDemand, Priority: r.Priority,
	}
	for _, v := range r.Vars {
		spec.Vars = append(spec.Vars, Initial{name: v.name, value: v.value})
	}
	return spec
}

func (r *record) size() (size int) {
	for _, v := range r.Vars {
		size += cellSize(v.name, len(v.value))
	}
	return size
}

func (w *World) grantSpawn(from asker, m *message) (*Object, error) {
	if o := w.tickets[spawnKey{from.peer, m.Ticket}]; o != nil {
		return o, nil
	}
	// Take only what a Spec can say: the rest of a record is the host's to fill in.
	spec := m.Object.spec()
	spec.Owner = cmp.Or(spec.Owner, from.peer)
	r, err := w.recordOf(spec)
	if err != nil {
		return nil, err
	}
	var old *Object
	if from.client && r.Avatar && r.Owner == from.peer {
		old = w.leftovers.claim(from.peer, m.Ticket)
	}
	if old != nil && old.traits.Kind == r.Kind {
		return old, cmp.Or(w.askGameToSpawn(from.peer, r), old.usable())
	}
	if from.client {
		if err := w.approveSpawn(from.peer, r); err != nil {
			return nil, err
		}
		r.Spawner, r.Ticket = from.peer, m.Ticket
	}
	if err := w.admit(from, r); err != nil {
		return nil, err
	}
	o := w.create(r)
	if old.Exists() {
		w.despawn(old)
	}
	return o, nil
}

// approveSpawn applies the rules that bind only clients.
func (w *World) approveSpawn(from p2pnet.PeerID, r *record) error {
	if r.Owner != from {
		return fmt.Errorf("%w: only the host spawns for another peer", ErrDenied)
	}
	if err := w.spawns.check(from, 1); err != nil {
		return err
	}
	if rate := w.cfg.Limits.SpawnRate; rate > 0 {
		paid := max(w.spawnDebt[from], w.now) + time.Second/time.Duration(rate)
		if paid > w.now+time.Second {
			return fmt.Errorf("%w: %d spawns a second", p2pnet.ErrLimit, rate)
		}
		w.spawnDebt[from] = paid
	}
	for _, v := range r.Vars {
		if w.access(v.name, nil)&HostWrites != 0 {
			return errHostWrites(v.name)
		}
		if err := w.checkEdit(v.name, edit{Data: v.value}); err != nil {
			return err
		}
	}
	if err := w.checkQuota(from, r.size(), r.memory()); err != nil {
		return err
	}
	return w.askGameToSpawn(from, r)
}

func (w *World) askGameToSpawn(from p2pnet.PeerID, r *record) error {
	if w.cfg.ApproveSpawn != nil {
		if err := w.cfg.ApproveSpawn(from, r.spec()); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	return nil
}

// admit applies the rules that bind the host as well.
func (w *World) admit(from asker, r *record) error {
	if most := w.cfg.Limits.Objects; len(w.objects) >= most {
		return fmt.Errorf("%w: %d objects in the session", p2pnet.ErrLimit, most)
	}
	if !w.isPlayer(r.Owner) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, r.Owner)
	}
	if r.Zone == "" {
		return nil
	}
	z, err := w.zone(r.Zone)
	if err == nil && !z.has(r.Owner) && (from.client || r.Owner != w.self && !r.Avatar) {
		return errNotMember(r.Owner, z)
	}
	return err
}

// create is where every object of the host's begins.
func (w *World) create(r *record) *Object {
	r.ID, r.Pose.Millis = w.nextID, w.now.Milliseconds()
	r.Owner = w.rightfulOwner(&r.traits)
	if w.self != firstHost {
		r.Maker = w.self
	}
	if w.nextID++; w.nextID%idNotice == 0 {
		w.announce(&message{Op: opNextID, ID: w.nextID})
	}
	if r.Avatar {
		w.unmarkAvatar(r.Owner)
	}
	o := w.newObject(r)
	w.insert(o)
	if r.Ticket != 0 {
		w.chargeSpawner(o)
	}
	if r.Name == "" || o.registered {
		w.announceSpawn(o)
	}
	w.review(o)
	if r.Avatar {
		w.followAvatar(r.Owner)
	}
	return o
}

// newObject makes the object that r describes, in the registered Object if there is one.
func (w *World) newObject(r *record) *Object {
	o := w.named[r.Name]
	if o == nil {
		o = new(Object)
	}
	*o = Object{world: w, id: r.ID, traits: r.traits, registered: o.registered, size: r.size()}
	o.latest, o.cuts, o.settled = r.Pose.sample(), r.Cuts, true
	o.anchor, o.sentTime = o.latest, o.latest.Time
	cells := make([]cell, len(r.Vars))
	o.cells = make([]*cell, len(cells))
	for i, v := range r.Vars {
		cells[i] = cell{name: v.name, access: r.access(v.name), content: content{value: v.value}}
		o.cells[i] = &cells[i]
	}
	return o
}

func (w *World) grantDespawn(from asker, o *Object) error {
	switch {
	case !from.client:
	case from.peer != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: only the host despawns a level object", ErrDenied)
	case w.cfg.ApproveDespawn != nil:
		if err := w.cfg.ApproveDespawn(o, from.peer); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	if !o.gone { // the game may have despawned it just now
		w.despawn(o)
	}
	return nil
}

func (w *World) despawn(o *Object) {
	if !o.settled && !o.exact { // whoever moved it, this is the last that the others hear of it
		w.sendExact(o)
	}
	w.broadcast(o, &message{Op: opDespawn, ID: o.id}, nil)
	for l := range w.viewersOf(o) {
		l.unsee(o)
	}
	w.discard(o)
	if o.traits.Avatar {
		w.followAvatar(o.traits.Owner)
	}
}

// discard takes o out of this peer's world.
func (w *World) discard(o *Object) {
	if o.id != 0 {
		w.remove(o)
	}
	o.gone = true
	for _, c := range o.cells {
		w.dropDraft(c)
	}
	clear(o.waitingAt)
	w.despawned.fire(w, o)
}
