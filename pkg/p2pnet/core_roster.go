package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// member is a peer as the core knows it, which may be ahead of what the game has been told.
type member struct {
	entry
	tool bool
	gone bool // its departure waits behind its messages
	link *link

	hostSide
}

// hostSide is what only the host keeps for a member.
type hostSide struct {
	since       time.Time // when it was last known to be there, if it has no link
	private     bool
	reported    addrList
	holding     bool // reliable messages go to held
	held        heldMessages
	missed      []departure
	wantsSync   bool
	synced      bool
	snapshotEnd uint64 // where a large snapshot ends in its link's stream
	paused      bool
	deposedBy   epoch
	mark        uint64
}

func isPlayer(m *member) bool   { return !m.tool && !m.Dedicated }
func isTool(m *member) bool     { return m.tool }
func isInRoster(m *member) bool { return !m.tool }

func (c *core) count(match func(*member) bool) int {
	n := 0
	for _, m := range c.members {
		if !m.gone && match(m) {
			n++
		}
	}
	return n
}

func (c *core) addMember(m *member) {
	i, _ := c.findMember(m.ID)
	c.members = slices.Insert(c.members, i, m)
	c.rules.LastID = max(c.rules.LastID, m.ID)
	c.skippedIDs = slices.DeleteFunc(c.skippedIDs, func(id PeerID) bool { return id == m.ID })
	if !m.tool {
		c.former.remove(m.Key)
	}
}

func (c *core) removeMember(m *member) {
	m.gone = true
	c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == m })
}

func (c *core) fullView(m *member) bool { return m != nil && m.tool && c.rules.Tools == ToolsFull }

// announce sends a control message to every connected member but one.
func (c *core) announce(msg []byte, except *member) {
	for _, m := range c.members {
		if c.hosting && m != except && m.link != nil && m.link.state == linkOpen {
			c.sendControl(m.link, msg)
		}
	}
}

func (c *core) setClosed(closed bool) {
	if c.hosting && c.rules.Closed != closed {
		c.rules.Closed = closed
		c.announce(control(controlRules, c.rules), nil)
	}
}

func (c *core) setAway(m *member, away bool) {
	if m.Away = away; m.tool {
		return
	}
	c.notify(&notice{kind: noticeAway, peer: m.peer()})
	c.log(slog.LevelInfo, "presence changed", peerAttr(m.ID), slog.Bool("away", away))
	if c.hosting {
		c.announce(control(controlMember, m.entry), m)
	}
}

func (c *core) watchMembers() {
	for _, m := range c.members {
		if m.gone || m.ID == c.id {
			continue
		}
		heard := m.since
		if m.link != nil {
			heard = m.link.heard
		}
		switch silence := c.now.Sub(heard); {
		case silence >= c.cfg.Timeout:
			c.drop(m, DisconnectError{ReasonTimeout, fmt.Sprintf("silent for %v", c.cfg.Timeout)})
		case silence >= c.limits.Away && !m.Away:
			c.setAway(m, true)
		}
	}
}

func (c *core) hostTimeout() time.Duration {
	if c.mayElect() {
		return max(c.cfg.Timeout, leastMigrationTime)
	}
	return c.cfg.Timeout
}

func (c *core) watchHost() {
	timeout := c.hostTimeout()
	switch silence, host := c.hostSilence(), c.up.member; {
	case silence >= timeout && c.isLastResort():
		c.takeOverAlone()
	case silence >= timeout && c.change.resigned:
		c.end(errReplaced)
	case silence >= timeout:
		c.end(DisconnectError{ReasonTimeout, fmt.Sprintf("the host was silent for %v", timeout)})
	case silence >= c.limits.Away && !host.Away && c.up.state == linkOpen:
		c.setAway(host, true)
	}
}

func (c *core) kick(id PeerID, why DisconnectError) error {
	m := c.member(id)
	switch {
	case c.phase != phaseRunning:
		return c.why
	case !c.hosting:
		return ErrNotHost
	case id == c.id:
		return errors.New("the host cannot remove itself")
	case m == nil:
		return fmt.Errorf("%w: %d", ErrUnknownPeer, id)
	}
	c.sendStaged()
	if m.link != nil {
		m.link.muted.Store(true)
	}
	c.drop(m, why)
	return nil
}

// drop takes a member out of the session. The others hear of it from Update, after its last messages.
func (c *core) drop(m *member, why DisconnectError) {
	if m.gone {
		return
	}
	if !m.tool {
		c.former.add(c.asFormer(m), why.Reason)
	}
	if l := m.link; l != nil && l.state == linkOpen {
		c.release(m)
		c.sayGoodbye(l, why)
	}
	m.gone, m.link, m.held = true, nil, heldMessages{}
	c.notify(&notice{kind: noticeLeave, peer: m.peer(), member: m, why: why})
	c.failCallsTo(m.ID)
	c.log(slog.LevelInfo, "a peer left", peerAttr(m.ID), slog.String("reason", string(why.Reason)), slog.String("message", why.Message))
}

// finishDrop is the part of drop that must keep its place among the forwarded messages.
func (c *core) finishDrop(m *member, why DisconnectError) {
	if c.removeMember(m); !m.tool && c.phase < phaseClosing {
		c.announce(control(controlLeft, farewell{why.Reason, why.Message, m.ID}), nil)
		c.noteDeparture(m, why)
	}
}

func (c *core) onRules(_ *link, r *rules) error {
	if !r.valid() {
		return errMalformed
	}
	c.adoptRules(*r)
	return nil
}

func (c *core) adoptRules(r rules) {
	r.LastID = max(r.LastID, c.rules.LastID)
	r.AnySurvivor = r.AnySurvivor || c.rules.AnySurvivor // an heir of the first release does not pass it on
	c.rules, c.limits.Players = r, r.Players
}

func (c *core) onMember(_ *link, e *entry) error {
	switch {
	case !e.valid():
		return errMalformed
	case len(c.members) >= maxRoster && c.member(e.ID) == nil:
		return errors.New("the roster is too long")
	}
	c.updateMember(*e)
	return nil
}

// updateMember takes the host's word on a peer: new, away, back, or at new addresses.
func (c *core) updateMember(e entry) {
	m := c.member(e.ID)
	if m == nil {
		if c.addMember(&member{entry: e}); e.ID != c.id {
			c.notify(&notice{kind: noticeJoin, peer: e.peer()})
		}
		return
	}
	m.Addrs, m.CanHost = e.Addrs, e.CanHost
	if m.Away != e.Away && m.ID != c.id {
		c.setAway(m, e.Away)
	}
}

func (c *core) onRestart(_ *link, r *restart) error {
	if m := c.member(r.Peer); m != nil && m.ID != c.id {
		c.notify(&notice{kind: noticeRestart, peer: m.peer()})
	}
	return nil
}

func (c *core) onLeft(_ *link, f *farewell) error {
	if f.Peer == c.id || f.Peer == c.hostID {
		return errMalformed
	}
	if m := c.member(f.Peer); m != nil {
		c.forget(m, f.why())
	}
	return nil
}

// forget is a client's side of a departure.
func (c *core) forget(m *member, why DisconnectError) {
	c.former.add(c.asFormer(m), why.Reason)
	c.removeMember(m)
	c.notify(&notice{kind: noticeLeave, peer: m.peer(), why: why})
	c.failCallsTo(m.ID)
}
