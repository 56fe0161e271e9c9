package p2pnet

import (
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Channel is how a message travels. A Channel is also an [EventOption].
type Channel uint8

// The channels.
const (
	// ReliableOrdered delivers exactly once and in order. It is the default.
	ReliableOrdered Channel = iota
	// Unreliable delivers at most once, in any order.
	Unreliable
	// UnreliableSequenced drops what is older than the latest from the same sender, event and stream.
	UnreliableSequenced
)

// String returns "reliable", "unreliable" or "sequenced".
func (c Channel) String() string {
	switch c {
	case ReliableOrdered:
		return "reliable"
	case Unreliable:
		return "unreliable"
	case UnreliableSequenced:
		return "sequenced"
	}
	return fmt.Sprintf("channel %d", uint8(c))
}

func (c Channel) apply(spec *eventSpec) { spec.channel = c }

// Rule is an [EventOption] that a peer applies once it has handled or raised the event.
type Rule uint8

// The rules.
const (
	// HostOnly lets only the host raise the event. The host and each receiver drop it from anyone else.
	HostOnly Rule = 1 << iota
	// Background runs an unreliable event's handlers on arrival, on one background
	// goroutine, instead of inside Update. They must be quick.
	Background
	// InSnapshot says that a provider's snapshot holds the event's effect, so the
	// host withholds it from a peer until that peer's snapshot has been taken.
	InSnapshot
	// LowPriority makes an unreliable event wait for the others when the link is full, as the world's
	// motion does. It suits a stream that its sender keeps within [Session.SendBudget].
	LowPriority
)

func (r Rule) apply(spec *eventSpec) { spec.rules |= r }

// EventOption is a [Channel] or a [Rule].
type EventOption interface{ apply(*eventSpec) }

// eventSpec is an event without its type.
type eventSpec struct {
	name    string
	id      uint32
	channel Channel
	rules   Rule
	stream  uint16
	lane    Lane
}

// Event is a named message with a payload of type T. It holds no state, so one
// package-level value serves any number of sessions.
//
// A []byte payload travels as it is, and a handler must copy what it keeps.
// Any other type travels as CBOR, so builds tolerate each other's fields.
type Event[T any] struct{ spec eventSpec }

// NewEvent describes an event. Names that start with "p2pnet." belong to the library.
func NewEvent[T any](name string, options ...EventOption) Event[T] {
	spec := eventSpec{name: name, id: wire.Hash(name)}
	for _, option := range options {
		option.apply(&spec)
	}
	return Event[T]{spec}
}

// Stream returns the event on another sequenced stream. Streams never make each other stale.
func (e Event[T]) Stream(n uint16) Event[T] {
	e.spec.stream = n
	return e
}

// On adds a handler. The sender is verified by the host. A payload that does not
// decode is logged and dropped. A nil handler only registers the event's rules.
func (e Event[T]) On(s *Session, handle func(from PeerID, v T)) error {
	dispatch := func(m *message) {
		if v, err := decodePayload[T](m.Data, m.Typed); err != nil {
			s.log.Warn("dropped an event", "name", e.spec.name, "from", m.From, "error", err)
		} else {
			handle(m.From, v)
		}
	}
	if raw, ok := any(handle).(func(PeerID, []byte)); ok { // settled here, and not for each message
		dispatch = func(m *message) { raw(m.From, m.Data) }
	}
	return s.events.edit(&e.spec, func(r *registration) {
		if handle != nil {
			r.handlers = append(slices.Clip(r.handlers), dispatch)
		}
	})
}

// Off removes the event's handlers.
func (e Event[T]) Off(s *Session) {
	// On failed too if this does, so there is nothing to remove.
	_ = s.events.edit(&e.spec, func(r *registration) { r.handlers = nil })
}

// Filter tells the host who may get the event, itself included, whoever raises it. For an
// unreliable event allow runs in the background, so it must be safe from any goroutine.
// For a reliable one it runs in Update and in the host's own Raise, and a copy that
// comes on another channel is dropped.
func (e Event[T]) Filter(s *Session, allow func(from, to PeerID) bool) error {
	return s.events.edit(&e.spec, func(r *registration) {
		r.filter, r.filterNeedsUpdate = allow, allow != nil && e.spec.channel == ReliableOrdered
	})
}

// Raise queues the event for all of the target or, with an error, for none of it.
// If the target includes this peer, its handlers run in Update.
func (e Event[T]) Raise(s *Session, to Target, v T) error {
	data, typed, err := encodePayload(v)
	if err != nil {
		return fmt.Errorf("event %q: %w", e.spec.name, err)
	}
	var m message
	e.spec.fill(&m, &to, data, typed)
	return s.raise(&e.spec, &m)
}

// RaiseToAll raises to everyone, this peer included.
func (e Event[T]) RaiseToAll(s *Session, v T) error { return e.Raise(s, ToAll, v) }

// RaiseToOthers raises to everyone else.
func (e Event[T]) RaiseToOthers(s *Session, v T) error { return e.Raise(s, ToOthers, v) }

// RaiseToHost raises to the host, which may be this peer.
func (e Event[T]) RaiseToHost(s *Session, v T) error { return e.Raise(s, ToHost, v) }

// RaiseToPeer raises to one peer, which may be this one.
func (e Event[T]) RaiseToPeer(s *Session, id PeerID, v T) error {
	return e.Raise(s, toOne(id), v)
}

// Payload is a type for an event or a call that carries raw and typed payloads alike, without decoding them.
type Payload struct {
	Typed bool // Data is CBOR
	Data  []byte
}

// Message is an event or a call as [Session.OnMessage] sees it. Data is valid only during the callback.
type Message struct {
	Name    string
	From    PeerID
	Channel Channel
	Typed   bool // Data is CBOR
	Call    bool
	Data    []byte
	Lane    Lane
}

func encodePayload[T any](v T) (data []byte, typed bool, err error) {
	if p, ok := any(&v).(*Payload); ok {
		return p.Data, p.Typed, nil
	}
	return codec.Encode(v)
}

func decodePayload[T any](data []byte, typed bool) (T, error) {
	var v T
	switch p := any(&v).(type) {
	case *[]byte:
		*p = data
	case *Payload:
		*p = Payload{typed, data}
	default:
		return decodeCBOR[T](data)
	}
	return v, nil
}

func decodeCBOR[T any](data []byte) (T, error) {
	var v T
	err := codec.Unmarshal(data, &v)
	return v, err
}

// raise applies the rules and the filter that this peer has registered for an event, and queues it.
func (s *Session) raise(spec *eventSpec, m *message) error {
	r, err := s.events.ensure(spec)
	if err != nil {
		return err
	}
	if r.filter != nil && s.IsHost() {
		m.From = s.ID()
		m.To = s.filtered(m, r.filter, nil)
	}
	finished := false // this is try, spelled out to save two calls for each message
	s.do(func(c *core) { err, finished = c.out.raise(m, r.rules), true })
	if !finished {
		return s.Err()
	}
	return err
}

// filtered narrows a message's target to those whom the host's filter allows. It reuses buf.
func (s *Session) filtered(m *message, allow func(from, to PeerID) bool, buf []PeerID) recipients {
	ids := buf[:0]
	s.asHost(func(h *host) { ids = h.router.audienceIDs(ids, m) })
	allowed := ids[:0]
	for _, id := range ids {
		if allow(m.From, id) {
			allowed = append(allowed, id)
		}
	}
	return recipients{Kind: wire.ToMany, Many: allowed}
}
