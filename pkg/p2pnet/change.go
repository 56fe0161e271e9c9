package p2pnet

import (
	"bytes"
	"container/list"
	"fmt"
	"slices"
)

// Change is an event that was queued by [Event.Commit] or [Event.Stage]. Those are for systems that keep
// state the same on all peers, as the world does. Such a system has already made the change that it
// reports, so it cannot wait for room, and a queue of its own would let other messages overtake it.
type Change struct {
	session *Session
	number  uint64 // its place among this peer's changes
	message message
	rules   Rule

	staged  *list.Element // its place in the outbox while it can be cancelled
	encode  func() ([]byte, bool, error)
	waiting bool // it is in the outbox until there is a host to take it

	// A change that a Batcher staged has an item in place of a message.
	batcher batcher
	item    any
}

// Commit is Raise for a reliable event that must not be lost to a full queue. It ignores the event's Filter.
//
// A queue takes changes until it holds Limits.Snapshot more than twice Limits.PeerQueue. Beyond that, the
// host removes the recipient as too slow, and a client gets [ErrQueueFull]. A joiner's changes, and all
// that it raises after them, wait up to two seconds for its first snapshot, unless it has Config.ManualSync.
func (e Event[T]) Commit(s *Session, to Target, v T) (*Change, error) {
	data, typed, err := encodePayload(v)
	if err != nil {
		return nil, fmt.Errorf("event %q: %w", e.spec.name, err)
	}
	change, err := s.newChange(&e.spec, to)
	if err != nil {
		return nil, err
	}
	change.message.Data, change.message.Typed = bytes.Clone(data), typed
	if err := s.try(func(c *core) error { return c.out.commit(change) }); err != nil {
		return nil, err
	}
	return change, nil
}

// Stage is Commit for a change that a later one may replace. It keeps its place in the order, but stays
// on this peer until the end of Update, a Flush or the next reliable message that is not staged.
//
// The session calls payload then, on any goroutine and under its own lock, so that must do nothing but
// build the value. A staged change is never refused for lack of room: the caller bounds how much it stages.
func (e Event[T]) Stage(s *Session, to Target, payload func() T) (*Change, error) {
	change, err := s.newChange(&e.spec, to)
	if err != nil {
		return nil, err
	}
	change.encode = func() ([]byte, bool, error) { return encodePayload(payload()) }
	if err := s.try(func(c *core) error { return c.out.stage(change) }); err != nil {
		return nil, err
	}
	return change, nil
}

func (s *Session) newChange(spec *eventSpec, to Target) (*Change, error) {
	if spec.channel != ReliableOrdered {
		return nil, fmt.Errorf("%w: event %q is a change, so it needs the reliable channel", ErrBadConfig, spec.name)
	}
	if spec.lane != 0 {
		return nil, fmt.Errorf("%w: event %q is a change, so it needs lane 0", ErrBadConfig, spec.name)
	}
	r, err := s.events.ensure(spec)
	if err != nil {
		return nil, err
	}
	to.target.Many = slices.Clone(to.target.Many) // the caller may reuse its list of recipients
	change := &Change{session: s, rules: r.rules, message: spec.message(to, nil, false)}
	change.message.change = change
	return change, nil
}

// Cancel takes back a change that is still staged, and reports whether it was.
func (ch *Change) Cancel() bool {
	return get(ch.session, func(c *core) bool { return c.out.outbox.cancel(ch) })
}

// Resend repeats a client's change that its host may have missed. Call it in OnHostChange or a provider's
// Load: the change then goes ahead of all that was raised while there was no host. It does nothing for
// a change that has yet to leave this peer.
func (ch *Change) Resend() {
	s := ch.session
	s.do(func(c *core) {
		if c.life.running() && c.out.outbox.resend(ch) {
			c.out.releaseBacklog()
		}
	})
}

// Later runs f inside Update, in order with the handlers of the events that this peer raises to itself.
func (s *Session) Later(f func()) {
	s.do(func(c *core) {
		c.mail.local.pushCallback(f)
		c.mail.news = true
	})
}

// OnClose adds a callback for the last changes before this peer leaves. Unlike the others, it runs
// in the first call of Close or End, on the caller's goroutine.
func (s *Session) OnClose(f func()) (remove func()) { return s.on.closing.Add(f) }

func (s *Session) announceClose() {
	if s.Err() == nil && !s.closeCalled.Swap(true) {
		for call := range s.on.closing.Each {
			call()
		}
	}
}

// holdBacklog keeps what waited for a host in the outbox while the game hears of a new host or a snapshot,
// so that it can resend older changes first.
func (s *Session) holdBacklog() (release func()) {
	s.do(func(c *core) { c.out.outbox.held = true })
	return func() {
		s.do(func(c *core) {
			c.out.outbox.held = false
			c.out.releaseBacklog()
		})
	}
}

// replayBacklog lets a new host act on what it raised as a client, one message at a time.
// What a handler commits in answer to one message thus reaches the others before the next message does.
func (s *Session) replayBacklog() {
	for range get(s, func(c *core) int { return c.out.outbox.waiting() }) {
		s.do(func(c *core) { c.out.releaseNext() })
		s.drainLocal()
	}
}
