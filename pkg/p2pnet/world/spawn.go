package world

import (
	"cmp"
	"fmt"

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

	// Keep lets it outlive a change of scene, as avatars and Persistent objects do.
	Keep bool
	// Persistent makes it belong to its owner's identity. It is put away when that player leaves or times out, and
	// is back, with its id, before the player's OnSync when it returns, also to a restored session.
	Persistent bool
	// Unique spawns nothing if the owner has a spawned object of this Kind: that one is the answer, and with
	// Avatar becomes the avatar. A Persistent avatar is always Unique.
	Unique bool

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
	r, err := w.replica.recordOf(spec)
	if err := cmp.Or(w.role.usable(), err); err != nil {
		return nil, err
	}
	return w.role.ask(&message{Op: opObject, Object: r}, done)
}

// Register returns the level object with that name, which every peer knows of without a spawn. It starts
// as the host's spec says and belongs to the host. OnSpawn is not called for it, except on a peer that has
// not registered it. A client's copy takes the host's state with the snapshot, and gets OnDespawn if the
// host has no such object or hides it, and then OnSpawn should it appear. A name that is known with another
// Kind is a [p2pnet.ErrNameClash]. The name belongs to the present scene, unless the spec has Keep.
func (w *World) Register(name string, spec Spec) (*Object, error) {
	if err := checkName("level object", name); err != nil {
		return nil, err
	}
	if spec.Avatar || spec.Temporary || spec.Persistent || spec.Unique || spec.Owner != 0 {
		return nil, fmt.Errorf("%w: level object %q cannot have Avatar, Temporary, Persistent, Unique or Owner", ErrInvalid, name)
	}
	r, err := w.replica.recordOf(spec)
	if err := cmp.Or(w.role.usable(), err); err != nil {
		return nil, err
	}
	o, scene := w.replica.named[name], &w.replica.scene
	// A host that loads a saved scene, or one that an earlier host has loaded, must not bring back what was despawned there.
	creates := w.host != nil && (!scene.loading || !scene.built())
	if o != nil && (!o.gone || !creates) {
		if o.traits.Kind != spec.Kind {
			return nil, fmt.Errorf("%w: level object %q is of kind %q, not %q", p2pnet.ErrNameClash, name, o.traits.Kind, spec.Kind)
		}
		o.registered = true
		if o.withheld {
			w.replica.claimWithheld(o, r)
		}
		return o, nil
	}
	r.Name, r.Owner = name, w.replica.session.HostID()
	if !creates {
		o = w.replica.expectLevelObject(r, scene.built() && (w.host != nil || w.client.stage == live))
	} else {
		if err := (arbiter{host: w.host, from: w.replica.self}).admit(r); err != nil {
			return nil, err
		}
		o = w.host.create(r)
	}
	o.registered = true
	return o, nil
}

func (r *replica) recordOf(spec Spec) (*record, error) {
	if err := checkPose(spec.Pose); err != nil {
		return nil, err
	}
	if spec.Persistent && spec.Temporary {
		return nil, fmt.Errorf("%w spec: an object cannot be both Persistent and Temporary", ErrInvalid)
	}
	spec.Pose.Rot = spec.Pose.Rot.Unit()
	rec := &record{Unique: spec.Unique, Pose: poseOf(Sample{Pose: spec.Pose}), traits: traits{
		Kind: spec.Kind, Zone: spec.Zone, Owner: spec.Owner, Avatar: spec.Avatar, Temporary: spec.Temporary,
		Locked: spec.Locked, Global: spec.Global, OnDemand: spec.OnDemand, Priority: spec.Priority,
		Keep: spec.Keep, Persistent: spec.Persistent,
	}}
	for _, v := range spec.Vars {
		if v.err != nil {
			return nil, v.err
		}
		rec.Vars.Set(v.name, v.value)
	}
	if spec.Zone != "" {
		if err := checkName("zone", spec.Zone); err != nil {
			return nil, err
		}
	}
	return rec, cmp.Or(rec.check(), r.checkObjectSize(rec.size()))
}

// Despawn removes the object from every peer. The host may, and so may its owner,
// unless it is a level object or Config.ApproveDespawn refuses.
func (o *Object) Despawn(done func(error)) error {
	return o.letGo(&message{Op: opDespawn}, done)
}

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
	return o.ask(&message{Op: opOwner, Peer: o.orNone().world.replica.self}, done)
}

// Give hands the object to another player. Its owner and the host may.
func (o *Object) Give(to p2pnet.PeerID, done func(error)) error {
	return o.letGo(&message{Op: opOwner, Peer: to}, done)
}

// MakeAvatar makes the object its owner's avatar, in place of any other. Its owner and the host may.
func (o *Object) MakeAvatar(done func(error)) error {
	return o.ask(&message{Op: opAvatar}, done)
}

// letGo asks for something that ends this peer's hold on o. The others then have it where this peer left it.
func (o *Object) letGo(m *message, done func(error)) error {
	if o.usable() == nil && o.world.host == nil {
		if !o.Mine() {
			return errNotOwner(o)
		}
		o.world.sendLastPose(o)
	}
	return o.ask(m, done)
}

// ask makes a request about o.
func (o *Object) ask(m *message, done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	m.ID = o.id
	_, err := o.world.role.ask(m, func(_ *Object, err error) {
		if done != nil {
			done(err)
		}
	})
	return err
}
