package p2pnet

import (
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

const (
	// A host looks for each absent player, in case that one is hosting: eagerly at first, then slowly, then no more.
	eagerSearch = time.Minute
	searchLimit = time.Hour
	eagerPause  = time.Second
	slowPause   = 10 * time.Second
	// rivalInterval is how often a host names a rival to its players.
	rivalInterval = 2 * time.Second
	// notASession stands where a released peer expects the session's id, so that it refuses a claim. True ids are odd.
	notASession = 2
)

var errReplaced = DisconnectError{ReasonReplaced, "the others chose a new host while this one was silent"}

// tickMerge is a host's part in healing a split session.
func (c *core) tickMerge() {
	if !c.rules.Migrate {
		return
	}
	witnesses := c.witnesses()
	ours := side{epoch: c.epoch, roster: c.count(isInRoster), connected: c.count(func(m *member) bool {
		follows := m.link != nil && !m.tool && c.now.Sub(m.link.heard) < witnessLife
		return m.ID == c.id || follows && !slices.ContainsFunc(witnesses, func(w witness) bool { return w.key == m.Key })
	})}
	winner := c.change.rivalry.judge(c.now, ours, witnesses, func(e epoch) (Key, bool) {
		rival, ok := c.rivalHost(e)
		return rival.Key, ok
	})
	switch {
	case winner != 0:
		c.yield(winner)
	case c.change.handover == nil:
		c.answerRivals(witnesses, ours.connected)
		c.searchForRivals(ours.connected)
	}
}

// witnesses lists those who say that they follow another host, each once.
func (c *core) witnesses() []witness {
	var list []witness
	for _, a := range c.applicants {
		if a.Claim != nil && a.approved && c.now.Sub(a.Heard) < witnessLife {
			list = append(list, witness{a.Remote, a.Claim.Epoch, c.memberWithKey(a.Remote) != nil, a.Claim.Players})
		}
	}
	for _, m := range c.members {
		deposes := m.deposedBy != 0 && m.link != nil && c.now.Sub(m.link.heard) < witnessLife
		if deposes && !slices.ContainsFunc(list, func(w witness) bool { return w.key == m.Key }) {
			list = append(list, witness{key: m.Key, epoch: m.deposedBy, member: true})
		}
	}
	return list
}

// reviewClaim leaves a rival's claim pending, which is how it is counted.
func (c *core) reviewClaim(a *applicant) {
	switch {
	case a.Claim.Session != c.session:
		c.refuse(a, handshake.Denied, "that is another session")
	case !c.hosting || !c.rules.Migrate || a.Claim.Epoch == c.epoch:
		c.refuse(a, handshake.Closed, "this peer is not a rival host")
	case a.approved, c.former.wasKicked(a.Remote):
	case c.memberWithKey(a.Remote) != nil, c.former.withKey(a.Remote) != nil:
		a.approved = true
	case c.rules.Closed: // one who joined the other side counts only if it could have joined this one
	case c.cfg.Approve != nil:
		a.needsGame = true
	default:
		a.approved = true
	}
}

// rivalHost returns the host of another epoch, if that is a player whom we have known and not kicked.
func (c *core) rivalHost(e epoch) (formerPlayer, bool) {
	if m := c.member(e.host()); m != nil {
		return c.asFormer(m), !m.tool && m.ID != c.id
	}
	if p := c.former.find(func(p *formerPlayer) bool { return p.ID == e.host() && !p.kicked }); p != nil {
		return *p, true
	}
	return formerPlayer{}, false
}

// asFormer is all that we know of where to find a member without its link.
func (c *core) asFormer(m *member) formerPlayer {
	p := formerPlayer{entry: m.entry, since: m.since, near: c.own.near}
	switch {
	case m.link != nil && c.hosting:
		p.since, p.near = m.link.heard, originOf(m.link.path.addr)
	case m.link != nil:
		p.since, p.Addrs = m.link.heard, mergeAddrs([]netip.AddrPort{m.link.path.addr.Key.IP}, p.Addrs)
	case !c.hosting:
		p.since = c.now
	}
	return p
}

func (c *core) searchForRivals(players int) {
	search := func(p formerPlayer) {
		pause := eagerPause
		switch absent := c.now.Sub(p.since); {
		case p.kicked || absent < electAfter || absent > searchLimit:
			return
		case absent > eagerSearch:
			pause = slowPause
		}
		c.claim(p.Key, c.routesTo(p.Addrs, p.near), players, pause)
	}
	for _, m := range c.members {
		if !m.gone && !m.tool && m.ID != c.id {
			search(c.asFormer(m))
		}
	}
	for _, p := range c.former.list {
		search(p)
	}
}

// answerRivals lets each rival count our side too: we claim back, and ask our players to.
func (c *core) answerRivals(witnesses []witness, players int) {
	for _, a := range c.applicants {
		if a.Claim != nil && a.Claim.Players > 0 && c.now.Sub(a.Heard) < witnessLife {
			c.claim(a.Remote, []route{a.from}, players, eagerPause)
		}
	}
	if c.now.Sub(c.change.rivalNamedAt) < rivalInterval {
		return
	}
	for _, w := range witnesses {
		if rival, ok := c.rivalHost(w.epoch); ok && rival.Key == w.key {
			c.change.rivalNamedAt = c.now
			c.claim(rival.Key, c.routesTo(rival.Addrs, rival.near), players, eagerPause)
			c.announce(control(controlRival, c.describeRival(w.epoch, rival)), c.memberWithKey(rival.Key))
		}
	}
}

// describeRival adds the address that the rival's claim came from, since it may have moved.
func (c *core) describeRival(e epoch, p formerPlayer) otherHost {
	rival := otherHost{e, p.Key, p.Addrs}
	for _, a := range c.applicants {
		if a.Claim != nil && a.Remote == p.Key && !a.Private && !c.rules.Private {
			rival.Addrs = mergeAddrs([]netip.AddrPort{originOf(a.from.addr)}, rival.Addrs)
		}
	}
	return rival
}

// claim tells a peer whose side we are on. A host says how many players it has, and a client gives 0.
func (c *core) claim(to Key, targets []route, players int, pause time.Duration) {
	if len(targets) > 0 {
		request := c.joinRequest()
		request.Session, request.Claim = notASession, &claim{c.session, c.epoch, players}
		c.claims.press(c.now, c.dialConfig(to, request), targets, pause)
	}
}

func (c *core) onRival(_ *link, rival *otherHost) error {
	if c.rules.Migrate && !c.cfg.Tool && !c.betweenHosts() {
		c.claim(rival.Key, c.routesTo(rival.Addrs, c.own.near), 0, eagerPause)
	}
	return nil
}

// yield sends this host's players to the winner. The host then ends, or goes with them.
func (c *core) yield(to epoch) {
	p, _ := c.rivalHost(to)
	winner := c.describeRival(to, p)
	c.log(slog.LevelInfo, "yielding to another host", peerAttr(p.ID))
	c.sendPlayersOn(func(l *link) []byte {
		switch {
		case l.features.has(featureMerge):
			return control(controlMerge, winner)
		case to > c.epoch:
			return control(controlMove, hostChange{to})
		}
		return goodbye(DisconnectError{ReasonEnded, "the session merged with another part, and this release cannot follow"})
	})
	if !c.cfg.Rejoin || !c.closeAt.IsZero() || len(c.routesTo(winner.Addrs, p.near)) == 0 {
		for _, l := range c.links {
			if l.deposing() { // the winner may be the host that we deposed, which need not wait for us
				l.lastWord = goodbye(DisconnectError{Reason: ReasonLeft})
			}
		}
		c.end(errReplaced)
		return
	}
	c.own.near = p.near
	c.resign()
	c.startMerge(winner)
}

// resign makes the host a client that has yet to reach its host.
func (c *core) resign() {
	c.refuseAll("this peer is no longer the host")
	for _, m := range c.members {
		m.link, m.hostSide = nil, hostSide{}
		if m.tool {
			c.drop(m, DisconnectError{ReasonEnded, "the session moved to another host"})
		}
	}
	c.hosting, c.change = false, hostChangeState{resigned: true}
	c.sync = syncState{providers: c.sync.providers, wanted: true, everDone: true}
	c.up = &link{state: linkDead, heard: c.now, member: c.member(c.id), path: &path{}, conn: conn.New(conn.Config{}, c.now)}
}

func (c *core) onMerge(l *link, winner *otherHost) error {
	if !c.rules.Migrate || c.cfg.Tool || winner.Epoch.host() == 0 || winner.Epoch.host() == c.id || winner.Epoch.host() == c.hostID {
		return errMalformed
	}
	c.drainLink(l)
	c.change.paused = false
	if len(c.routesTo(winner.Addrs, c.own.near)) == 0 {
		c.end(errUnreachableHost)
	} else {
		c.startMerge(*winner)
	}
	return nil
}

func (c *core) startMerge(winner otherHost) {
	for _, l := range slices.Clone(c.links) {
		if l.deposing() { // the winner may be the host that we deposed
			c.removeLink(l)
		}
	}
	c.claims = claims{}
	c.change.election = &election{named: winner.Epoch, winner: &winner}
	c.startTurn(winner.Epoch.host())
}

// mergeObjection checks the id with which a player of a side that yielded wants to come over.
func (c *core) mergeObjection(a *applicant, returning *member) (handshake.Code, string) {
	former := c.former.withKey(a.Remote)
	_, listed := c.findMember(a.MergeID)
	switch {
	case returning != nil && returning.ID == a.MergeID:
	case former != nil && former.kicked:
		return handshake.Denied, "this player was kicked"
	case returning == nil && former != nil && former.ID == a.MergeID:
		if listed {
			return handshake.Busy, "the host has not caught up with those who came and went"
		}
	case returning != nil || !c.idIsFree(a.MergeID):
		return handshake.Denied, "this player's id was given to another while the session was split; join again"
	case c.rules.Closed:
		return handshake.Denied, "the session is closed to new players"
	}
	if returning == nil && c.count(isPlayer) >= c.limits.Players {
		return handshake.Denied, "the session filled up while it was split"
	}
	return 0, ""
}

// idIsFree reports whether this host has never known a peer with that id.
func (c *core) idIsFree(id PeerID) bool {
	return id > c.rules.LastID && id-c.rules.LastID <= mostPlayers || slices.Contains(c.skippedIDs, id)
}

// skipIDs keeps newcomers from the ids that another host has given out. A follower
// reports those, so the jump is bounded to keep it from using the ids up.
func (c *core) skipIDs(last PeerID) {
	for range mostPlayers {
		if c.rules.LastID < last {
			c.rules.LastID++
			c.skippedIDs = append(c.skippedIDs[max(0, len(c.skippedIDs)-maxRoster):], c.rules.LastID)
		}
	}
}

func (l *link) deposing() bool {
	return l.state == linkRepeating && controlKind(l.lastWord[0]) == controlDeposed
}
