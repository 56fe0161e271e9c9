package p2pnet

import (
	"cmp"
	"log/slog"
	"slices"
	"time"
)

// hostChangeState is what a session with Migrate keeps for a change of host.
type hostChangeState struct {
	handover *handover // on a host that is leaving
	election *election // on a client that looks for a new host
	paused   bool      // the host has asked us to hold our messages for its heir
	untold   int       // new hosts that the game has not heard of yet

	inherited     *Snapshot
	inheritedFrom Source

	mirroredAt time.Time
	mirrorTo   *link
	mirrorEnd  uint64

	knockUntil, knockedAt time.Time

	rivalry      rivalry
	rivalNamedAt time.Time
	resigned     bool // this host has yielded, and its game has not heard of that yet
}

// longestWait bounds how long a client's Close waits for a handover whose progress it cannot see.
const longestWait = 10 * time.Minute

var (
	errHandedOver      = &DisconnectError{ReasonLeft, "the session has been handed over"}
	errUnreachableHost = DisconnectError{ReasonEnded, "the session moved to a host that this peer cannot reach"}
)

func (c *core) betweenHosts() bool {
	return c.change.paused || c.change.election != nil || c.change.untold > 0
}

// succession lists who would become host. It goes by id alone, since peers may disagree on who is away.
func (c *core) succession() []*member {
	if !c.rules.Migrate {
		return nil
	}
	var line []*member
	for _, m := range c.members {
		if !m.gone && m.ID != c.hostID && m.CanHost {
			line = append(line, m)
		}
	}
	return line
}

// present includes a player that is still on its way from the last host.
func (m *member) present() bool   { return !m.Away && !m.tool }
func (m *member) reachable() bool { return m.link != nil && m.present() }

// heir returns the first in the succession for which ok holds, or nil.
// It prefers one whom the others can dial, and then one whose game is running.
func (c *core) heir(ok func(*member) bool) *member {
	var best *member
	for _, m := range c.succession() {
		if ok(m) && (best == nil || m.fitness() > best.fitness()) {
			best = m
		}
	}
	return best
}

func (m *member) fitness() int {
	switch {
	case len(m.Addrs) == 0:
		return 0
	case !m.synced:
		return 1
	}
	return 2
}

// close leaves the session, or reports that Update must first see a change of host through.
func (c *core) close() (pending bool) {
	c.sendStaged()
	if c.closeAt.IsZero() {
		c.closeAt = c.now
	}
	switch {
	case c.phase != phaseRunning:
	case c.change.handover != nil:
		return true
	case c.hosting && len(c.succession()) > 0:
		c.change.handover = &handover{drainBy: c.now.Add(c.cfg.Timeout), drains: map[*link]*drain{}}
		c.announce([]byte{byte(controlPause)}, nil)
		return true
	case !c.hosting && c.awaitsHeir() && c.heirIsWorthWaitingFor():
		return true
	}
	c.leave()
	return false
}

func (c *core) awaitsHeir() bool {
	e := c.change.election
	return c.change.paused || e != nil && e.named != 0 || c.change.untold > 0
}

// heirIsWorthWaitingFor keeps a closing client a moment, since it may be the heir itself.
// One that holds messages for the heir stays for as long as the handover shows signs of life.
func (c *core) heirIsWorthWaitingFor() bool {
	patience, waited := c.up.patience(linger), c.now.Sub(c.closeAt)
	alive := c.hostSilence() < patience
	if e := c.change.election; e != nil && e.vote != nil {
		alive = alive || c.now.Sub(e.vote.answered()) < patience
	}
	return waited < patience || c.outbox.waiting() > 0 && alive && waited < longestWait
}

func (c *core) onPause(l *link) {
	if !c.change.paused && !c.cfg.Tool && c.rules.Migrate {
		c.change.paused = true
		c.sendControl(l, []byte{byte(controlPaused)})
	}
}

// sealHandover reports whether Update has dispatched the last message of everyone who
// can be waited for, the host included. From then on the host can raise no more.
func (c *core) sealHandover() bool {
	h := c.change.handover
	if h == nil || h.sealed {
		return false
	}
	c.sendStaged()
	recovering := c.recovering(h)
	awaited := false
	for _, m := range c.members {
		waiting := m.ID != c.id && !m.tool && !m.paused && (!m.Away || recovering)
		awaited = awaited || waiting || m.gone
		if waiting && m.link != nil {
			h.noteProgress(c.now, m.link, 2*c.limits.PeerQueue, c.cfg.Timeout)
		}
	}
	if !c.now.After(h.drainBy) && (len(c.local.items) > 0 || awaited || c.dropStranded()) {
		return false
	}
	h.sealed = true
	return true
}

// recovering reports whether all heirs are silent, or were a moment ago, which suggests an outage at
// this end. The players then come back one by one, and the first is not the only one to wait for.
func (c *core) recovering(h *handover) bool {
	heard := func(m *member) bool { return m.link != nil && c.now.Sub(m.link.heard) < c.limits.Away/2 }
	if len(c.succession()) > 0 && c.heir(heard) == nil {
		h.noHeirAt = c.now
	}
	return c.now.Sub(h.noHeirAt) < c.limits.Away
}

// dropStranded removes the players whose transport leads to this host alone, so that the
// game sees them leave before it saves. It reports whether there were any.
func (c *core) dropStranded() (dropped bool) {
	for _, m := range c.members {
		if m.ID != c.id && !m.tool && !m.CanHost {
			c.drop(m, DisconnectError{ReasonEnded, "the session moved to a host that this player's transport cannot reach"})
			dropped = true
		}
	}
	return dropped
}

