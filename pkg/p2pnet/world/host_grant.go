package world

import (
	"cmp"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file grants or refuses spawns, despawns and changes of owner, for the host's game and for clients.

// firstHost is the id of the peer that started the session.
const firstHost p2pnet.PeerID = 1

// ask grants the host's own request at once.
func (h *host) ask(m *message, done func(*Object, error)) (*Object, error) {
	h.now = h.session.Now()
	o, err := h.grant(h.self, m)
	if err == nil {
		h.callbacks.finish(done, o, nil)
	}
	return o, err
}

func (h *host) answer(from p2pnet.PeerID, m *message) {
	v := h.interest.viewer(from)
	// A client asks again when it has the snapshot. One that does not number its messages takes no answer before.
	if v == nil || m.Ticket == 0 || v.answered[m.Ticket] || v.catchUp != nil && (m.Seq == 0 || len(v.answered) >= maxRequests) {
		return
	}
	reply := message{Op: opReply, Ticket: m.Ticket}
	if o, err := h.grant(from, m); err != nil {
		reply.Code, reply.Text = refusalCode(err), reason(err)
	} else if m.Op == opObject {
		reply.ID = o.id
	}
	if v.catchUp != nil {
		v.catchUp.repeats = append(v.catchUp.repeats, &reply)
	}
	// A request that the last host had seen counts as older than the snapshot, even if it comes after that was saved.
	older := v.catchUp != nil || m.Seq != 0 && m.Seq <= h.seqs[from]
	if older && v.answered != nil && len(v.answered) < maxRequests {
		v.answered[m.Ticket] = true
	}
	h.send(&reply, v)
}

// requester is who a request is from.
type requester struct {
	peer   p2pnet.PeerID
	client bool // the rules for clients apply, as they do to what an heir asked before it was the host
}

func (h *host) grant(peer p2pnet.PeerID, m *message) (*Object, error) {
	if !h.isPlayer(peer) {
		return nil, fmt.Errorf("%w: a tool owns nothing", ErrDenied)
	}
	from := requester{peer, m.Ticket != 0}
	if m.Op == opObject {
		return h.grantSpawn(from, m)
	}
	o := h.objects[m.ID]
	if o == nil && m.Op == opDespawn {
		return nil, nil
	}
	if o == nil || from.client && !o.VisibleTo(peer) {
		return nil, errGone(m.ID)
	}
	switch m.Op {
	case opDespawn:
		return o, h.grantDespawn(from, o)
	case opAttach:
		return o, h.grantAttach(peer, o, m)
	case opGrab:
		return o, h.grantGrab(from, o, m)
	case opRelease:
		return o, h.grantRelease(from, o)
	case opOwner:
		return o, h.grantOwner(from, o, m.Peer)
	default:
		return o, h.grantAvatar(from, o)
	}
}

func (h *host) grantSpawn(from requester, m *message) (*Object, error) {
	if o := h.tickets[spawnKey{from.peer, m.Ticket}]; o != nil {
		return o, nil
	}
	if h.inherited.spent[spawnKey{from.peer, m.Ticket}] {
		return nil, fmt.Errorf("%w: the object was spawned, and has been despawned since", ErrGone)
	}
	// Take only what a Spec can say: the rest of a record is the host's to fill in.
	spec := m.Object.spec()
	spec.Owner = cmp.Or(spec.Owner, from.peer)
	r, err := h.recordOf(spec)
	if err != nil {
		return nil, err
	}
	if err := h.checkSceneOf(m); err != nil {
		return nil, err
	}
	if o := h.alreadyOwned(r); o != nil && (!from.client || r.Owner == from.peer) {
		if r.Avatar {
			return o, h.grantAvatar(from, o)
		}
		return o, nil
	}
	var old *Object
	if from.client && r.Avatar && r.Owner == from.peer {
		old = h.leftovers.claim(from.peer, m.Ticket)
	}
	if old != nil && old.traits.Kind == r.Kind {
		return old, cmp.Or(h.askGameToSpawn(from.peer, r), old.usable())
	}
	if from.client {
		if err := h.approveSpawn(from.peer, r); err != nil {
			return nil, err
		}
		r.Spawner, r.Ticket = from.peer, m.Ticket
	}
	if err := h.admit(from, r); err != nil {
		return nil, err
	}
	o := h.create(r)
	if old.Exists() {
		h.despawn(old)
	}
	return o, nil
}

// approveSpawn applies the rules that bind only clients.
func (h *host) approveSpawn(from p2pnet.PeerID, r *record) error {
	if r.Owner != from {
		return fmt.Errorf("%w: only the host spawns for another peer", ErrDenied)
	}
	if err := h.quotas.checkSpawn(from, h.now); err != nil {
		return err
	}
	for _, v := range r.Vars {
		if h.access(v.Name, nil)&HostWrites != 0 {
			return errHostWrites(v.Name)
		}
		if err := h.checkEdit(v.Name, edit{Data: v.Data}); err != nil {
			return err
		}
	}
	if err := h.quotas.checkSize(from, r.size(), r.memory()); err != nil {
		return err
	}
	return h.askGameToSpawn(from, r)
}

func (h *host) askGameToSpawn(from p2pnet.PeerID, r *record) error {
	if h.cfg.ApproveSpawn != nil {
		if err := h.cfg.ApproveSpawn(from, r.spec()); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	return nil
}

// admit applies the rules that bind the host as well.
func (h *host) admit(from requester, r *record) error {
	if most := h.cfg.Limits.Objects; len(h.objects) >= most {
		return fmt.Errorf("%w: %d objects in the session", p2pnet.ErrLimit, most)
	}
	if !h.isPlayer(r.Owner) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, r.Owner)
	}
	if r.Zone == "" {
		return nil
	}
	z, err := h.zones.get(r.Zone)
	if err == nil && !z.has(r.Owner) && (from.client || r.Owner != h.self && !r.Avatar) {
		return errNotMember(r.Owner, z)
	}
	return err
}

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

