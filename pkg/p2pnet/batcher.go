package p2pnet

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
)

// batcher gives the changes of a system.Batcher their place among this peer's messages.
type batcher struct {
	session *Session
	event   change // what each of its messages starts as
	add     func(item any)
	encode  func(send func(Target, []byte))
}

func (s inside) NewBatcher(e Event[[]byte], add func(item any), encode func(send func(Target, []byte))) (addon.Batcher, error) {
	event, err := s.newChange(&e.spec, ToOthers)
	if err != nil {
		return nil, err
	}
	if event.rules&HostOnly == 0 {
		return nil, fmt.Errorf("%w: event %q is sent in batches, so it needs HostOnly", ErrBadConfig, e.spec.name)
	}
	return &batcher{session: s.Session, event: *event, add: add, encode: encode}, nil
}

func (b *batcher) Commit(item any) error {
	return b.session.try(func(c *core) error {
		err := c.out.checkSender(&b.event.message, b.event.rules)
		if err == nil {
			c.out.commitStaged()
			c.out.openBatch(b)
			b.add(item)
		}
		return err
	})
}

func (b *batcher) Stage(item any) (addon.Change, error) {
	staged := &change{session: b.session, batcher: b, item: item}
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

func (b *batcher) flush(send func(*change)) {
	b.encode(func(to Target, payload []byte) {
		ch := b.event
		ch.message.To, ch.message.Data = to.target, payload
		ch.message = ch.message.clone()
		ch.message.change = &ch
		send(&ch)
	})
}