// completeHandover starts sending the state that Update has saved.
func (c *core) completeHandover(state []byte) {
	if c.change.handover == nil {
		return
	}
	if len(c.succession()) == 0 {
		c.leave()
		return
	}
	if len(state) > c.limits.Snapshot {
		c.log(slog.LevelWarn, "the state is too large to hand over; the heir keeps its own view", slog.Int("bytes", len(state)))
		state = []byte{}
	}
	c.change.handover.state = state
	c.endForGame(DisconnectError{Reason: ReasonLeft})
	c.phase = phaseHandingOver
	c.pollHandover()
}

// pollHandover sends everyone to the heir once that has the state. Until then they stay
// connected here, so that none of them times out, and another heir can be chosen.
func (c *core) pollHandover() {
	h := c.change.handover
	if h == nil || h.state == nil {
		return
	}
	stalled := func(l *link, base time.Duration) bool { return c.now.Sub(l.progressAt) > l.patience(base) }
	for _, m := range c.members {
		if m.Away && m.link != nil { // an outage is no stall
			m.link.progressAt = c.now
		}
	}
	recovering := c.recovering(h)
	if heir := h.heir(); heir == nil || !h.delivered(heir) && !recovering && (heir.member.Away || stalled(heir, linger)) {
		c.tryNextHeir(h)
	}
	heir := h.heir()
	switch {
	case heir == nil:
		if c.heir(func(m *member) bool { return m.link != nil }) == nil { // nobody is even away
			c.end(DisconnectError{Reason: ReasonEnded})
		}
		return
	case h.delivered(heir):
	case stalled(heir, c.cfg.Timeout/2):
		c.log(slog.LevelWarn, "the state does not get through; the heir keeps its own view", peerAttr(heir.member.ID))
	default:
		return
	}
	for _, m := range c.members {
		if m.reachable() && !h.delivered(m.link) && !stalled(m.link, linger) {
			return
		}
	}
	move := control(controlMove, hostChange{c.epoch.next(heir.member.ID)})
	for _, l := range h.heirs {
		if l.state == linkOpen && !h.delivered(l) { // it must not wait behind the rest of the state
			c.cutLink(l, move, abruptLinger)
		}
	}
	c.sendPlayersOn(func(*link) []byte { return move })
	heir.linger = c.cfg.Timeout // the session ends if the heir misses the move
	c.end(DisconnectError{Reason: ReasonLeft})
}

// tryNextHeir sends the state to the best heir that has not had it, if there is one.
func (c *core) tryNextHeir(h *handover) {
	untried := func(m *member) bool { return m.reachable() && !h.tried(m.link) }
	heir := cmp.Or(c.heir(func(m *member) bool { return untried(m) && m.paused }), c.heir(untried))
	if heir == nil {
		return
	}
	if len(h.state) > 0 {
		c.sendSnapshot(heir, FromHandover, h.state)
	}
	h.heirs, h.ends = append(h.heirs, heir.link), map[*link]uint64{}
	for _, l := range c.links {
		h.ends[l] = l.conn.Written()
	}
}

// sendPlayersOn ends each player's link with the message that names the next host.
func (c *core) sendPlayersOn(order func(*link) []byte) {
	for _, m := range slices.Clone(c.members) {
		if m.gone { // the others must not wait for its vote
			c.finishDrop(m, DisconnectError{Reason: ReasonLeft})
		}
	}
	for _, m := range c.members {
		switch {
		case m.link == nil || m.link.state != linkOpen:
		case m.tool:
			c.sayGoodbye(m.link, DisconnectError{ReasonEnded, "the session moved to another host"})
		case m.deposedBy != 0:
			c.drainLink(m.link)
		default:
			c.release(m)
			c.closeLink(m.link, order(m.link))
		}
	}
}

func (c *core) onMove(l *link, to *hostChange) error {
	if !c.rules.Migrate || c.cfg.Tool || to.Epoch <= c.epoch || to.Epoch.host() == 0 {
		return errMalformed
	}
	c.drainLink(l)
	c.change.paused = false
	if heir := c.member(to.Epoch.host()); heir != nil && heir.ID != c.id && len(c.routesToMember(heir)) == 0 {
		c.end(errUnreachableHost)
	} else {
		c.startElection(to.Epoch)
	}
	return nil
}

// onDeposed notes that a player follows a newer host. tickMerge decides what comes of it.
func (c *core) onDeposed(l *link, to *hostChange) error {
	if c.rules.Migrate && !l.member.tool && to.Epoch > c.epoch && to.Epoch.host() != 0 {
		l.member.deposedBy = to.Epoch
	}
	return nil
}

// mirrorDue returns the heir, if it has acknowledged its last copy and that is older than every.
func (c *core) mirrorDue(every time.Duration) *member {
	heir := c.heir((*member).reachable)
	if heir == nil || c.phase != phaseRunning || !c.hosting || c.change.handover != nil {
		return nil
	}
	if heir.link == c.change.mirrorTo && (c.now.Sub(c.change.mirroredAt) < every || heir.link.conn.Acked() < c.change.mirrorEnd) {
		return nil
	}
	return heir
}

func (c *core) mirror(heir *member, state []byte) {
	if heir.link == nil || c.phase != phaseRunning {
		return
	}
	if former := c.change.mirrorTo; former != nil && former != heir.link && former.state == linkOpen {
		c.sendSnapshot(former.member, FromMirror, new(Snapshot).appendSections(nil)) // its copy would only grow older
	}
	if len(state) <= c.limits.Snapshot {
		c.sendSnapshot(heir, FromMirror, state)
	} else {
		c.log(slog.LevelWarn, "the state is too large to mirror", slog.Int("bytes", len(state)))
	}
	c.change.mirroredAt, c.change.mirrorTo, c.change.mirrorEnd = c.now, heir.link, heir.link.conn.Written()
}
