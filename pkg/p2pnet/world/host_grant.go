package world

import (
	"cmp"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// arbiter grants or refuses one peer's request: a spawn, a despawn, or a change of owner, parent or holder.
type arbiter struct {
	*host
	from     p2pnet.PeerID
	asClient bool // the rules for clients apply, as they do to what an heir asked before it was the host
}

func (h *host) arbiterOf(from p2pnet.PeerID, m *message) arbiter {
	return arbiter{h, from, m.Ticket != 0}
}

func (a arbiter) grant(m *message) (*Object, error) {
	if !a.isPlayer(a.from) {
		return nil, fmt.Errorf("%w: a tool owns nothing", ErrDenied)
	}
	if m.Op == opObject {
		return a.grantSpawn(m)
	}
	o := a.objects[m.ID]
	if o == nil && m.Op == opDespawn {
		return nil, nil
	}
	if o == nil || a.asClient && !o.VisibleTo(a.from) {
		return nil, errGone(m.ID)
	}
	switch m.Op {
	case opDespawn:
		return o, a.grantDespawn(o)
	case opAttach:
		return o, a.grantAttach(o, m)
	case opGrab:
		return o, a.grantGrab(o, m)
	case opRelease:
		return o, a.grantRelease(o)
	case opOwner:
		return o, a.grantOwner(o, m.Peer)
	default:
		return o, a.grantAvatar(o)
	}
}

func (a arbiter) grantSpawn(m *message) (*Object, error) {
	if o := a.tickets[spawnKey{a.from, m.Ticket}]; o != nil {
		return o, nil
	}
	if a.takeover.spent[spawnKey{a.from, m.Ticket}] {
		return nil, fmt.Errorf("%w: the object was spawned, and has been despawned since", ErrGone)
	}
	// Take only what a Spec can say: the rest of a record is the host's to fill in.
	spec := m.Object.spec()
	spec.Owner = cmp.Or(spec.Owner, a.from)
	r, err := a.recordOf(spec)
	if err != nil {
		return nil, err
	}
	if err := a.checkSceneOf(m); err != nil {
		return nil, err
	}
	if o := a.alreadyOwned(r); o != nil && (!a.asClient || r.Owner == a.from) {
		if r.Avatar {
			return o, a.grantAvatar(o)
		}
		return o, nil
	}
	var old *Object
	if a.asClient && r.Avatar && r.Owner == a.from {
		old = a.leftovers.claim(a.from, m.Ticket)
	}
	if old != nil && old.traits.Kind == r.Kind {
		return old, cmp.Or(a.askGameToSpawn(r), old.usable())
	}
	if a.asClient {
		if err := a.approveSpawn(r); err != nil {
			return nil, err
		}
		r.Spawner, r.Ticket = a.from, m.Ticket
	}
	if err := a.admit(r); err != nil {
		return nil, err
	}
	o := a.create(r)
	if old.Exists() {
		a.despawn(old)
	}
	return o, nil
}

// approveSpawn applies the rules that bind only clients.
func (a arbiter) approveSpawn(r *record) error {
	if r.Owner != a.from {
		return fmt.Errorf("%w: only the host spawns for another peer", ErrDenied)
	}
	if err := a.quotas.checkSpawn(a.from, a.now); err != nil {
		return err
	}
	for _, v := range r.Vars {
		if a.access(v.Name, nil)&HostWrites != 0 {
			return errHostWrites(v.Name)
		}
		if err := a.checkEdit(v.Name, edit{Data: v.Data}); err != nil {
			return err
		}
	}
	if err := a.quotas.checkSize(a.from, r.size(), r.memory()); err != nil {
		return err
	}
	return a.askGameToSpawn(r)
}

func (a arbiter) askGameToSpawn(r *record) error {
	if a.cfg.ApproveSpawn != nil {
		if err := a.cfg.ApproveSpawn(a.from, r.spec()); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	return nil
}

// admit applies the rules that bind the host as well.
func (a arbiter) admit(r *record) error {
	if most := a.cfg.Limits.Objects; len(a.objects) >= most {
		return fmt.Errorf("%w: %d objects in the session", p2pnet.ErrLimit, most)
	}
	if !a.isPlayer(r.Owner) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, r.Owner)
	}
	if r.Zone == "" {
		return nil
	}
	z, err := a.zones.get(r.Zone)
	if err == nil && !z.has(r.Owner) && (a.asClient || r.Owner != a.self && !r.Avatar) {
		return errNotMember(r.Owner, z)
	}
	return err
}

func (a arbiter) grantDespawn(o *Object) error {
	switch {
	case !a.asClient:
	case a.from != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: only the host despawns a level object", ErrDenied)
	case a.cfg.ApproveDespawn != nil:
		if err := a.cfg.ApproveDespawn(o, a.from); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	if !o.gone { // the game may have despawned it just now
		a.despawn(o)
	}
	return nil
}

func (a arbiter) grantOwner(o *Object, to p2pnet.PeerID) error {
	if to == o.traits.Owner {
		return nil
	}
	if err := a.checkOwner(o, to); err != nil {
		return err
	}
	a.alter(o, func(t *traits) { t.Owner, t.Avatar = to, false })
	return nil
}

// checkOwner says why o cannot pass to another player, if it cannot.
func (a arbiter) checkOwner(o *Object, to p2pnet.PeerID) error {
	t := &o.traits
	if !a.isPlayer(to) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, to)
	}
	wanted := *t
	wanted.Owner, wanted.Avatar, wanted.Persistent = to, false, false
	if a.requiredOwner(&wanted) != to {
		return errNotMember(to, a.zones[t.Zone])
	}
	if a.asClient {
		return a.approveOwner(o, to)
	}
	return nil
}

func (a arbiter) approveOwner(o *Object, to p2pnet.PeerID) error {
	switch t := &o.traits; {
	case a.from != t.Owner && a.from != to:
		return errNotOwner(o)
	case t.Avatar:
		return fmt.Errorf("%w: object %d is peer %d's avatar", ErrDenied, o.id, t.Owner)
	case a.from != t.Owner && t.Locked:
		return fmt.Errorf("%w: object %d is locked", ErrDenied, o.id)
	case a.cfg.ApproveOwner == nil:
		return nil
	}
	if err := a.cfg.ApproveOwner(o, a.from, to); err != nil {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return o.usable() // the game may have despawned it just now
}

func (a arbiter) grantAvatar(o *Object) error {
	switch {
	case a.asClient && a.from != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: a level object cannot be an avatar", ErrDenied)
	case o.traits.Avatar:
		return nil
	}
	// An avatar decides what its player sees, so this must not be a way round the game's rules for spawning one.
	if a.asClient {
		r := o.record(true)
		r.Avatar = true
		if err := a.askGameToSpawn(&r); err != nil {
			return err
		}
		if o.gone || o.traits.Owner != a.from {
			return errGone(o.id)
		}
	}
	a.unmarkAvatar(o.traits.Owner)
	a.alter(o, func(t *traits) { t.Avatar = true })
	return nil
}

// checkSceneOf refuses a spawn that a client asked for in another scene, and that would have gone with it.
func (a arbiter) checkSceneOf(spawn *message) error {
	if spawn.Term != 0 && (sceneID{spawn.Term - 1, spawn.Peer}) != a.scene.sceneID && !spawn.Object.outlivesScene() {
		return fmt.Errorf("%w: the scene changed before the spawn reached the host", ErrGone)
	}
	return nil
}
