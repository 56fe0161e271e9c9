package p2pnet

import (
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

const (
	electAfter = 5 * time.Second // of silence from the host
	// A turn passes after quietTurn if the candidate does not answer, or nobody votes for it.
	// One that has votes gets fullTurn to collect the rest, and then stands aside for as long.
	quietTurn = 2 * time.Second
	fullTurn  = 6 * time.Second
	leastTurn = 300 * time.Millisecond
	// A vote is a handshake that the candidate leaves pending. It counts while it is being repeated.
	voteLife = 4 * handshake.RetryInterval
	// leastMigrationTime keeps a short time-out from ending the session before a second candidate has had its turn.
	leastMigrationTime = electAfter + quietTurn + fullTurn
	knockFor           = 5 * time.Second
)

// An epoch names one host's reign: how many there have been, then that host's id.
// So no two peers can ever host the same epoch, whatever each has missed.
type epoch uint64

func (e epoch) reign() uint32          { return uint32(e >> 32) }
func (e epoch) host() PeerID           { return PeerID(e) }
func (e epoch) next(host PeerID) epoch { return epoch(e.reign()+1)<<32 | epoch(host) }

// election is a client's search for a new host. It gives each in the succession a turn, and stays
// with one that answers, so peers that started at different times or with different rosters still meet.
type election struct {
	named     epoch      // the old host's choice, who needs no votes; 0 if it went silent
	winner    *otherHost // set if the old host named it by yielding to it
	declined  bool       // in this round, someone answered that it still has a host
	alone     bool       // this peer named itself, as a last resort
	candidate PeerID
	turnAt    time.Time // when this peer votes, or voted, for the candidate
	cast      bool
	vote      *dial
	restUntil time.Time
	crownDue  bool // a noticeTakeOver is in the inbox
}

// mayElect rules out two players, of whom one is no majority, unless any survivor will do.
func (c *core) mayElect() bool {
	return c.change.election != nil || c.rules.Migrate && !c.cfg.Tool && (c.count(isInRoster) > 2 || c.rules.AnySurvivor) && len(c.succession()) > 0
}

func (c *core) hostSilence() time.Duration { return c.now.Sub(c.up.heard) }

func (c *core) startElection(named epoch) {
	c.claims = claims{}
	c.change.election = &election{named: named}
	if named != 0 {
		c.startTurn(named.host())
	} else {
		c.startTurn(c.nextCandidate(0))
	}
}

func (c *core) nextCandidate(after PeerID) PeerID {
	line := c.succession()
	if len(line) == 0 {
		return after
	}
	return line[max(0, slices.IndexFunc(line, func(m *member) bool { return m.ID > after }))].ID
}

// startTurn first lets the last vote lapse, so that two candidates never count this peer at once.
func (c *core) startTurn(candidate PeerID) {
	e := c.change.election
	if e.turnAt = c.now; c.voteIsOpen() && e.vote.link != nil {
		e.turnAt = c.now.Add(voteLife + e.vote.link.conn.RTT())
	}
	e.candidate, e.cast, e.vote = candidate, false, nil
	c.stopVoting()
	c.castVote()
}

func (c *core) castVote() {
	e := c.change.election
	if c.now.Before(e.turnAt) {
		return
	}
	e.cast = true
	c.log(slog.LevelInfo, "looking for a new host", peerAttr(e.candidate))
	if e.candidate == c.id {
		c.change.knockUntil = c.now.Add(knockFor)
		c.knock()
		c.countVotes()
		return
	}
	if i := slices.IndexFunc(c.dials, func(d *dial) bool { return d.epoch.host() == e.candidate }); i >= 0 {
		c.dropDial(c.dials[i]) // the new connection would replace it
	}
	m := c.member(e.candidate)
	if e.winner != nil && e.candidate == e.named.host() {
		e.vote = c.startDial(c.routesTo(e.winner.Addrs, c.own.near), e.winner.Key, e.named, true)
	} else if targets := c.routesToMember(m); len(targets) > 0 {
		e.vote = c.startDial(targets, m.Key, c.ballot(), false)
	}
}

// ballot is the epoch that the candidate would host.
func (c *core) ballot() epoch {
	e := c.change.election
	if e.candidate == e.named.host() {
		return e.named
	}
	return c.epoch.next(e.candidate)
}

func (c *core) routesToMember(m *member) []route {
	if m == nil {
		return nil
	}
	return c.routesTo(m.Addrs, c.own.near)
}

// voteIsOpen reports whether this peer is dialling the candidate, and has not been refused.
func (c *core) voteIsOpen() bool { return slices.Contains(c.dials, c.change.election.vote) }

// stopVoting lets our votes lapse. One may have been counted already, so we still listen for its welcome.
func (c *core) stopVoting() {
	for _, d := range c.dials {
		d.lapses = c.now.Add(electAfter)
	}
}

func (c *core) tickElection() {
	switch e := c.change.election; {
	case e == nil:
		if c.hostSilence() >= electAfter && c.mayElect() {
			c.startElection(0)
		}
		if c.hostSilence() >= electAfter && c.change.inheritedFrom == FromHandover && c.isLastResort() {
			c.takeOverAlone()
		}
	case e.named == 0 && c.hostSilence() < electAfter:
		c.change.election = nil
		c.stopVoting()
		c.releaseBacklog()
	case e.named.host() == c.id:
		if !c.isLastResort() && c.hostSilence() > c.hostTimeout()-fullTurn-quietTurn {
			// Our game has not called Update all this time. The others can still elect someone before they time out.
			e.named, e.restUntil = 0, c.now.Add(fullTurn)
			c.startTurn(c.nextCandidate(c.id))
		}
	case !e.cast:
		c.castVote()
	case e.winner != nil && (c.change.resigned || c.hostSilence() < c.up.patience(fullTurn)):
		if !c.voteIsOpen() && c.now.Sub(e.turnAt) > leastTurn {
			c.startTurn(e.named.host()) // the winner was busy
		}
	case e.candidate > c.id && e.candidate != e.named.host() && c.mayStand() && c.votes() > 1:
		c.startTurn(c.id) // it was passed over too soon
	case c.turnIsOver():
		if e.candidate == c.id && c.votes() > 1 {
			e.restUntil = c.now.Add(fullTurn)
		}
		e.declined = e.declined && e.candidate != c.id
		c.startTurn(c.nextCandidate(e.candidate))
	}
}

func (c *core) turnIsOver() bool {
	e := c.change.election
	age, quiet, full := c.now.Sub(e.turnAt), c.up.patience(quietTurn), c.up.patience(fullTurn)
	switch {
	case age < leastTurn:
		return false
	case e.candidate == c.id:
		return !c.mayStand() || age > full || age > quiet && c.votes() == 1
	case !c.voteIsOpen() || c.now.Sub(e.vote.answered()) > quiet:
		return true
	}
	// An heir that answers may still be getting the state.
	return e.candidate != e.named.host() && age > full+quiet
}

// mayStand keeps a peer that has never had the game's state from wiping it, while another could take over.
func (c *core) mayStand() bool {
	if e := c.change.election; e != nil && c.now.Before(e.restUntil) {
		return false
	}
	return c.sync.everDone || !c.sync.providers || c.hostSilence() > leastMigrationTime
}

// declines reports whether a member that votes for this peer should try the next in line instead.
func (c *core) declines(a *applicant) bool {
	switch e := c.change.election; {
	case e == nil && c.change.paused, e != nil && e.named.host() == c.id:
		return false
	case e == nil && c.hostSilence() < electAfter/2, c.change.resigned, !c.mayStand(), a.Epoch > c.epoch.next(c.id):
		return true
	case e != nil && c.voteIsOpen() && e.vote.link != nil && (e.candidate < c.id || e.candidate == e.named.host()):
		return c.now.Sub(a.since) > voteLife // unless that candidate is about to decline too
	}
	return false
}

// knock opens this peer's router to those who are about to dial it.
func (c *core) knock() {
	if c.now.After(c.change.knockUntil) || c.now.Sub(c.change.knockedAt) < probeInterval || c.private() {
		return
	}
	c.change.knockedAt = c.now
	for _, m := range c.members {
		if m.link == nil && m.ID != c.id && !m.gone {
			for _, to := range c.routesToMember(m) {
				c.sendClear(to, []byte{kindKnock})
			}
		}
	}
}

// votes counts this peer's own vote too.
func (c *core) votes() int {
	return c.count(func(m *member) bool {
		return m.ID == c.id || slices.ContainsFunc(c.applicants, func(a *applicant) bool {
			return a.Remote == m.Key && a.Session == c.session && a.Epoch.host() == c.id && c.now.Sub(a.Heard) < voteLife
		})
	})
}

// elected reports whether this peer may take over now.
func (c *core) elected() bool {
	switch e := c.change.election; {
	case e == nil || e.candidate != c.id || !e.cast:
		return false
	case e.named.host() == c.id:
		return true
	case e.named == 0 && c.hostSilence() < electAfter:
		return false
	}
	votes := c.votes()
	return c.mayStand() && (2*votes > c.count(isInRoster) || c.rules.AnySurvivor && (votes > 1 || !c.change.election.declined))
}

// isLastResort reports whether this peer should take over without votes, rather than let the session end.
// That is safe for the only other player of a host that has said that it is leaving.
func (c *core) isLastResort() bool {
	e := c.change.election
	if c.change.resigned || !slices.Contains(c.succession(), c.member(c.id)) {
		return false
	}
	onlyHeir := c.count(isInRoster) <= 2 && (c.change.paused || e != nil && e.named.host() == c.id)
	survivor := c.rules.AnySurvivor && e != nil && (e.alone || !e.declined && c.hostSilence() >= c.hostTimeout())
	return onlyHeir || survivor
}

func (c *core) takeOverAlone() {
	if e := c.change.election; e == nil || e.named.host() != c.id {
		c.startElection(c.epoch.next(c.id))
		c.change.election.alone = true
	}
}

// countVotes puts the crown in the inbox, once all of the old host's messages are ahead of it.
func (c *core) countVotes() {
	if e := c.change.election; c.elected() && !e.crownDue && (c.up.state != linkOpen || c.up.waiting < maxWaiting) {
		e.crownDue = true
		c.notify(&notice{kind: noticeTakeOver, election: e})
	}
}
