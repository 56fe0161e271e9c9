package p2pnet

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// hostLink is a client's way to its host. It knows when there is none, and messages must wait.
type hostLink struct {
	env    *env
	roster *roster
	outbox *outbox

	link   *link     // nil before the first welcome, also on a host that has just yielded
	lostAt time.Time // what silence counts from while there is no link
	sync   syncer

	paused      bool               // the host has asked us to hold our messages for its heir
	election    *election.Election // set while this peer looks for a new host
	unannounced int                // new hosts that the game has not heard of yet
	closing     bool               // the game is leaving, so nothing waits for a snapshot any more
}

func (h *hostLink) betweenHosts() bool { return h.paused || h.election != nil || h.unannounced > 0 }

// awaitsHeir is betweenHosts, except after a crash, when nobody knows whether there will be another host.
func (h *hostLink) awaitsHeir() bool {
	return h.paused || h.election != nil && h.election.Named != 0 || h.unannounced > 0
}

func (h *hostLink) silence() time.Duration {
	if h.link == nil {
		return h.env.now.Sub(h.lostAt)
	}
	return h.link.silence()
}

func (h *hostLink) slack() time.Duration {
	if h.link == nil {
		return 0
	}
	return h.link.slack()
}

// attach takes the link on which a host has welcomed us.
func (h *hostLink) attach(l *link, first bool) {
	l.member = h.roster.get(h.roster.hostID())
	l.member.link = l
	h.link, h.paused, h.election = l, false, nil
	h.sync.newConnection()
	if !first {
		h.unannounced++
	}
}

// announced says that the game has heard of a new host, and so may load that host's snapshot.
func (h *hostLink) announced() {
	h.unannounced--
	h.sync.newHost()
	h.tickSync()
}

// leave answers a host that has sent us on to another.
func (h *hostLink) leave() {
	h.link.drain()
	h.paused = false
}

// retire ends the link to a host that another has replaced, and returns why that host went.
func (h *hostLink) retire(by wire.Epoch) DisconnectError {
	if !h.link.open() {
		return DisconnectError{Reason: ReasonLeft}
	}
	h.link.depose(by, h.env.cfg.Timeout)
	return DisconnectError{ReasonTimeout, "the host went silent"}
}

// requestSync asks for the snapshot now, or as soon as there is a host.
func (h *hostLink) requestSync() {
	h.sync.want()
	h.tickSync()
}

func (h *hostLink) tickSync() {
	if !h.link.open() {
		return
	}
	due := h.sync.takeRequest(!h.betweenHosts())
	if due {
		h.link.sendControl(h.sync.request(h.link.features))
	}
}

func (h *hostLink) send(m *message, rules Rule) {
	switch nobody := m.To.Kind == wire.ToMany && len(m.To.Many) == 0; {
	case nobody || h.betweenHosts():
	case m.change != nil && h.sync.state == syncDone && h.link.packs(m):
		h.link.sendPacked(m)
	default:
		h.link.send(m, rules)
	}
}

func (h *hostLink) mustWait(m *message) bool {
	switch self := h.roster.self; {
	case h.betweenHosts() || h.outbox.held:
		return true
	case h.closing || m.lane != 0: // a snapshot holds back only the first lane
		return false
	case m.change != nil:
		// The host can answer a joiner's change only once it has taken that joiner's snapshot.
		// To the winner of a merge, a player of the other side is a joiner too.
		joining := !h.sync.everDone || h.outbox.merged && h.sync.state != syncDone
		return !h.env.cfg.ManualSync && joining && h.env.now.Before(h.outbox.firstChangeAt.Add(snapshotGrace))
	default:
		// This peer would apply the message while its snapshot is on the way, and loading that would undo it here alone.
		return h.sync.state == syncAsked && h.env.hasProviders && !m.To.Single() && m.To.Includes(self, self, h.roster.hostID())
	}
}

func (h *hostLink) fullQueue(lane Lane, limit int) PeerID {
	if h.queued(lane) > limit {
		return h.roster.hostID()
	}
	return 0
}

// queued is what waits on a lane for the host, and so for everyone.
func (h *hostLink) queued(lane Lane) int {
	if !h.link.open() {
		return h.outbox.bytesOn(lane)
	}
	return h.outbox.bytesOn(lane) + h.link.ownQueue(lane)
}
