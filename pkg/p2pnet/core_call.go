package p2pnet

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// pendingCall is a call that this peer made and that has no result yet.
type pendingCall struct {
	number   uint64
	to       PeerID
	deadline time.Time // zero if the caller keeps the time
	callback func()    // nil if the caller waits
	done     bool
	reply    Payload
	err      error
}

func (c *core) call(p *pendingCall, m *message) error {
	c.lastCall++
	p.number = c.lastCall
	m.to, m.call = Target{kind: targetOne, one: p.to}, callTag{callRequest, p.number}
	err := c.raise(m, 0)
	if err == nil {
		c.calls[p.number] = p
	}
	return err
}

// queuedFor returns how much of this peer's own messages waits on the way to another.
func (c *core) queuedFor(id PeerID) int {
	switch m := c.member(id); {
	case id == c.id:
		return 0
	case !c.hosting:
		return c.queuedForHost()
	case m != nil:
		return m.ownQueue()
	}
	return 0
}

// checkRoomToAnswer is asked before a call's handler runs. Once that has run, its answer must get through.
func (c *core) checkRoomToAnswer(caller PeerID) error {
	if limit := c.overflowLimit() - c.limits.PeerQueue; c.queuedFor(caller) > limit {
		return &queueFullError{caller, limit}
	}
	return nil
}

// answer queues an answer even if the queue is full. Only the refusals of a caller that goes on
// calling and takes nothing can reach the limit, and then the link is given up.
func (c *core) answer(request *message, kind callKind, reply Payload) error {
	m := &message{
		id: request.id, name: request.name, to: Target{kind: targetOne, one: request.from},
		call: callTag{kind, request.call.number}, typed: reply.Typed, data: reply.Data,
	}
	if err := c.checkSender(m, 0); err != nil {
		return err
	}
	if err := c.checkOutgoing(m); err != nil {
		return err
	}
	c.sendStaged()
	c.enqueue(m, 0)
	switch {
	case c.queuedFor(request.from) <= c.overflowLimit():
	case c.hosting:
		c.drop(c.member(request.from), errTooFarBehind)
	default:
		c.end(DisconnectError{ReasonTooSlow, "the host is not taking this peer's answers"})
	}
	return nil
}

// resolve takes an answer, from the peer that was asked and no other.
func (c *core) resolve(m *message) {
	p := c.calls[m.call.number]
	if p == nil || p.to != m.from {
		return
	}
	switch m.call.kind {
	case callReply:
		p.reply = Payload{m.typed, bytes.Clone(m.data)}
		c.finishCall(p, nil)
	case callUnhandled:
		c.finishCall(p, ErrNoHandler)
	default:
		c.finishCall(p, &RemoteError{clip(string(m.data))})
	}
}

func (c *core) finishCall(p *pendingCall, err error) {
	delete(c.calls, p.number)
	p.done, p.err, c.news = true, err, true
	if p.callback != nil {
		c.notify(&notice{kind: noticeCall, call: p})
	}
}

// failCalls ends, oldest first, the calls for which fail returns an error.
func (c *core) failCalls(fail func(*pendingCall) error) {
	if len(c.calls) == 0 {
		return
	}
	for _, number := range slices.Sorted(maps.Keys(c.calls)) {
		if err := fail(c.calls[number]); err != nil {
			c.finishCall(c.calls[number], err)
		}
	}
}

func (c *core) failCallsTo(id PeerID) {
	c.failCalls(func(p *pendingCall) error {
		if p.to != id {
			return nil
		}
		return fmt.Errorf("%w: peer %d left before it answered", ErrUnknownPeer, id)
	})
}

func (c *core) expireCalls() {
	c.failCalls(func(p *pendingCall) error {
		if p.deadline.IsZero() || c.now.Before(p.deadline) {
			return nil
		}
		return context.DeadlineExceeded
	})
}
