package world

import (
	"cmp"
	"fmt"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Audience says who gets an object's event, of the peers that see the object.
type Audience uint8

const (
	// ToAll includes the sender.
	ToAll Audience = iota
	// ToOthers leaves out the sender.
	ToOthers
	// ToOwner is whoever owns the object when the event reaches the host.
	ToOwner
	// ToHost is the host alone.
	ToHost
)

func (a Audience) includes(peer, sender, owner, host p2pnet.PeerID) bool {
	return a == ToAll || a == ToOthers && peer != sender || a == ToOwner && peer == owner || a == ToHost && peer == host
}

// Sender narrows who may raise an object's event. Without one, anyone who sees the object may.
// With both, either may.
type Sender uint8

const (
	// FromOwner lets the object's owner raise it.
	FromOwner Sender = 1 << iota
	// FromHost lets the host raise it.
	FromHost
)

// Event is a message of type T that is addressed to an object. It is reliable, and goes through the host
// in order with all else that its sender does: after the object's spawn and moves, and before a later despawn.
type Event[T any] struct{ decl *eventDecl }

type eventDecl struct {
	name    string
	senders Sender
	err     error // of the declaration, reported at each raise

	raised, drawn hooks[raisedEvent]
}

type raisedEvent struct {
	object *Object
	from   p2pnet.PeerID
	data   []byte
}

// NewEvent declares an event. A bad or repeated name is reported by each Raise.
func NewEvent[T any](w *World, name string, senders ...Sender) *Event[T] {
	d := &eventDecl{name: name, err: checkName("event", name)}
	for _, s := range senders {
		d.senders |= s
	}
	if w.replica.events[name] != nil {
		d.err = fmt.Errorf("%w: object event %q is declared twice", p2pnet.ErrNameClash, name)
	}
	if d.err == nil {
		w.replica.events[name] = d
	}
	return &Event[T]{d}
}

// On calls f for each event that reaches this peer. The host vouches for from.
func (e *Event[T]) On(f func(o *Object, from p2pnet.PeerID, v T)) (remove func()) {
	return e.decl.raised.add(e.decoding(f))
}

func (e *Event[T]) decoding(f func(*Object, p2pnet.PeerID, T)) func(raisedEvent) {
	return func(r raisedEvent) {
		var v T
		if err := codec.Unmarshal(r.data, &v); err != nil {
			r.object.world.replica.log.Warn("world: skipped an event", "event", e.decl.name, "peer", r.from, "err", err)
			return
		}
		f(r.object, r.from, v)
	}
}

// Raise sends the event. A client that is in its own audience gets it when the host sends it back.
func (e *Event[T]) Raise(o *Object, to Audience, v T) error {
	if err := cmp.Or(e.decl.err, o.raisable()); err != nil {
		return err
	}
	w := o.world
	data, err := codec.Marshal(v)
	switch {
	case err != nil:
		return fmt.Errorf("%w value for %q: %w", ErrInvalid, e.decl.name, err)
	case to > ToHost:
		return fmt.Errorf("%w audience %d", ErrInvalid, to)
	case len(data) > w.replica.objectLimit:
		return fmt.Errorf("%w: an object's event may take %d bytes", p2pnet.ErrTooLarge, w.replica.objectLimit)
	case !w.replica.mayRaise(w.replica.self, o, e.decl.name):
		return fmt.Errorf("%w: this peer may not raise %q on object %d", ErrDenied, e.decl.name, o.id)
	}
	w.sendLastPose(o)
	m := &message{Op: opEvent, ID: o.id, Name: e.decl.name, To: to, Data: data}
	if len(e.decl.drawn.list) > 0 { // the others run the same game, so only then is its time worth the bytes
		m.Pose = &exactPose{Millis: o.sampleTime().Milliseconds()}
	}
	return w.role.raise(o, m)
}

func (r *replica) mayRaise(from p2pnet.PeerID, o *Object, name string) bool {
	d := r.events[name]
	return d == nil || d.senders == 0 ||
		d.senders&FromOwner != 0 && from == o.traits.Owner || d.senders&FromHost != 0 && from == r.session.HostID()
}

// dispatchEvent checks the sender again, for a host that has not declared the event.
func (r *replica) dispatchEvent(from p2pnet.PeerID, o *Object, m *message) {
	if d := r.events[m.Name]; d != nil && !o.withheld && r.mayRaise(from, o, m.Name) {
		d.raised.fire(r.callbacks, raisedEvent{o, from, m.Data})
		if len(d.drawn.list) > 0 {
			r.cues.add(cue{raisedEvent{o, from, m.Data}, d, r.eventMoment(o, m), r.now + maxDrawnWait}, r.now)
		}
	}
}
