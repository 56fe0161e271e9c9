package p2pnet

import (
	"context"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Call is a named request to one peer, which answers with a Resp or an error.
// It travels reliably, in order with events. Payloads are as for [Event].
type Call[Req, Resp any] struct{ spec eventSpec }

// NewCall describes a call.
func NewCall[Req, Resp any](name string) Call[Req, Resp] {
	return Call[Req, Resp]{eventSpec{name: name, id: wire.Hash(name)}}
}

// Handle sets the function that answers the call, inside Update.
// The caller gets the text of its error as a [RemoteError]. Nil removes the handler.
// An answer is sent even when the queue is full.
func (c Call[Req, Resp]) Handle(s *Session, handle func(from PeerID, req Req) (Resp, error)) error {
	respond := func(m *message) error {
		req, err := decodePayload[Req](m.Data, m.Typed)
		if err != nil {
			return fmt.Errorf("bad request: %w", err)
		}
		if err := s.checkRoomToAnswer(m.From, m.lane); err != nil {
			return err
		}
		resp, err := handle(m.From, req)
		if err != nil {
			return err
		}
		data, typed, err := encodePayload(resp)
		if err != nil {
			return err
		}
		return s.answer(m, wire.CallReply, Payload{typed, data})
	}
	return s.events.edit(&c.spec, func(r *registration) {
		if handle == nil {
			r.answer = nil
			return
		}
		r.answer = func(m *message) {
			if err := respond(m); err != nil {
				s.refuse(m, wire.CallFailed, err.Error())
			}
		}
	})
}

// Do makes the call and waits for the answer. Use Go on the goroutine that calls Update.
// Besides the errors of Raise it returns [ErrNoHandler], a [RemoteError], or the context's error.
func (c Call[Req, Resp]) Do(ctx context.Context, s *Session, to PeerID, req Req) (Resp, error) {
	var zero Resp
	p := &pendingCall{to: to}
	if err := c.start(s, p, req); err != nil {
		return zero, err
	}
	defer s.forgetCall(p)
	s.Flush()
	if err := s.wait(ctx, func(*core) bool { return p.done }); err != nil {
		return zero, err
	}
	return c.result(p)
}

// Go makes the call without waiting. Unless it returns an error, done runs exactly
// once, inside Update; after the time-out its error is [context.DeadlineExceeded].
func (c Call[Req, Resp]) Go(s *Session, to PeerID, req Req, timeout time.Duration, done func(Resp, error)) error {
	p := &pendingCall{to: to, deadline: s.now().Add(timeout)}
	p.callback = func() { done(c.result(p)) }
	return c.start(s, p, req)
}

func (c Call[Req, Resp]) start(s *Session, p *pendingCall, req Req) error {
	data, typed, err := encodePayload(req)
	if err != nil {
		return fmt.Errorf("call %q: %w", c.spec.name, err)
	}
	if _, err := s.events.ensure(&c.spec); err != nil {
		return err
	}
	defer s.pump(nil)
	request := c.spec.message(toOne(p.to), data, typed)
	return s.try(func(c *core) error { return c.out.call(p, &request) })
}

func (c Call[Req, Resp]) result(p *pendingCall) (Resp, error) {
	var resp Resp
	err := p.err
	if err == nil {
		resp, err = decodePayload[Resp](p.reply.Data, p.reply.Typed)
	}
	if err != nil {
		err = fmt.Errorf("call %q: %w", c.spec.name, err)
	}
	return resp, err
}

func (s *Session) forgetCall(p *pendingCall) {
	s.do(func(c *core) { c.calls.forget(p) })
}

func (s *Session) checkRoomToAnswer(caller PeerID, lane Lane) error {
	return s.try(func(c *core) error { return c.out.checkRoomToAnswer(caller, lane) })
}

func (s *Session) answer(request *message, kind wire.CallKind, reply Payload) error {
	return s.try(func(c *core) error { return c.answer(request, kind, reply) })
}

func (s *Session) refuse(request *message, kind wire.CallKind, text string) {
	if err := s.answer(request, kind, Payload{Data: []byte(clip(text))}); err != nil {
		s.log.Warn("could not answer a call", "name", request.Name, "from", request.From, "error", err)
	}
}
