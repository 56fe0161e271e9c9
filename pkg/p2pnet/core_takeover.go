package p2pnet

import (
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// succeeded is what Update needs to tell the game that this peer is now the host.
type succeeded struct {
	old   Peer
	why   DisconnectError
	state *Snapshot
	from  Source
}

// takeOver runs in Update, after the old host's last message. It returns nil if the votes have lapsed since.
func (c *core) takeOver(won *election) *succeeded {
	if won.crownDue = false; won != c.change.election || !c.elected() {
		return nil
	}
	c.epoch = c.ballot()
	old := c.up.member
	result := &succeeded{old: old.peer(), why: c.retireHost(), state: c.change.inherited, from: c.change.inheritedFrom}
	c.former.add(c.asFormer(old), result.why.Reason)
	c.removeMember(old)
	c.failCallsTo(old.ID)
	c.hosting, c.hostID = true, c.id
	c.settleVotes()
	c.streams = sentStreams{}
	c.sync = syncState{providers: c.sync.providers, done: true}
	c.change = hostChangeState{knockUntil: c.now.Add(knockFor)}
	for _, m := range c.members {
		m.since, m.holding = c.now, m.ID != c.id
	}
	c.releaseBacklog()
	c.reviewApplicants()
	c.log(slog.LevelInfo, "took over as host", slog.Uint64("reign", uint64(c.epoch.reign())))
	return result
}

// retireHost ends the link to the old host, and returns why that host went.
func (c *core) retireHost() DisconnectError {
	if c.up.state != linkOpen {
		return DisconnectError{Reason: ReasonLeft}
	}
	c.depose(c.up, c.cfg.Timeout)
	return DisconnectError{ReasonTimeout, "the host went silent"}
}

func (c *core) depose(l *link, lasting time.Duration) {
	c.cutLink(l, control(controlDeposed, hostChange{c.epoch}), lasting)
}

// settleVotes lets the higher epoch win, should another candidate have been elected unknown to us.
func (c *core) settleVotes() {
	c.stopVoting()
	for _, d := range slices.Clone(c.dials) {
		switch {
		case d.epoch > c.epoch && d.link != c.up && !c.hosting:
		case d.epoch < c.epoch && d.link != nil && d.link != c.up && d.link.state <= linkOpen:
			c.depose(d.link, electAfter)
			d.link = nil
			fallthrough
		default:
			c.dropDial(d)
		}
	}
}

// follow moves a client to a new host, whose roster is given.
func (c *core) follow(roster []entry, merged bool) {
	// An heir that missed a join may have given the id to another.
	listed := func(m *member) bool {
		return slices.ContainsFunc(roster, func(e entry) bool { return e.ID == m.ID && e.Key == m.Key })
	}
	old, why := c.up.member, c.retireHost()
	c.claims = claims{}
	c.change = hostChangeState{untold: c.change.untold + 1, resigned: c.change.resigned}
	c.notify(&notice{kind: noticeHostChange, peer: Peer{ID: c.epoch.host()}, merged: merged})
	switch {
	case !merged:
		c.forget(old, why)
	case listed(old): // the host that yielded is a player on the winning side
		old.link = nil
	default:
		c.forget(old, DisconnectError{ReasonReplaced, "it yielded to another host"})
	}
	for _, m := range slices.Clone(c.members) {
		if m.ID != c.id && !m.gone && !listed(m) {
			c.forget(m, DisconnectError{Reason: ReasonLeft})
		}
	}
}

// finishFollow runs in Update, as the game hears of the new host.
func (c *core) finishFollow(merged bool) {
	c.change.untold--
	if merged { // whatever waits was made for the state that lost
		c.change.resigned = false
		c.outbox.drop()
		c.failCalls(func(*pendingCall) error {
			return fmt.Errorf("%w: the session merged before the answer came", ErrNotDelivered)
		})
	}
	c.sync = syncState{providers: c.sync.providers, wanted: c.sync.wanted, everDone: c.sync.everDone}
	if c.phase != phaseRunning {
		return
	}
	if c.sync.wanted {
		c.requestSync()
	}
	c.releaseBacklog()
}

// departure is a player who left while its messages were held for one who had not reached the new host yet.
type departure struct {
	entry
	why DisconnectError
}

// noteDeparture keeps a player in the roster of those who have yet to get its last messages.
func (c *core) noteDeparture(gone *member, why DisconnectError) {
	for _, m := range c.members {
		if len(m.missed) < mostPlayers && slices.ContainsFunc(m.held.messages, func(held message) bool { return held.from == gone.ID }) {
			m.missed = append(m.missed, departure{entry{ID: gone.ID, Name: gone.Name, Key: gone.Key}, why})
		}
	}
}
