package p2pnet

import (
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// slowAfter is how long a recipient may hold someone else up while accepting nothing.
const slowAfter = 2 * time.Second

var (
	errTooFarBehind = DisconnectError{ReasonTooSlow, "too far behind the changes and answers that were sent to it"}
	errMovedOn      = DisconnectError{ReasonEnded, "the session moved to another host"}
	errNoHeir       = DisconnectError{ReasonEnded, "the host left, and no player has a transport on which to take over"}
)

// guestList makes the host's changes to the roster: who is away, and who must go. It tells the members of each.
type guestList struct {
	env    *env
	roster *roster
	mail   *mailbox
	calls  *callTable
	heirs  heirList
}

// audience yields the links of all connected members but one, which may be nil.
func (g *guestList) audience(except *member) iter.Seq[*link] {
	return func(yield func(*link) bool) {
		for _, m := range g.roster.members {
			if m != except && m.link.open() && !yield(m.link) {
				return
			}
		}
	}
}

func (g *guestList) announce(msg []byte, except *member) {
	for l := range g.audience(except) {
		l.sendControl(msg)
	}
}

// announceArrival tells the others that m has joined or restarted.
func (g *guestList) announceArrival(m *member, msg []byte) {
	for l := range g.audience(m) {
		l.sendArrival(m.ID, msg)
	}
}

func (g *guestList) rules() wire.Rules {
	rules := g.env.rules
	rules.LastID = uint32(g.roster.lastID)
	return rules
}

func (g *guestList) setClosed(closed bool) {
	if g.env.rules.Closed != closed {
		g.env.rules.Closed = closed
		g.announce(wire.Control(wire.KindRules, g.rules()), nil)
	}
}

func (g *guestList) setAway(m *member, away bool) {
	g.roster.setAway(m, away)
	if !m.tool {
		g.announce(wire.Control(wire.KindMember, m.entry()), m)
	}
}

func (g *guestList) updateAddrs(m *member) {
	if at := heirPlace(&g.env.rules, m); !at.Equal(m.at) {
		m.at = at
		g.reviewHeirs(m)
	}
}

// dropUnreachable spares a new host the wait for players who have no network in common with it.
// They are remembered like any who timed out, since the old host may be alive and still have them.
func (g *guestList) dropUnreachable(oldHost PeerID) {
	self := g.roster.get(g.roster.self)
	self.setStanding(election.Heir, 0) // a host always counts
	for _, m := range g.roster.members {
		if m != self && !m.gone && !m.canDial(self) {
			m.setStanding(election.Stranded, oldHost)
			g.drop(m, DisconnectError{ReasonTimeout, "it cannot reach the new host"})
		}
	}
}

func (g *guestList) watchSilence() {
	cfg := &g.env.cfg
	for _, m := range g.roster.members {
		switch silence := g.env.now.Sub(m.lastHeard()); {
		case m.gone || m.recorded || m.ID == g.roster.self:
		case silence >= cfg.Timeout:
			g.drop(m, DisconnectError{ReasonTimeout, fmt.Sprintf("silent for %v", cfg.Timeout)})
		case silence >= cfg.Limits.Away && !m.Away:
			g.setAway(m, true)
		}
	}
}

// removeSlow keeps one stalled peer from stalling the others, or from filling the host's memory.
// snapshotsQueue says that a joiner waits for another's snapshot to finish.
func (g *guestList) removeSlow(snapshotsQueue bool) {
	limits := &g.env.cfg.Limits
	total, most := g.mail.inbox.bytes, 0
	var largest *member
	for _, m := range g.roster.members {
		switch l := m.link; {
		case m.gone:
		case l != nil && l.stalled(slowAfter) && (g.holdsOthersUp(l) || snapshotsQueue && m.snapshotLeft() > 0):
			g.drop(m, DisconnectError{ReasonTooSlow, "it accepted nothing while others waited for it"})
		case m.heldBytes > 2*limits.PeerQueue:
			g.drop(m, DisconnectError{ReasonTooSlow, "too much was waiting for it to come back"})
		case m.longestQueue() > g.env.overflowLimit():
			g.drop(m, errTooFarBehind)
		default:
			size := m.heldBytes
			if l != nil {
				size += max(0, l.queued()-m.snapshotLeft()-l.conn.Totals().Shared)
			}
			total += size
			if size > most {
				largest, most = m, size
			}
		}
	}
	if total > limits.SessionQueue && most > limits.SessionQueue/(2*len(g.roster.members)) {
		g.drop(largest, DisconnectError{ReasonTooSlow, fmt.Sprintf("the session had over %d bytes queued, most of them for it", limits.SessionQueue)})
	}
}

// holdsOthersUp reports whether a raise was refused for l's sake, or l owes another player nearly a whole window.
func (g *guestList) holdsOthersUp(l *link) bool {
	limits := &g.env.cfg.Limits
	return l.holdsUp || slices.ContainsFunc(l.table.all, func(sender *link) bool {
		return sender != l && sender.open() && l.mostOwedTo(sender) >= limits.PeerQueue-limits.Message
	})
}

// drop takes a member out of the session. The others hear of it from Update, after its last messages.
func (g *guestList) drop(m *member, why DisconnectError) {
	if m.gone {
		return
	}
	if !m.tool {
		g.roster.former.add(g.roster.whereabouts(m), why.Reason)
	}
	if m.link.open() {
		m.sendHeld()
		m.link.sayGoodbye(why)
	}
	m.gone, m.link, m.held, m.heldBytes = true, nil, nil, 0
	g.mail.notify(&notice{kind: noticeLeave, peer: m.Peer, member: m, why: why})
	g.calls.failTo(m.ID)
	g.env.log(slog.LevelInfo, "a peer left", peerAttr(m.ID), slog.String("reason", string(why.Reason)), slog.String("message", why.Message))
}

// finishDrop is the part of drop that must keep its place among the forwarded messages.
func (g *guestList) finishDrop(gone *member, why DisconnectError) {
	g.roster.remove(gone)
	if gone.tool {
		return
	}
	d := departure{Peer{ID: gone.ID, Name: gone.Name, Key: gone.Key}, why}
	msg := d.message()
	for l := range g.audience(nil) {
		l.member.endComparison()
		l.sendDeparture(gone.ID, msg)
	}
	// A member who is still on its way from the last host must first get the messages that it missed.
	for _, m := range g.roster.members {
		if len(m.missed) < wire.MaxPlayers && slices.ContainsFunc(m.held, func(held message) bool { return held.From == gone.ID }) {
			m.missed = append(m.missed, d)
		}
	}
}

// redirectPlayers ends each player's link with the message that names the next host.
func (g *guestList) redirectPlayers(order func(*link) []byte) {
	for _, m := range slices.Clone(g.roster.members) {
		if m.gone { // the others must not wait for its vote
			g.finishDrop(m, DisconnectError{Reason: ReasonLeft})
		}
	}
	for _, m := range g.roster.members {
		switch {
		case !m.link.open():
		case m.tool:
			m.link.sayGoodbye(errMovedOn)
		case m.deposedBy != 0:
			m.link.drain()
		default:
			m.sendHeld()
			m.link.close(order(m.link))
		}
	}
}
