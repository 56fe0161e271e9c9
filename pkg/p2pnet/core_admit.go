package p2pnet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

// applicantLife is how long a joiner may stop asking before it is forgotten.
const applicantLife = 5 * time.Second

// applicant is a joiner that finished the handshake and waits for a verdict.
type applicant struct {
	*handshake.Applicant
	joinRequest
	from      route
	since     time.Time
	needsGame bool // only Config.Approve is left to ask
	asked     bool
	approved  bool
	settled   bool
}

// host starts a new session with this peer as its host.
func (c *core) host() {
	var seed [8 + 16]byte
	c.fill(seed[:])
	c.session, c.secret = binary.BigEndian.Uint64(seed[:])|1, handshake.Derive(c.cfg.Password, [16]byte(seed[8:]))
	c.phase, c.hosting, c.id, c.hostID, c.epoch = phaseRunning, true, 1, 1, epoch(0).next(1)
	c.sync.done = true
	c.rules = rules{
		Game: c.cfg.Game, Players: c.limits.Players, Tools: c.cfg.Tools,
		Migrate: c.cfg.Migrate || c.cfg.AnySurvivor, AnySurvivor: c.cfg.AnySurvivor, Private: c.cfg.Private, Loopback: c.own.loopbackOnly(),
	}
	c.addMember(&member{entry: entry{ID: c.id, Name: c.cfg.Name, Key: c.cfg.Identity.Key(), Dedicated: c.cfg.Dedicated}})
	c.startAccepting()
}

func (c *core) fill(b []byte) {
	if _, err := c.random.Read(b); err != nil {
		panic(err) // neither crypto/rand nor a seeded source fails
	}
}

func (c *core) greeting() greeting {
	return greeting{c.limits.Message, c.limits.PeerQueue, c.cfg.NoRepeats, allFeatures}
}

func (c *core) startAccepting() {
	c.acceptor = handshake.NewAcceptor(handshake.AcceptConfig{
		Static: c.cfg.Identity.static, Secret: c.secret, Greeting: marshal(c.greeting()),
		MaxPending: c.limits.Handshakes, Random: c.random,
	}, c.now)
}

func (c *core) receiveFromJoiner(from route, packet []byte) {
	if c.acceptor == nil || c.phase != phaseRunning {
		return
	}
	source := handshake.Source{Path: fmt.Sprint(from.port.number, " ", from.addr), IP: originOf(from.addr).Addr()}
	reply, done := c.acceptor.Receive(c.now, source, packet)
	c.sendClear(from, reply)
	if done == nil {
		return
	}
	request, err := decodeCBOR[joinRequest](done.Request)
	a := &applicant{Applicant: done, joinRequest: request, from: from, since: c.now}
	switch {
	case err != nil || checkLabel(a.Name) != nil:
		c.refuse(a, handshake.Denied, "the request to join is malformed")
	case len(c.applicants) >= c.limits.Handshakes:
		c.refuse(a, handshake.Busy, "too many are waiting to join")
	default:
		for _, older := range c.applicants {
			if (a.Session != 0 || a.Claim != nil) && older.Remote == a.Remote && (a.Claim == nil || older.Claim != nil) { // what is held for a voter must go to its latest connection
				c.refuse(older, handshake.Busy, "a later request took its place")
			}
		}
		c.applicants = append(c.applicants, a)
		c.reviewApplicants()
	}
}

func (c *core) refuse(a *applicant, code handshake.Code, text string) {
	a.settled = true
	c.sendClear(a.from, a.Refuse(code, text))
	if a.Claim == nil {
		c.log(slog.LevelInfo, "refused a joiner", slog.String("from", a.from.addr.String()), slog.String("why", text))
	}
}

func (c *core) refuseAll(text string) {
	for _, a := range c.applicants {
		c.refuse(a, handshake.Closed, text)
	}
	c.applicants = nil
}

