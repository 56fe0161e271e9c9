package p2pnet

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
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

// callTable matches answers to this peer's calls, and sees that each call ends exactly once.
type callTable struct {
	mail    *mailbox
	pending map[uint64]*pendingCall
	last    uint64
}

func (t *callTable) add(p *pendingCall) {
	t.last++
	p.number = t.last
	t.pending[p.number] = p
}

func (t *callTable) forget(p *pendingCall) { delete(t.pending, p.number) }

// resolve takes an answer, from the peer that was asked and no other.
func (t *callTable) resolve(m *message) {
	p := t.pending[m.Call.Number]
	if p == nil || p.to != m.From {
		return
	}
	switch m.Call.Kind {
	case wire.CallReply:
		p.reply = Payload{m.Typed, bytes.Clone(m.Data)}
		t.finish(p, nil)
	case wire.CallUnhandled:
		t.finish(p, ErrNoHandler)
	default:
		t.finish(p, &RemoteError{clip(string(m.Data))})
	}
}

func (t *callTable) finish(p *pendingCall, err error) {
	t.forget(p)
	p.done, p.err, t.mail.news = true, err, true
	if p.callback != nil {
		t.mail.notify(&notice{kind: noticeCall, call: p})
	}
}

// fail ends the calls that match, oldest first.
func (t *callTable) fail(err error, match func(*pendingCall) bool) {
	if len(t.pending) == 0 {
		return
	}
	for _, number := range slices.Sorted(maps.Keys(t.pending)) {
		if p := t.pending[number]; match(p) {
			t.finish(p, err)
		}
	}
}

func (t *callTable) failAll(err error) { t.fail(err, func(*pendingCall) bool { return true }) }

func (t *callTable) failTo(id PeerID) {
	t.fail(fmt.Errorf("%w: peer %d left before it answered", ErrUnknownPeer, id), func(p *pendingCall) bool { return p.to == id })
}

func (t *callTable) expire(now time.Time) {
	t.fail(context.DeadlineExceeded, func(p *pendingCall) bool { return !p.deadline.IsZero() && !now.Before(p.deadline) })
}
