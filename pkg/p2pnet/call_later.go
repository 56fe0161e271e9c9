package p2pnet

import (
	"errors"
	"fmt"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// HandleLater is Handle for an answer that takes time, such as one from a database or another process.
// The handler runs inside Update, and may keep answer to call it later from any goroutine.
//
// Only the first answer counts, except that one which fails with [ErrQueueFull] may be tried again.
// If the response cannot be sent, as when it is too large, the caller gets that error too.
func (c Call[Req, Resp]) HandleLater(s *Session, handle func(from PeerID, req Req, answer func(Resp, error) error)) error {
	if handle == nil {
		return c.Handle(s, nil)
	}
	return s.events.edit(&c.spec, func(r *registration) {
		r.answer = func(m *message) {
			req, err := decodePayload[Req](m.Data, m.Typed)
			if err != nil {
				s.refuse(m, wire.CallFailed, fmt.Sprint("bad request: ", err))
				return
			}
			open := &openCall[Resp]{session: s, request: *m}
			open.request.Data, open.request.To = nil, recipients{} // both are only borrowed
			handle(m.From, req, open.answer)
		}
	})
}

// An openCall is a call that has reached its handler, and waits for the answer.
type openCall[Resp any] struct {
	session *Session
	request message

	mu       sync.Mutex
	answered bool
}

func (o *openCall[Resp]) answer(resp Resp, refusal error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	s, m := o.session, &o.request
	if o.answered {
		return errors.New("the call has been answered already")
	}
	if refusal != nil {
		o.answered = true
		return s.answer(m, wire.CallFailed, Payload{Data: []byte(clip(refusal.Error()))})
	}
	if err := s.checkRoomToAnswer(m.From, m.lane); err != nil {
		return err
	}
	o.answered = true
	data, typed, err := encodePayload(resp)
	if err == nil {
		err = s.answer(m, wire.CallReply, Payload{typed, data})
	}
	if err != nil {
		_ = s.answer(m, wire.CallFailed, Payload{Data: []byte(clip(err.Error()))}) // the caller may have left
	}
	return err
}
