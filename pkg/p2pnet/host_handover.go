package p2pnet

import (
	"cmp"
	"log/slog"
	"math/bits"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// minDrainRate is the slowest that players may deliver their last messages, in bytes a second,
// and still count as making progress. Without it one byte now and then would hold a handover up for ever.
const minDrainRate = 1 << 10

// handover passes the session from a host that is leaving to an heir, in two stages. First the players
// deliver their last messages. Then the saved state travels to the heir. The players stay connected
// here until it has arrived, so that none of them times out, and another heir can be chosen.
type handover struct {
	env    *env
	roster *roster
	guests *guestList

	line        []*member // the succession when it began
	drainBy     time.Time
	drains      map[*link]*pauseProgress
	allSilentAt time.Time // when all heirs were last silent

	state     savedState // empty if it is too large to send
	parcels   map[*link]*parcel
	tried     []*link                // those that the state was sent on
	stateLost bool                   // the players were sent on without it
	ends      map[*link]conn.Offsets // how far each link must be acknowledged before the players are sent on
}

// pauseProgress counts how far one player has got with the messages that must pass before its "paused".
type pauseProgress struct {
	ackEnd, receiveEnd uint64 // bytes beyond these cannot have been queued when the pause began
	moved              uint64
}

func startHandover(e *env, r *roster, guests *guestList) *handover {
	guests.announce(wire.KindPause.With(), nil)
	return &handover{env: e, roster: r, guests: guests, line: r.succession(), drainBy: e.now.Add(e.cfg.Timeout), drains: map[*link]*pauseProgress{}}
}

// pollDrain moves the first stage on, and reports whether it is over: Update has dispatched the last message of everyone
// who can be waited for. ownPending says that some of the host's own have yet to be dispatched.
func (h *handover) pollDrain(ownPending bool) bool {
	recovering, awaited := h.checkOwnOutage(), ownPending
	for _, m := range h.roster.members {
		waiting := m.ID != h.roster.self && !m.tool && !m.paused && (!m.Away || recovering)
		awaited = awaited || waiting || m.gone
		if waiting && m.link != nil {
			h.noteProgress(m.link)
		}
	}
	switch {
	case h.env.now.After(h.drainBy):
		return true
	case awaited:
		return false
	}
	dropped := h.dropStranded()
	return !dropped
}

// noteProgress gives the players more time for each byte that has moved on l, but never more than the time-out ahead.
func (h *handover) noteProgress(l *link) {
	d, known := h.drains[l]
	totals := l.conn.Totals()
	inUse := uint64(bits.OnesCount8(l.conn.LanesInUse()))
	if !known {
		d = &pauseProgress{ackEnd: totals.Written, receiveEnd: totals.Received + 2*inUse*uint64(h.env.cfg.Limits.PeerQueue)}
		h.drains[l] = d
	}
	moved := min(totals.Acked, d.ackEnd) + min(totals.Received, d.receiveEnd)
	if known {
		earned := time.Duration(moved-d.moved) * (time.Second / minDrainRate)
		h.drainBy = earlier(h.drainBy.Add(earned), h.env.now.Add(h.env.cfg.Timeout))
	}
	d.moved = moved
}

// checkOwnOutage reports whether all heirs are silent, or were a moment ago, which suggests an outage at
// this end. The players then come back one by one, and the first is not the only one to wait for.
func (h *handover) checkOwnOutage() bool {
	away := h.env.cfg.Limits.Away
	heard := func(m *member) bool { return m.link != nil && m.link.silence() < away/2 }
	if len(h.roster.succession()) > 0 && h.roster.heir(heard) == nil {
		h.allSilentAt = h.env.now
	}
	return h.env.now.Sub(h.allSilentAt) < away
}

// dropStranded removes the players who can reach no heir, so that the
// game sees them leave before it saves. It reports whether there were any.
func (h *handover) dropStranded() (dropped bool) {
	for _, m := range h.roster.members {
		if m.ID != h.roster.self && !m.tool && (!m.canHost() || !hasVote(m)) {
			h.guests.drop(m, DisconnectError{ReasonEnded, "the session moved to a host that this player's transport cannot reach"})
			dropped = true
		}
	}
	return dropped
}

// setState begins the second stage.
func (h *handover) setState(state savedState) {
	if len(state.data) > h.env.cfg.Limits.Snapshot {
		h.env.log(slog.LevelWarn, "the state is too large to hand over; the heir keeps its own view", slog.Int("bytes", len(state.data)))
		return
	}
	h.state, h.parcels = state, map[*link]*parcel{}
}

// poll moves the second stage on. Once that is over it returns the reason with which the session ends here.
func (h *handover) poll() *DisconnectError {
	for _, m := range h.roster.members {
		if m.Away && m.link != nil { // an outage is no stall
			m.link.progressAt = h.env.now
		}
	}
	recovering := h.checkOwnOutage()
	heir := h.current()
	if heir == nil || !h.delivered(heir) && !recovering && (heir.member.Away || heir.stalled(linger)) {
		h.tryNextHeir()
		heir = h.current()
	}
	if heir == nil && h.roster.heir(func(m *member) bool { return m.link != nil }) == nil {
		return &DisconnectError{Reason: ReasonEnded}
	}
	if heir == nil || !h.delivered(heir) && !heir.stalled(h.env.cfg.Timeout/2) {
		return nil
	}
	behind := func(m *member) bool { return isReachable(m) && !h.delivered(m.link) && !m.link.stalled(linger) }
	if h.roster.find(behind) != nil {
		return nil
	}
	h.sendPlayersTo(heir)
	return &DisconnectError{Reason: ReasonLeft}
}

// current returns the heir: the last link that the state was sent on and that is still open, or nil.
func (h *handover) current() *link {
	for _, l := range slices.Backward(h.tried) {
		if l.open() {
			return l
		}
	}
	return nil
}

// delivered reports whether l has all that was queued for it when the state left, and the state if that is for l.
func (h *handover) delivered(l *link) bool {
	p := h.parcels[l]
	return l.conn.Delivered(h.ends[l]) && (p == nil || p.delivered())
}

// tryNextHeir sends the state to the best heir that has not had it, if there is one.
func (h *handover) tryNextHeir() {
	untried := func(m *member) bool { return isReachable(m) && !slices.Contains(h.tried, m.link) }
	heir := cmp.Or(h.roster.heir(func(m *member) bool { return untried(m) && m.paused }), h.roster.heir(untried))
	if heir == nil {
		return
	}
	h.roster.endComparisons()
	if len(h.state.data) > 0 {
		heir.link.comparing[FromMirror] = nil // it would only compete with the newer state
		p := newParcel(heir.link, FromHandover, true)
		p.prepare(h.state)
		p.send()
		h.parcels[heir.link] = p
	}
	h.tried, h.ends = append(h.tried, heir.link), map[*link]conn.Offsets{}
	for _, m := range h.roster.members {
		if m.link != nil {
			h.ends[m.link] = m.link.conn.Ends()
		}
	}
}

func (h *handover) sendPlayersTo(heir *link) {
	h.stateLost = !h.delivered(heir)
	if h.stateLost {
		h.env.log(slog.LevelWarn, "the state does not get through; the heir keeps its own view", peerAttr(heir.member.ID))
	}
	move := wire.Control(wire.KindMove, wire.HostChange{Epoch: h.roster.epoch.Next(uint32(heir.member.ID))})
	for _, l := range h.tried {
		if l.open() && !h.delivered(l) { // it must not wait behind the rest of the state
			l.cut(move, linger)
			l.goodbye.essential = true
		}
	}
	h.guests.redirectPlayers(func(*link) []byte { return move })
	heir.goodbye.linger = h.env.cfg.Timeout // the others would wait in vain for an heir that missed the move
}

// lostData reports, of a handover that found no heir, whether one timed out or went without the whole state.
func (h *handover) lostData() bool {
	timedOut := func(m *member) bool {
		former := h.roster.former.withKey(m.Key)
		return former != nil && !former.kicked
	}
	return slices.ContainsFunc(h.line, timedOut) || slices.ContainsFunc(h.tried, func(l *link) bool { return !h.delivered(l) })
}
