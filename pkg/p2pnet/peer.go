package p2pnet

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// PeerID names a peer for the life of a session. Ids count from 1 and are never reused.
type PeerID uint32

// Peer is an entry of the roster.
type Peer struct {
	ID        PeerID
	Name      string
	Key       Key
	Away      bool // silent for a while, but not dropped yet
	Dedicated bool // a host that does not play
}

// Via is the kind of path to a peer.
type Via string

// The kinds of path. A transport's addresses choose one by their Network method.
const (
	ViaDirect    Via = "direct"
	ViaRelay     Via = "relay"
	ViaWebSocket Via = "websocket"
	ViaSteam     Via = "steam"
	ViaBluetooth Via = "bluetooth"
)

// peerList is the peers as the game has been told of them, sorted by id.
type peerList []Peer

func (r peerList) find(id PeerID) (int, bool) {
	return slices.BinarySearchFunc(r, id, func(p Peer, id PeerID) int { return cmp.Compare(p.ID, id) })
}

func (r *peerList) put(p Peer) {
	if i, found := r.find(p.ID); found {
		(*r)[i] = p
	} else {
		*r = slices.Insert(*r, i, p)
	}
}

func (r *peerList) remove(id PeerID) {
	if i, found := r.find(id); found {
		*r = slices.Delete(*r, i, i+1)
	}
}

// Peers returns the roster by id: this peer and the host, but no tools. It changes inside Update.
func (s *Session) Peers() []Peer {
	return get(s, func(*core) []Peer { return slices.Clone(s.view.peers) })
}

// Peer looks up one entry of the roster.
func (s *Session) Peer(id PeerID) (p Peer, found bool) {
	s.do(func(*core) {
		if i, ok := s.view.peers.find(id); ok {
			p, found = s.view.peers[i], true
		}
	})
	return p, found
}

// FullView reports, on the host, whether id is a tool that may see hidden state.
func (s *Session) FullView(id PeerID) bool {
	return get(s, func(c *core) bool { return c.roster.fullView(c.roster.get(id)) })
}

// Succession returns who would become host, in order; one who cannot be reached then is passed over.
// Where players are on different networks, it holds only those whom most can reach.
// It is empty unless the host set Migrate.
func (s *Session) Succession() []PeerID {
	return get(s, func(c *core) []PeerID {
		var ids []PeerID
		for _, m := range c.roster.succession() {
			ids = append(ids, m.ID)
		}
		return ids
	})
}

// Kick removes a peer or a tool. It gets what was already sent to it, then the message.
func (s *Session) Kick(id PeerID, message string) error { return s.Expel(id, ReasonKicked, message) }

// Expel is Kick with another reason, for a system that finds a peer breaking its protocol or falling behind.
func (s *Session) Expel(id PeerID, reason Reason, message string) error {
	return s.tryAsHost(func(c *core) error { return c.host.kick(id, DisconnectError{reason, clip(message)}) })
}

// tryAsHost runs a change that only a running host may make, and sends what it has queued.
func (s *Session) tryAsHost(change func(*core) error) error {
	defer s.pump(nil)
	return s.try(func(c *core) error {
		switch {
		case !c.life.running():
			return c.life.why
		case c.host == nil:
			return ErrNotHost
		}
		return change(c)
	})
}

// SetOpen tells the host whether to admit new players. Those who resume, and tools, still get in.
func (s *Session) SetOpen(open bool) {
	s.asHost(func(h *host) { h.guests.setClosed(!open) })
}

// Joinable reports whether a new player would be admitted: the session is open and not full.
func (s *Session) Joinable() bool {
	return get(s, func(c *core) bool {
		return c.life.running() && !c.env.rules.Closed && c.roster.count(takesSlot) < c.env.rules.Players
	})
}

func (s inside) Revision(id PeerID) int {
	return get(s.Session, func(c *core) int {
		var features wire.Features
		switch m := c.roster.get(id); {
		case id == c.roster.self:
		case m != nil && m.link != nil:
			features = m.link.features
		case id == s.view.host:
			features = s.view.hostFeatures
		case m != nil && c.host != nil:
			features = m.features
		}
		if features.Has(wire.Compact) {
			return 2
		}
		return 1
	})
}
