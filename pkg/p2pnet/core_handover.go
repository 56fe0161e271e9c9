package p2pnet

import (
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
}

type handover struct {
	began  time.Time
	sealed bool // the state is being saved, so a raise would be missing from it
}

var errHandedOver = &DisconnectError{ReasonLeft, "the session has been handed over"}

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
	case c.hosting && c.heir((*member).present) != nil:
		c.change.handover = &handover{began: c.now}
		c.announce([]byte{byte(controlPause)}, nil)
		return true
	case !c.hosting && c.awaitsHeir() && c.now.Sub(c.closeAt) < c.up.patience(linger):
		return true // it may be the heir itself, or hold messages for the heir
	}
	c.leave()
	return false
}

func (c *core) awaitsHeir() bool {
	e := c.change.election
	return c.change.paused || e != nil && e.named != 0 || c.change.untold > 0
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
	if h == nil {
		return false
	}
	c.sendStaged()
	if c.now.Sub(h.began) <= c.cfg.Timeout {
		awaited := func(m *member) bool { return m.gone || m.ID != c.id && m.present() && !m.paused }
		if len(c.local.items) > 0 || slices.ContainsFunc(c.members, awaited) || c.dropStranded() {
			return false
		}
	}
	h.sealed = true
	return true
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

// completeHandover gives the heir the state, and points everyone at it.
func (c *core) completeHandover(state []byte) {
	heir := c.heir(func(m *member) bool { return m.reachable() && m.paused })
	if c.phase != phaseRunning || heir == nil {
		c.leave()
		return
	}
	if len(state) > c.limits.Snapshot {
		c.log(slog.LevelWarn, "the state is too large to hand over; the heir keeps its own view", slog.Int("bytes", len(state)))
	} else {
		c.sendSnapshot(heir, FromHandover, state)
	}
	c.abdicate(c.epoch.next(heir.ID), DisconnectError{Reason: ReasonLeft})
}

// abdicate sends the players who are still here to the new host, and leaves.
func (c *core) abdicate(to epoch, why DisconnectError) {
	for _, m := range slices.Clone(c.members) {
		if m.gone { // the others must not wait for its vote
			c.finishDrop(m, DisconnectError{Reason: ReasonLeft})
		}
	}
	for _, m := range c.members {
		switch {
		case m.link == nil:
		case m.tool:
			c.sayGoodbye(m.link, DisconnectError{ReasonEnded, "the session moved to another host"})
		case m.deposes:
			c.drainLink(m.link)
		default:
			c.release(m)
			c.closeLink(m.link, control(controlMove, hostChange{to}))
		}
	}
	c.end(why)
}

func (c *core) onMove(l *link, to *hostChange) error {
	if !c.rules.Migrate || c.cfg.Tool || to.Epoch <= c.epoch || to.Epoch.host() == 0 {
		return errMalformed
	}
	c.drainLink(l)
	c.change.paused = false
	if heir := c.member(to.Epoch.host()); heir != nil && heir.ID != c.id && len(c.routesToMember(heir)) == 0 {
		c.end(DisconnectError{ReasonEnded, "the session moved to a host that this peer cannot reach"})
	} else {
		c.startElection(to.Epoch)
	}
	return nil
}

// onDeposed counts those who follow a newer host. It takes a majority, so that no single player can unseat us.
func (c *core) onDeposed(l *link, to *hostChange) error {
	if !c.rules.Migrate || l.member.tool || to.Epoch <= c.epoch || to.Epoch.host() == 0 {
		return nil
	}
	l.member.deposes = true
	if 2*c.count(func(m *member) bool { return m.deposes }) > c.count(isInRoster) {
		c.abdicate(to.Epoch, DisconnectError{ReasonReplaced, "the others chose a new host while this one was silent"})
	}
	return nil
}

// mirrorDue returns the heir, if it has acknowledged its last copy and that is older than every.
func (c *core) mirrorDue(every time.Duration) *member {
	heir := c.heir((*member).reachable)
	if heir == nil || c.phase != phaseRunning || !c.hosting {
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
