package p2pnet

import (
	"context"
	"fmt"
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// wait blocks until ready, which runs under the lock, is true, or the session or the context has ended.
func (s *Session) wait(ctx context.Context, ready func(*core) bool) error {
	for {
		var changed <-chan struct{}
		err := s.try(func(c *core) error {
			switch {
			case ready(c):
			case c.life.why != nil:
				return c.life.why
			default:
				changed = s.nextChange()
			}
			return nil
		})
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextChange needs the lock. The channel closes within a tick, as long as the session runs.
func (s *Session) nextChange() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// WaitRoom blocks until a reliable payload of the given size fits the queue of each of the target's
// peers, on every lane but [LaneBulk]. Raise can still return [ErrQueueFull] if another goroutine is quicker.
func (s *Session) WaitRoom(ctx context.Context, to Target, bytes int) error {
	if limit := s.Limits().Message; bytes > limit {
		return fmt.Errorf("%w: a payload of %d bytes is over the limit of %d", ErrTooLarge, bytes, limit)
	}
	s.Flush()
	return s.wait(ctx, func(c *core) bool {
		m := message{Event: wire.Event[PeerID]{To: to.target, From: c.roster.self}}
		for m.lane = range LaneBulk {
			if c.out.fullQueue(&m, 0, max(bytes, 0)) != 0 {
				return false
			}
		}
		return c.life.why == nil
	})
}

// WaitAcked blocks until every reliable message raised so far has been acknowledged: by
// the host or, on the host, by each recipient. If one goes first, the error is [ErrNotDelivered].
func (s *Session) WaitAcked(ctx context.Context) error {
	s.Flush()
	marks := map[*link]conn.Offsets{}
	if err := s.wait(ctx, func(c *core) bool { return c.life.why == nil && c.sendMarks(marks) }); err != nil {
		return err
	}
	lost := false
	err := s.wait(ctx, func(*core) bool {
		for l, mark := range marks {
			if acked := l.conn.Delivered(mark); acked || !l.sending() {
				lost = lost || !acked
				delete(marks, l)
			}
		}
		return len(marks) == 0
	})
	if err == nil && lost {
		if err = s.Err(); err != nil {
			return fmt.Errorf("%w: %w", ErrNotDelivered, err)
		}
		return fmt.Errorf("%w: a peer left first", ErrNotDelivered)
	}
	return err
}

// SendBudget returns how many bytes a second the link to a peer can take now, as congestion control reckons it,
// within that peer's share of this one's uplink. A client has one link for all peers. It is 0 for a peer that is away or gone.
func (s *Session) SendBudget(id PeerID) int {
	return get(s, func(c *core) int {
		m := c.roster.get(id)
		if m != nil && id == c.roster.self {
			return math.MaxInt32
		}
		if m != nil && c.client != nil {
			m = c.roster.get(c.roster.hostID())
		}
		if m == nil || m.Away || !m.link.open() {
			return 0
		}
		return m.link.conn.Rate()
	})
}
