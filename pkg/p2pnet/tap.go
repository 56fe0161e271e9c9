package p2pnet

import (
	"io"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// This file tells a capture what the session does.

func init() {
	tap.OfSession = func(session io.Closer) tap.Session {
		s, _ := session.(*Session)
		return sessionTap{s}
	}
}

type sessionTap struct{ s *Session }

func (t sessionTap) Observe(o tap.Observer) (stop func(), ok bool) {
	slot := &t.s.core.env.observer
	return func() { slot.CompareAndSwap(&o, nil) }, slot.CompareAndSwap(nil, &o)
}

func (t sessionTap) OnSettled(f func()) (remove func()) { return t.s.on.settled.Add(f) }

// observe reports a message once: this peer's own when it is raised, and another's when it is dispatched or passed on.
func (e *env) observe(m *message, rules Rule, handled bool) {
	o := e.observer.Load()
	if o == nil {
		return
	}
	name := m.displayName(unregistered)
	if !(*o).Wants(name) {
		return
	}
	seen := tap.Message{
		Name: name, From: uint32(m.From), To: tap.Audience(m.To.Kind), Channel: uint8(m.Channel), Lane: uint8(m.lane), Stream: m.Stream,
		Typed: m.Typed, Call: m.Call.IsRequest(), Answer: m.Call.IsAnswer(), HostOnly: rules&HostOnly != 0, Handled: handled, Data: m.Data,
	}
	if m.To.Kind == wire.ToOne {
		seen.Peers = []uint32{uint32(m.To.One)}
	}
	for _, id := range m.To.Many {
		seen.Peers = append(seen.Peers, uint32(id))
	}
	(*o).Message(seen)
}

// observeIncoming is observe for another peer's message, which names no recipients once it has passed the host.
func (e *env) observeIncoming(m *message, r *registration, self PeerID, hosting bool) {
	if e.observer.Load() == nil {
		return
	}
	seen := *m
	seen.Name = m.displayName(r)
	if !hosting {
		seen.To = toOne(self).target
	}
	e.observe(&seen, r.rules, seen.To.Includes(self, m.From, self))
}

func (e *env) observeJoin(p Peer) {
	if o := e.observer.Load(); o != nil {
		(*o).Joined(uint32(p.ID))
	}
}

func (e *env) observeLeave(p Peer, why DisconnectError) {
	if o := e.observer.Load(); o != nil {
		(*o).Left(tap.Peer{ID: uint32(p.ID), Name: p.Name, Key: p.Key, Dedicated: p.Dedicated}, string(why.Reason), why.Message)
	}
}