func (c *core) reviewApplicants() {
	for _, a := range c.applicants {
		switch {
		case a.settled:
		case c.now.Sub(a.Heard) > applicantLife:
			c.refuse(a, handshake.Busy, "the request to join lapsed")
		case a.Claim != nil:
			c.reviewClaim(a)
		case c.hosting:
			c.review(a)
		case a.Session != c.session || c.memberWithKey(a.Remote) == nil:
			c.refuse(a, handshake.Closed, "that address is a player's, not the host's")
		case c.declines(a):
			c.refuse(a, handshake.Busy, "that player is not standing for host")
		}
	}
	c.applicants = slices.DeleteFunc(c.applicants, func(a *applicant) bool { return a.settled })
	c.countVotes()
}

func (c *core) memberWithKey(key Key) *member {
	for _, m := range c.members {
		if m.Key == key && !m.gone && !m.tool {
			return m
		}
	}
	return nil
}

// memberAt finds the member whose exact path a handshake came from. Its process must have been replaced.
func (c *core) memberAt(from route) *member {
	for _, m := range c.members {
		if m.link != nil && m.link.path.same(from) {
			return m
		}
	}
	return nil
}

// review admits an applicant, refuses it, or leaves it for the game to decide.
func (c *core) review(a *applicant) {
	var returning *member
	if !a.Tool {
		returning = c.memberWithKey(a.Remote)
	}
	if code, text := c.objection(a, returning); code != 0 {
		c.refuse(a, code, text)
		return
	}
	known := returning != nil || a.MergeID != 0 && c.former.withKey(a.Remote) != nil
	if !known && c.cfg.Approve != nil && !a.approved {
		a.needsGame = true
		return
	}
	terms := c.greeting()
	terms.NoRepeats, terms.Features = a.NoRepeats, a.Features
	l := c.addLink(a.Keys, terms, a.from)
	if l == nil {
		c.refuse(a, handshake.Busy, "two connections drew the same id; try again")
		return
	}
	a.settled = true
	a.Accept()
	if old := c.memberAt(a.from); old != nil && old != returning {
		c.drop(old, DisconnectError{ReasonReplaced, "another peer joined from its address"})
	}
	c.admit(a, l, returning)
}

func (c *core) objection(a *applicant, returning *member) (handshake.Code, string) {
	replaced := c.memberAt(a.from)
	others := func(kind func(*member) bool) int {
		return c.count(func(m *member) bool { return m != replaced && kind(m) })
	}
	switch {
	case c.change.handover != nil && (a.Session == 0 || c.change.handover.sealed):
		return handshake.Busy, "the session is moving to another host"
	case a.Session != 0 && (a.Session != c.session || returning == nil && a.MergeID == 0), a.MergeID != 0 && (a.Session == 0 || a.Tool):
		return handshake.Denied, "the session went on without this player"
	case !a.Tool && a.Session == 0 && a.Game != c.rules.Game:
		return handshake.WrongGame, otherGame(c.rules.Game, a.Game)
	case returning != nil && returning.ID == c.id:
		return handshake.Denied, "the host itself uses that identity"
	case len(c.links) > 4*(c.limits.Players+c.limits.Tools)+64, c.leftovers() > c.limits.SessionQueue/2,
		len(c.members) > 2*(c.limits.Players+c.limits.Tools)+64 && returning == nil:
		return handshake.Busy, "the host has not caught up with those who came and went"
	case a.MergeID != 0:
		return c.mergeObjection(a, returning)
	case returning != nil:
	case c.rules.LastID == math.MaxUint32:
		return handshake.Full, "the session has no ids left"
	case a.Tool && c.rules.Tools == ToolsOff:
		return handshake.NoTools, "the host does not admit tools"
	case a.Tool && others(isTool) >= c.limits.Tools:
		return handshake.Full, fmt.Sprintf("the session already has %d tools", c.limits.Tools)
	case a.Tool:
	case c.rules.Closed:
		return handshake.Closed, "the session is closed to new players"
	case others(isPlayer) >= c.limits.Players:
		return handshake.Full, fmt.Sprintf("the session is full (%d players)", c.limits.Players)
	}
	return 0, ""
}

// leftovers is the memory that peers could pile up by connecting again and again.
func (c *core) leftovers() int {
	bytes := c.inbox.bytes
	for _, l := range c.links {
		if l.state != linkOpen {
			bytes += l.queued()
		}
	}
	return bytes
}

