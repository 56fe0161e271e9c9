package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// ObjectID names an object on every peer. Ids count from 1 and are never used twice in a session.
type ObjectID uint64

// Object is one thing in the world. Once it is despawned or hidden, its last state can be read but not
// changed. Should it come back into view, it does so as a new Object with the same id; only a registered
// level object keeps its Object for good. A nil Object reads as an empty one that does not exist.
type Object struct {
	// Pose reads only these, which are together so that it loads few cache lines.
	world *World
	link  *link
	track

	id         ObjectID
	traits     traits
	gone       bool
	despawned  bool // it is gone for good, and not just hidden
	registered bool
	recorded   bool // it is part of the capture that this host plays
	noted      notedMotion

	cells []*cell
	size  int // of the cells

	spawning bool // its OnSpawn has yet to run
	withheld bool // it is a level object that the game, which is loading, has not been told of
	ordered  bool // it is in the store's sorted list

	inherited bool // this host took it over, and has not given a client a new epoch of it since

	square square
	grab   *grab
	wake   *wake

	seenBy    slotSet // the viewers that have it
	waitingAt slotSet // the recipients that have yet to get its latest sample
}

// traits is all that the host says about an object, apart from its id, pose and variables.
type traits struct {
	Kind  string        `cbor:"kind"`
	Name  string        `cbor:"name,omitempty"`
	Owner p2pnet.PeerID `cbor:"owner"`
	Zone  string        `cbor:"zone,omitempty"`

	Avatar     bool    `cbor:"avatar,omitempty"`
	Temporary  bool    `cbor:"temporary,omitempty"`
	Locked     bool    `cbor:"locked,omitempty"`
	Global     bool    `cbor:"global,omitempty"`
	OnDemand   bool    `cbor:"on_demand,omitempty"`
	HostDriven bool    `cbor:"host_driven,omitempty"`
	Keep       bool    `cbor:"keep,omitempty"`
	Persistent bool    `cbor:"persistent,omitempty"`
	Held       bool    `cbor:"held,omitempty"` // its owner has grabbed it
	Priority   float64 `cbor:"priority,omitempty"`

	Spawner p2pnet.PeerID `cbor:"spawner,omitempty"`
	Ticket  uint64        `cbor:"ticket,omitempty"`
	// Maker is the host that made the object, unless that was the first. The two sides of a split give out the same ids.
	Maker p2pnet.PeerID `cbor:"maker,omitempty"`
	// Term counts owners, so that a former owner's late write is known for one.
	Term uint32 `cbor:"term,omitempty"`
	// Epoch counts the times that the host overruled the object's mover or named another.
	Epoch uint32 `cbor:"epoch,omitempty"`
}

// none is what a nil Object reads as. It is never changed.
var none = &Object{world: &World{replica: new(replica)}, gone: true, track: track{latest: Sample{Pose: geom.Pose{Rot: geom.Identity()}, Rest: true}}}

func (o *Object) orNone() *Object {
	if o == nil {
		return none
	}
	return o
}

// ID returns the object's id. It is 0 for a level object that the host has not confirmed yet.
func (o *Object) ID() ObjectID { return o.orNone().id }

// Kind returns the game's name for this sort of object.
func (o *Object) Kind() string { return o.orNone().traits.Kind }

// Name returns a level object's name, and "" for a spawned one.
func (o *Object) Name() string { return o.orNone().traits.Name }

// Owner returns the peer that owns the object.
func (o *Object) Owner() p2pnet.PeerID { return o.orNone().traits.Owner }

// Mine reports whether this peer owns the object.
func (o *Object) Mine() bool { return o != nil && o.traits.Owner == o.world.replica.self }

// Zone returns the zone that the object is attached to, or "".
func (o *Object) Zone() string { return o.orNone().traits.Zone }

// IsAvatar reports whether the object is its owner's avatar.
func (o *Object) IsAvatar() bool { return o.orNone().traits.Avatar }

// HostDriven reports whether the host moves the object in its owner's place.
func (o *Object) HostDriven() bool { return o.orNone().traits.HostDriven }

// Exists reports whether the object is still in this peer's world.
func (o *Object) Exists() bool { return !o.orNone().gone }

// State is a copy of an object, in a form that needs none of the game's types.
type State struct {
	ID               ObjectID
	Kind, Name, Zone string
	Owner            p2pnet.PeerID
	Avatar           bool
	Pose             geom.Pose         // the latest, not the drawn one
	Vars             map[string][]byte // in CBOR

	Parent ObjectID  // 0 if it is not attached
	Local  geom.Pose // the latest, relative to Parent; zero without one
	Holder p2pnet.PeerID
}

// State returns the object as this peer has it.
func (o *Object) State() State {
	r := o.orNone().record(true)
	r.Pose = poseOf(o.Latest())
	s := r.state()
	s.Holder = o.Holder()
	if s.Parent != 0 {
		s.Local = o.ownSample().Pose
	}
	return s
}

// usable reports why the object cannot be changed, if it cannot.
func (o *Object) usable() error {
	if o.isRoot() {
		return errRoot
	}
	if !o.Exists() || o.id == 0 {
		return errGone(o.ID())
	}
	if o.world.client != nil && o.world.client.stage == merging {
		return fmt.Errorf("%w: %d is from before the session merged, and the host's world has not come yet", ErrGone, o.id)
	}
	return o.world.role.usable()
}

// hostOnly is usable for what only the host may do.
func (o *Object) hostOnly() error {
	if o != nil && o.world.host == nil {
		return p2pnet.ErrNotHost
	}
	return o.usable()
}

// VisibleTo tells the host whether it is sending the object to a peer. The host itself has every object, so for
// its own id the answer is whether a client in its place would have it. A client knows only that it has it.
func (o *Object) VisibleTo(peer p2pnet.PeerID) bool {
	o = o.orNone()
	h, self := o.world.host, o.world.replica.self
	switch {
	case o.gone || h == nil:
		return !o.gone && peer == self
	case peer == self:
		return h.interest.wouldShow(o, peer)
	}
	v := h.interest.viewer(peer)
	return v != nil && v.has(o)
}
