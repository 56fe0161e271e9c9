package world

import (
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// The root is kept outside the store, under an id that no other object has. So nothing that
// goes through the objects meets it, and a peer of the first release skips what is said about it.
const (
	rootID   ObjectID = 0
	rootKind          = "world"
)

var (
	errRoot         = fmt.Errorf("%w: the world's root only holds variables and events", ErrInvalid)
	errReleasedRoot = fmt.Errorf("%w: the host is of a release whose world has no root", errors.ErrUnsupported)
)

// Root returns the object that holds the world's own variables, lists, maps and events, such as the score. It is never nil.
// The host owns and writes it, and every peer sees it, except those of the first release.
//
// Its ID is 0. It is not among the Objects, cannot be moved, given or despawned, and has no OnSpawn: a joiner gets
// an OnChange for each value that it holds.
func (w *World) Root() *Object { return w.replica.root }

// DecodeRoot is Decode for the world's Root.
func DecodeRoot(data []byte) (State, error) {
	var s struct {
		Root record `cbor:"root"`
	}
	if err := codec.Unmarshal(data, &s); err != nil {
		return State{}, fmt.Errorf("%w world: %w", ErrInvalid, err)
	}
	return (&record{traits: traits{Kind: rootKind, Owner: s.Root.Owner}, Vars: s.Root.Vars}).state(), nil
}

func (r *replica) newRoot() *Object {
	root := r.blank
	root.traits = traits{Kind: rootKind, Owner: r.session.HostID(), Global: true}
	root.latest, root.settled = none.latest, true
	return &root
}

func (o *Object) isRoot() bool { return o != nil && o == o.world.replica.root }

// subject returns the object that a write or an event is about, or nil.
func (s *store) subject(m *message) *Object {
	if m.ID == rootID && (m.Op == opWrite || m.Op == opEvent) {
		return s.root
	}
	return s.objects[m.ID]
}

// writable is usable for a write, which the root takes too.
func (o *Object) writable() error {
	if !o.isRoot() {
		return o.usable()
	}
	if o.world.host == nil {
		return fmt.Errorf("%w: it writes the world's own variables", p2pnet.ErrNotHost)
	}
	o.world.replica.needCurrentHeir()
	return o.world.host.usable()
}

// raisable is usable for an event, which the root takes too.
func (o *Object) raisable() error {
	switch c := o.orNone().world.client; {
	case !o.isRoot():
		return o.usable()
	case c != nil && c.releasedHost:
		return errReleasedRoot
	case c != nil && c.stage < catchingUp:
		return fmt.Errorf("%w: the host's world has not come yet", p2pnet.ErrNotReady)
	}
	return o.world.role.usable()
}

// rootRecord describes the root for a section. It is nil if the reader would find nothing in it.
func (r *replica) rootRecord(reader *viewer) *record {
	if reader.addressee != nil && !reader.addressee.compact {
		return nil
	}
	if rec := r.root.record(reader.readsPrivate(r.root)); len(rec.Vars) > 0 {
		return &rec
	}
	return nil
}

// adoptRoot gives the root the variables of a section's record, which may be nil.
func (r *replica) adoptRoot(rec *record) {
	if rec == nil {
		rec = new(record)
	}
	r.adoptVars(r.root, rec)
}