func (h *host) grantDespawn(from requester, o *Object) error {
	switch {
	case !from.client:
	case from.peer != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: only the host despawns a level object", ErrDenied)
	case h.cfg.ApproveDespawn != nil:
		if err := h.cfg.ApproveDespawn(o, from.peer); err != nil {
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
	}
	if !o.gone { // the game may have despawned it just now
		h.despawn(o)
	}
	return nil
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

func (h *host) grantOwner(from requester, o *Object, to p2pnet.PeerID) error {
	if to == o.traits.Owner {
		return nil
	}
	if err := h.checkOwner(from, o, to); err != nil {
		return err
	}
	h.alter(o, func(t *traits) { t.Owner, t.Avatar = to, false })
	return nil
}

// checkOwner says why o cannot pass to another player, if it cannot.
func (h *host) checkOwner(from requester, o *Object, to p2pnet.PeerID) error {
	t := &o.traits
	if !h.isPlayer(to) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, to)
	}
	wanted := *t
	wanted.Owner, wanted.Avatar, wanted.Persistent = to, false, false
	if h.requiredOwner(&wanted) != to {
		return errNotMember(to, h.zones[t.Zone])
	}
	if from.client {
		return h.approveOwner(from.peer, o, to)
	}
	return nil
}

func (h *host) approveOwner(from p2pnet.PeerID, o *Object, to p2pnet.PeerID) error {
	switch t := &o.traits; {
	case from != t.Owner && from != to:
		return errNotOwner(o)
	case t.Avatar:
		return fmt.Errorf("%w: object %d is peer %d's avatar", ErrDenied, o.id, t.Owner)
	case from != t.Owner && t.Locked:
		return fmt.Errorf("%w: object %d is locked", ErrDenied, o.id)
	case h.cfg.ApproveOwner == nil:
		return nil
	}
	if err := h.cfg.ApproveOwner(o, from, to); err != nil {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return o.usable() // the game may have despawned it just now
}

func (h *host) grantAvatar(from requester, o *Object) error {
	switch {
	case from.client && from.peer != o.traits.Owner:
		return errNotOwner(o)
	case o.traits.Name != "":
		return fmt.Errorf("%w: a level object cannot be an avatar", ErrDenied)
	case o.traits.Avatar:
		return nil
	}
	// An avatar decides what its player sees, so this must not be a way round the game's rules for spawning one.
	if from.client {
		r := o.record(true)
		r.Avatar = true
		if err := h.askGameToSpawn(from.peer, &r); err != nil {
			return err
		}
		if o.gone || o.traits.Owner != from.peer {
			return errGone(o.id)
		}
	}
	h.unmarkAvatar(o.traits.Owner)
	h.alter(o, func(t *traits) { t.Avatar = true })
	return nil
}