func otherGame(hosted, asked string) string {
	switch {
	case asked == "":
		return fmt.Sprintf("the session is for game %q, and no game id was given", hosted)
	case hosted == "":
		return fmt.Sprintf("the session has no game id, and so is not for game %q", asked)
	}
	return fmt.Sprintf("the session is for game %q, not %q", hosted, asked)
}

func (c *core) admit(a *applicant, l *link, m *member) {
	fresh := m == nil
	if a.Session != 0 { // it may have seen joins that we missed
		c.skipIDs(max(a.LastID, a.MergeID))
	}
	switch {
	case fresh:
		m = &member{entry: entry{ID: cmp.Or(a.MergeID, c.rules.LastID+1), Name: a.Name, Key: a.Remote}, tool: a.Tool}
		if former := c.former.withKey(m.Key); former != nil && former.ID == m.ID {
			m.Dedicated = former.Dedicated
		}
		c.addMember(m)
	case m.link != nil:
		c.sayGoodbye(m.link, DisconnectError{ReasonReplaced, "this identity joined again from elsewhere"})
		c.failCallsTo(m.ID)
	}
	l.state, l.member = linkOpen, m
	m.link, m.CanHost, m.private = l, a.CanHost && !a.Tool, a.Private
	m.wantsSync, m.synced, m.snapshotEnd, m.paused, m.deposedBy = false, false, 0, false, 0
	if m.Away {
		c.setAway(m, false)
	}
	if a.Session == 0 { // a follower keeps its addresses until it reports new ones
		m.reported = addrList{}
		m.Addrs = c.reachAddrs(m)
	}
	c.sendControl(l, control(controlWelcome, c.welcome(m)))
	c.offerAddrs(l)
	c.release(m)
	for _, gone := range m.missed {
		c.sendControl(l, control(controlLeft, farewell{gone.why.Reason, gone.why.Message, gone.ID}))
	}
	if m.missed = nil; c.change.handover != nil {
		c.sendControl(l, []byte{byte(controlPause)})
	}
	c.log(slog.LevelInfo, "a peer connected", peerAttr(m.ID), slog.String("name", m.Name), slog.Bool("tool", m.tool), slog.String("from", a.from.addr.String()))
	if m.tool {
		if c.rules.Migrate { // an heir must not hand the tool's id out again
			c.announce(control(controlRules, c.rules), m)
		}
		return
	}
	c.announce(control(controlMember, m.entry), m)
	if fresh {
		c.notify(&notice{kind: noticeJoin, peer: m.peer()})
	} else if a.Session == 0 {
		c.notify(&notice{kind: noticeRestart, peer: m.peer(), member: m})
	}
	if l.path.via != ViaDirect {
		c.notify(&notice{kind: noticePath, peer: m.peer(), via: l.path.via})
	}
}

func (c *core) welcome(to *member) welcome {
	w := welcome{
		You: to.ID, Host: c.id, Session: c.session, Epoch: c.epoch,
		Clock: c.clock.read(c.now), Via: to.link.path.via, Rules: c.rules,
	}
	c.member(c.id).Addrs = c.sharedAddrs()
	for _, m := range c.members {
		if !m.tool { // one that has gone is still listed, because its last messages may follow
			w.Members = append(w.Members, m.entry)
		}
	}
	for _, gone := range to.missed {
		w.Members = append(w.Members, gone.entry)
	}
	return w
}

// undecided lists the applicants that wait for Config.Approve.
func (c *core) undecided() []*applicant {
	var list []*applicant
	for _, a := range c.applicants {
		if a.needsGame && !a.approved && !a.settled {
			a.asked = true
			list = append(list, a)
		}
	}
	return list
}

func (c *core) decide(a *applicant, verdict error) {
	if a.settled || c.phase != phaseRunning {
		return
	}
	if a.approved = verdict == nil; !a.approved {
		c.refuse(a, handshake.Denied, verdict.Error())
	}
	c.reviewApplicants()
}
