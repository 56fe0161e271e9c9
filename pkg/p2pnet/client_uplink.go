package p2pnet

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// uplink is a client's way to its host. It knows when there is none, and messages must wait.
type uplink struct {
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

func (u *uplink) betweenHosts() bool { return u.paused || u.election != nil || u.unannounced > 0 }

// awaitsHeir is betweenHosts, except after a crash, when nobody knows whether there will be another host.
func (u *uplink) awaitsHeir() bool {
	return u.paused || u.election != nil && u.election.Named != 0 || u.unannounced > 0
}

func (u *uplink) silence() time.Duration {
	if u.link == nil {
		return u.env.now.Sub(u.lostAt)
	}
	return u.link.silence()
}

func (u *uplink) slack() time.Duration {
	if u.link == nil {
		return 0
	}
	return u.link.slack()
}

// attach takes the link on which a host has welcomed us.
func (u *uplink) attach(l *link, first bool) {
	l.member = u.roster.get(u.roster.hostID())
	l.member.link = l
	u.link, u.paused, u.election = l, false, nil
	u.sync.newConnection()
	if !first {
		u.unannounced++
	}
}

// announced says that the game has heard of a new host, and so may load that host's snapshot.
func (u *uplink) announced() {
	u.unannounced--
	u.sync.newHost()
	u.tickSync()
}

// leave answers a host that has sent us on to another.
func (u *uplink) leave() {
	u.link.drain()
	u.paused = false
}

// retire ends the link to a host that another has replaced, and returns why that host went.
func (u *uplink) retire(by wire.Epoch) DisconnectError {
	if !u.link.open() {
		return DisconnectError{Reason: ReasonLeft}
	}
	u.link.depose(by, u.env.cfg.Timeout)
	return DisconnectError{ReasonTimeout, "the host went silent"}
}

// requestSync asks for the snapshot now, or as soon as there is a host.
func (u *uplink) requestSync() {
	u.sync.want()
	u.tickSync()
}

func (u *uplink) tickSync() {
	if !u.link.open() {
		return
	}
	due := u.sync.takeRequest(!u.betweenHosts())
	if due {
		u.link.sendControl(u.sync.request(u.link.features))
	}
}

func (u *uplink) send(m *message, rules Rule) {
	switch nobody := m.To.Kind == wire.ToMany && len(m.To.Many) == 0; {
	case nobody || u.betweenHosts():
	case m.change != nil && u.sync.state == syncDone && u.link.packs(m):
		u.link.sendPacked(m)
	default:
		u.link.send(m, rules)
	}
}

func (u *uplink) mustWait(m *message) bool {
	switch self := u.roster.self; {
	case u.betweenHosts() || u.outbox.held:
		return true
	case u.closing || m.lane != 0: // a snapshot holds back only the first lane
		return false
	case m.change != nil:
		// The host can answer a joiner's change only once it has taken that joiner's snapshot.
		// To the winner of a merge, a player of the other side is a joiner too.
		joining := !u.sync.everDone || u.outbox.merged && u.sync.state != syncDone
		return !u.env.cfg.ManualSync && joining && u.env.now.Before(u.outbox.firstChangeAt.Add(snapshotGrace))
	default:
		// This peer would apply the message while its snapshot is on the way, and loading that would undo it here alone.
		return u.sync.state == syncAsked && u.env.hasProviders && !m.To.Single() && m.To.Includes(self, self, u.roster.hostID())
	}
}

func (u *uplink) fullQueue(lane Lane, limit int) PeerID {
	if u.queued(lane) > limit {
		return u.roster.hostID()
	}
	return 0
}

// queued is what waits on a lane for the host, and so for everyone.
func (u *uplink) queued(lane Lane) int {
	if !u.link.open() {
		return u.outbox.bytesOn(lane)
	}
	return u.outbox.bytesOn(lane) + u.link.ownQueue(lane)
}
