package p2pnet

import "fmt"

// Forward sends an unreliable event from the host to one other peer, as if the peer from had raised it. It is for a host
// that changes a message on its way, or shapes it for each recipient. The event's filter does not apply.
func (e Event[T]) Forward(s *Session, from, to PeerID, v T) error {
	if e.spec.channel != Unreliable {
		return fmt.Errorf("%w: only an unreliable event can be forwarded, and %q is %v", ErrBadConfig, e.spec.name, e.spec.channel)
	}
	data, typed, err := encodePayload(v)
	if err != nil {
		return fmt.Errorf("event %q: %w", e.spec.name, err)
	}
	r, err := s.events.ensure(&e.spec)
	if err != nil {
		return err
	}
	m := e.spec.message(toOne(to), data, typed)
	return s.try(func(c *core) error { return c.forwardAs(from, &m, r.rules) })
}

func (c *core) forwardAs(from PeerID, m *message, rules Rule) error {
	if err := c.out.check(m, rules); err != nil {
		return err
	}
	h := c.hosting()
	if h == nil {
		return fmt.Errorf("%w: forwarding event %q", ErrNotHost, m.Name)
	}
	sender := c.roster.get(from)
	if sender == nil {
		return fmt.Errorf("%w: %d", ErrUnknownPeer, from)
	}
	m.From, m.FromHost, m.FromTool = from, from == c.roster.self, sender.tool
	h.router.forward(m, rules, nil)
	return nil
}
