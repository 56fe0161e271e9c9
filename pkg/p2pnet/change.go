package p2pnet

import (
	"bytes"
	"container/list"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
)

// change is an event that a system, such as the world, has committed or staged. Package system describes both.
type change struct {
	session *Session
	number  uint64 // its place among this peer's changes
	message message
	rules   Rule

	staged  *list.Element // its place in the outbox while it can be cancelled
	encode  addon.Encoder
	waiting bool // it is in the outbox until there is a host to take it

	// A change that a batcher staged has an item in place of a message.
	batcher *batcher
	item    any
}

func (s inside) Commit(e Event[[]byte], to Target, encode addon.Encoder) (addon.Change, error) {
	ch, err := s.newChange(&e.spec, to)
	if err != nil {
		return nil, err
	}
	if err := ch.fill(encode); err != nil {
		return nil, err
	}
	if err := s.try(func(c *core) error { return c.out.commit(ch) }); err != nil {
		return nil, err
	}
	return ch, nil
}

func (s inside) Stage(e Event[[]byte], to Target, encode addon.Encoder) (addon.Change, error) {
	ch, err := s.newChange(&e.spec, to)
	if err != nil {
		return nil, err
	}
	ch.encode = encode
	if err := s.try(func(c *core) error { return c.out.stage(ch) }); err != nil {
		return nil, err
	}
	return ch, nil
}

func (s *Session) newChange(spec *eventSpec, to Target) (*change, error) {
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
	ch := &change{session: s, rules: r.rules, message: spec.message(to, nil, false)}
	ch.message.change = ch
	return ch, nil
}

func (ch *change) fill(encode addon.Encoder) error {
	data, typed, err := encode()
	if err != nil {
		return fmt.Errorf("event %q: %w", ch.message.Name, err)
	}
	ch.message.Data, ch.message.Typed = bytes.Clone(data), typed
	return nil
}

func (ch *change) Cancel() bool {
	return get(ch.session, func(c *core) bool { return c.out.outbox.cancel(ch) })
}

func (ch *change) Resend() {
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

func (s inside) OnClose(f func()) (remove func()) { return s.on.closing.Add(f) }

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
