package p2pnet

import "fmt"

// Batcher is [Event.Commit] and [Event.Stage] for a host that has many small changes. It collects those that follow
// one another, so that they can be encoded together. A batch ends before any other reliable message of this peer,
// and leaves when its first committed change would have, so the order and the delay are those of single changes.
type Batcher[T any] struct {
	session *Session
	event   Change // what each of its messages starts as
	encode  func(changes []T, send func(Target, []byte))
	changes []T // the open batch; it belongs to the session's lock
}

// batcher is a Batcher of any type, as the sender sees it.
type batcher interface {
	add(change any)
	flush(send func(*Change))
}

// NewBatcher returns a Batcher whose messages are those of e, which must be reliable and [HostOnly].
//
// The session calls encode with the changes of one batch, in order, on any goroutine and under its own lock. So that
// must do nothing but build payloads and pass them to send, which copies both of its arguments.
func NewBatcher[T any](s *Session, e Event[[]byte], encode func(changes []T, send func(Target, []byte))) (*Batcher[T], error) {
	event, err := s.newChange(&e.spec, ToOthers)
	if err != nil {
		return nil, err
	}
	if event.rules&HostOnly == 0 {
		return nil, fmt.Errorf("%w: event %q is sent in batches, so it needs HostOnly", ErrBadConfig, e.spec.name)
	}
	return &Batcher[T]{session: s, event: *event, encode: encode}, nil
}

// Commit adds a change, which the caller must not modify afterwards.
func (b *Batcher[T]) Commit(change T) error {
	return b.session.try(func(c *core) error {
		err := c.out.checkSender(&b.event.message, b.event.rules)
		if err == nil {
			c.out.commitStaged()
			c.out.openBatch(b)
			b.changes = append(b.changes, change)
		}
		return err
	})
}

// Stage adds a change that a later one may replace. Only a successful Cancel makes it safe to modify.
func (b *Batcher[T]) Stage(change T) (*Change, error) {
	staged := &Change{session: b.session, batcher: b, item: change}
	err := b.session.try(func(c *core) error {
		err := c.out.checkSender(&b.event.message, b.event.rules)
		if err == nil {
			c.out.outbox.stage(staged)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return staged, nil
}

func (b *Batcher[T]) add(change any) {
	v, _ := change.(T)
	b.changes = append(b.changes, v)
}

func (b *Batcher[T]) flush(send func(*Change)) {
	b.encode(b.changes, func(to Target, payload []byte) {
		ch := b.event
		ch.message.To, ch.message.Data = to.target, payload
		ch.message = ch.message.clone()
		ch.message.change = &ch
		send(&ch)
	})
	clear(b.changes)
	b.changes = b.changes[:0]
}
