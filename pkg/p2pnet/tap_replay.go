package p2pnet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// This file lets a host play a capture: it lists recorded peers, and speaks for them.

func (t sessionTap) StandIn(host tap.Peer, lastID uint32, game string) error {
	return t.s.try(func(c *core) error {
		r := &c.roster
		switch {
		case c.hosting() == nil:
			return fmt.Errorf("%w: it plays a capture", ErrNotHost)
		case c.env.rules.Migrate:
			return fmt.Errorf("%w: a session that plays a capture cannot migrate", ErrBadConfig)
		case r.lastID != 1:
			return fmt.Errorf("%w: a capture needs a new session, which nobody has joined", ErrBadConfig)
		}
		self := r.get(r.self)
		self.ID, self.Name, self.Dedicated = PeerID(host.ID), host.Name, host.Dedicated
		r.self, r.lastID, r.epoch = self.ID, PeerID(lastID), wire.Epoch(0).Next(host.ID)
		c.env.rules.Game, c.env.rules.Players = cmp.Or(c.env.rules.Game, game), wire.MaxPlayers
		t.s.resetView()
		return nil
	})
}

func (t sessionTap) HoldClock(at time.Duration) {
	t.s.do(func(c *core) {
		if len(c.links.all) == 0 {
			now := t.s.now()
			c.clock = newSessionClock(now)
			c.clock.set(now, at)
		}
	})
}

func (t sessionTap) Viewers() (count int, behind bool) {
	t.s.asHost(func(h *host) {
		for _, m := range h.roster.members {
			if m.link != nil && m.synced {
				count++
				behind = behind || !m.Away && m.longestQueue() > h.env.cfg.Limits.PeerQueue/4
			}
		}
	})
	return count, behind
}

func (t sessionTap) PutPeer(p tap.Peer) {
	peer := Peer{PeerID(p.ID), p.Name, p.Key, p.Away, p.Dedicated}
	var news *notice
	t.s.asHost(func(h *host) {
		h.out.sendStaged()
		switch m := h.roster.get(peer.ID); {
		case m == nil && len(h.roster.members) < wire.MaxPlayers:
			m = &member{Peer: peer, recorded: true}
			h.roster.add(m)
			h.roster.endComparisons()
			h.guests.announceArrival(m, wire.Control(wire.KindMember, m.entry()))
			news = &notice{kind: noticeJoin, peer: peer}
		case m != nil && m.recorded && m.Away != peer.Away:
			m.Away = peer.Away
			h.guests.announce(wire.Control(wire.KindMember, m.entry()), m)
			news = &notice{kind: noticeAway, peer: m.Peer}
		}
	})
	if news != nil {
		t.s.announce(&item{notice: news})
	}
}

func (t sessionTap) RemovePeer(id uint32, reason, message string) {
	var gone *member
	t.s.asHost(func(h *host) {
		h.out.sendStaged()
		if m := h.roster.get(PeerID(id)); m != nil && m.recorded {
			gone = m
		}
	})
	if gone != nil {
		t.s.announceLeave(gone.Peer, gone, DisconnectError{Reason(clip(reason)), clip(message)})
	}
}

func (t sessionTap) Send(recorded *tap.Message, to uint32) (err error) {
	m := t.message(recorded)
	m.To = ToAll.target
	if to != 0 {
		m.To = toOne(PeerID(to)).target
	}
	t.s.asHost(func(h *host) {
		err = h.env.cfg.Limits.checkSize(m.Channel, len(m.Data))
		if err == nil {
			m.FromTool = h.roster.get(m.From) == nil
			h.out.sendStagedBefore(&m)
			h.router.forward(&m, InSnapshot, nil) // until its snapshot, a viewer has nothing that the event could follow
		}
	})
	return err
}

func (t sessionTap) Dispatch(recorded *tap.Message) {
	m := t.message(recorded)
	if recorded.Call {
		m.Call = wire.CallTag{Kind: wire.CallRequest, Number: 1} // its answer has nowhere to go
	}
	t.s.drainLocal()
	t.s.dispatch(&m, t.s.events.find(m.ID, m.Name))
}

// message makes this host the sender of what only a host may raise, whoever hosted then.
func (t sessionTap) message(r *tap.Message) message {
	spec := eventSpec{id: wire.Hash(r.Name), name: r.Name, channel: Channel(r.Channel), stream: r.Stream, lane: Lane(r.Lane)}
	m := spec.message(ToHost, r.Data, r.Typed)
	m.From = PeerID(r.From)
	if r.HostOnly {
		m.From = t.s.self
	}
	m.FromHost = m.From == t.s.self
	return m
}
