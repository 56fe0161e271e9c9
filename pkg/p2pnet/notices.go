package p2pnet

import (
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

type noticeKind uint8

const (
	noticeJoin noticeKind = iota
	noticeLeave
	noticeAway
	noticeRestart
	noticePath
	noticeSyncWanted
	noticeCompare
	noticeSynced
	noticeCall
	noticePaused
	noticeTakeOver
	noticeHostChange
	noticeDisconnect
	noticeLater
)

// notice is a change in the session. It waits in line with the messages, so that the game sees both in order.
type notice struct {
	kind     noticeKind
	peer     Peer
	member   *member
	why      DisconnectError
	via      Via
	snapshot *Snapshot
	base     *comparedBase
	err      error
	call     *pendingCall
	election *election.Election
	features wire.Features
	merged   bool
	later    []func()
}

// announce brings the game's view up to a notice, and then tells the game.
func (s *Session) announce(it *item) {
	n := it.notice
	switch n.kind {
	case noticeJoin:
		s.do(func(*core) { s.view.peers.put(n.peer) })
		s.core.env.observeJoin(n.peer)
		fire(&s.on.join, n.peer)
	case noticeAway:
		if _, listed := s.Peer(n.peer.ID); !listed { // the host that this peer has since replaced
			return
		}
		s.do(func(*core) { s.view.peers.put(n.peer) })
		if n.peer.Away {
			fire(&s.on.away, n.peer)
		} else {
			fire(&s.on.back, n.peer)
		}
	case noticeRestart:
		if n.member != nil { // the others hear of it behind the old process's last messages
			s.asHost(func(h *host) {
				h.roster.endComparisons()
				h.guests.announceArrival(n.member, wire.Control(wire.KindRestart, wire.Restarted{Peer: uint32(n.peer.ID)}))
			})
		}
		fire(&s.on.restart, n.peer)
	case noticeLeave:
		s.announceLeave(n.peer, n.member, n.why)
	case noticePath:
		for call := range s.on.path.Each {
			call(n.peer.ID, n.via)
		}
	case noticeSyncWanted:
		s.asHost(func(h *host) { h.snapshots.want(n.member, it.origin) })
	case noticeCompare:
		s.describeHoldings(n.base)
	case noticeSynced:
		s.loadFromHost(n.snapshot, n.err)
	case noticeCall:
		n.call.callback()
	case noticeLater:
		for _, call := range n.later {
			call()
		}
	case noticePaused:
		s.do(func(*core) { n.member.paused = true })
	case noticeTakeOver:
		s.takeOver(n.election)
	case noticeHostChange:
		s.follow(n.peer.ID, n.features, n.merged)
	case noticeDisconnect:
		s.over.Store(true)
		fire(&s.on.disconnect, n.why)
	}
}

func (s *Session) announceLeave(p Peer, m *member, why DisconnectError) {
	s.do(func(c *core) {
		s.view.peers.remove(p.ID)
		switch {
		case m == nil:
		case c.host != nil:
			c.out.sendBatch()
			c.host.guests.finishDrop(m, why)
		default: // this peer dropped it, and has since yielded
			c.roster.remove(m)
		}
	})
	if m != nil && m.tool {
		fire(&s.on.toolLeave, p.ID)
		return
	}
	s.core.env.observeLeave(p, why)
	for call := range s.on.leave.Each {
		call(p, why)
	}
}

// follow tells the game of a new host other than this peer.
func (s *Session) follow(host PeerID, features wire.Features, merged bool) {
	release := s.holdBacklog()
	defer release()
	s.do(func(*core) { s.hosting, s.view.host, s.view.hostFeatures, s.view.synced = false, host, features, false })
	s.asClient(func(k *client) { k.finishFollow(merged) })
	if merged {
		for call := range s.on.merge.Each {
			call()
		}
	}
	fire(&s.on.hostChange, host)
}

func (s *Session) takeOver(won *election.Election) {
	release := s.holdBacklog()
	defer release() // also if a callback panics
	var took *inheritance
	local := localAddrs(s.core.env.own.Bound, s.log)
	s.do(func(c *core) {
		took = c.takeOver(won, local)
		if took != nil {
			s.hosting, s.view.host, s.view.synced = true, c.roster.self, true
		}
	})
	if took == nil {
		return
	}
	if took.state != nil {
		if err := s.providers.load(took.state, took.from); err != nil {
			s.log.Error("some state was lost in the change of host", "error", err)
		}
	}
	fire(&s.on.hostChange, s.self)
	s.replayBacklog()
	release()
	s.announceLeave(took.old.Peer, nil, took.old.why)
}
