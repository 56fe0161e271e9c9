package p2pnet

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// admission decides who may join, and welcomes them. An applicant is a newcomer, a player who has restarted,
// a follower who comes over from the last host, or a player of a side that has lost a split.
type admission struct {
	env    *env
	roster *roster
	mail   *mailbox
	door   *door
	links  *linkTable
	guests *guestList
	clock  *sessionClock
	bans   *banList
}

// review admits an applicant and returns its link, or refuses it, or leaves it for the game to decide.
func (ad *admission) review(a *applicant) *link {
	var returning *member
	if !a.Tool {
		returning = ad.roster.withKey(a.Remote)
	}
	// Two peers cannot share an address, so the process of one that had this one must have been replaced.
	replaced := ad.roster.find(func(m *member) bool { return m.link != nil && m.link.paths.Current.Same(a.from) })
	if code, text := ad.objection(a, returning, replaced); code != 0 {
		ad.door.refuse(a, code, text)
		return nil
	}
	if !ad.wasApproved(a, returning) && ad.env.cfg.Approve != nil && !a.approved {
		a.needsGame = true
		return nil
	}
	terms := ad.env.greeting()
	terms.NoRepeats, terms.Features = a.NoRepeats, a.Features
	l, err := ad.links.add(a.Keys, terms, a.from, false)
	if err != nil {
		ad.door.refuse(a, handshake.Busy, err.Error())
		return nil
	}
	a.settled = true
	a.Accept()
	if replaced != nil && replaced != returning {
		ad.guests.drop(replaced, DisconnectError{ReasonReplaced, "another peer joined from its address"})
	}
	ad.admit(a, l, returning)
	return l
}

// wasApproved reports whether an applicant has been let in before. A player who restarts with
// another payload may have another build, so the game is asked again.
func (ad *admission) wasApproved(a *applicant, returning *member) bool {
	if returning != nil {
		return a.Session != 0 || string(a.Payload) == returning.payload
	}
	return a.MergeID != 0 && ad.roster.former.withKey(a.Remote) != nil
}

const notCaughtUp = "the host has not caught up with those who came and went"

func (ad *admission) objection(a *applicant, returning, replaced *member) (handshake.Code, string) {
	rules, limits := &ad.env.rules, &ad.env.cfg.Limits
	others := func(kind func(*member) bool) int {
		return ad.roster.count(func(m *member) bool { return m != replaced && kind(m) })
	}
	follower := a.Session != 0 || a.MergeID != 0
	switch ban := ad.bans.against(a, returning != nil); {
	case ban != nil:
		return handshake.Denied, ban.message()
	case follower && (a.Session != ad.roster.session || a.Tool || returning == nil && a.MergeID == 0):
		return handshake.Denied, "the session went on without this player"
	case !follower && !a.Tool && a.Game != rules.Game:
		return handshake.WrongGame, otherGame(rules.Game, a.Game)
	case returning != nil && returning.ID == ad.roster.self:
		return handshake.Denied, "the host itself uses that identity"
	case ad.overloaded(returning == nil):
		return handshake.Busy, notCaughtUp
	case a.MergeID != 0:
		return ad.mergeObjection(a, returning)
	case returning != nil:
	case ad.roster.lastID == math.MaxUint32:
		return handshake.Full, "the session has no ids left"
	case a.Tool && ToolAccess(rules.Tools) == ToolsOff:
		return handshake.NoTools, "the host does not admit tools"
	case a.Tool && others(isTool) >= limits.Tools:
		return handshake.Full, fmt.Sprintf("the session already has %d tools", limits.Tools)
	case a.Tool:
	case rules.Closed:
		return handshake.Closed, "the session is closed to new players"
	case others(takesSlot) >= rules.Players:
		return handshake.Full, fmt.Sprintf("the session is full (%d players)", rules.Players)
	}
	return 0, ""
}

// overloaded bounds the memory that peers can pile up by connecting again and again.
func (ad *admission) overloaded(newMember bool) bool {
	limits := &ad.env.cfg.Limits
	places := ad.env.rules.Players + limits.Tools
	return len(ad.links.all) > 4*places+64 || ad.mail.inbox.bytes+ad.links.leftovers() > limits.SessionQueue/2 ||
		newMember && len(ad.roster.members) > 2*places+64
}

// mergeObjection checks the id with which a player of a side that has lost a split wants to come over.
func (ad *admission) mergeObjection(a *applicant, returning *member) (handshake.Code, string) {
	id, former := PeerID(a.MergeID), ad.roster.former.withKey(a.Remote)
	_, listed := ad.roster.search(id)
	switch {
	case returning != nil && returning.ID == id:
		return 0, ""
	case former != nil && former.kicked:
		return handshake.Denied, "this player was kicked"
	case returning == nil && former != nil && former.ID == id:
		if listed {
			return handshake.Busy, notCaughtUp
		}
	case returning != nil || !ad.roster.idIsFree(id):
		return handshake.Denied, "this player's id was given to another while the session was split; join again"
	case ad.env.rules.Closed:
		return handshake.Denied, "the session is closed to new players"
	}
	if ad.roster.count(takesSlot) >= ad.env.rules.Players {
		return handshake.Denied, "the session filled up while it was split"
	}
	return 0, ""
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

// admit gives the link to m, or to a new member if m is nil.
func (ad *admission) admit(a *applicant, l *link, m *member) {
	fresh, follower := m == nil, a.Session != 0
	if follower { // it may have seen joins that we missed
		ad.roster.skipIDs(PeerID(max(a.LastID, a.MergeID)))
	}
	switch {
	case fresh:
		m = &member{Peer: Peer{ID: cmp.Or(PeerID(a.MergeID), ad.roster.lastID+1), Name: a.Name, Key: a.Remote}, tool: a.Tool}
		if former := ad.roster.former.withKey(m.Key); former != nil && former.ID == m.ID {
			m.Dedicated = former.Dedicated
		}
		ad.roster.add(m)
	case m.link != nil:
		m.endComparison()
		m.link.sayGoodbye(DisconnectError{ReasonReplaced, "this identity joined again from elsewhere"})
		ad.guests.calls.failTo(m.ID)
	}
	l.state, l.member, l.snapshotLimit, m.features = linkOpen, m, a.SnapshotLimit, a.Features
	m.link, m.hasIP, m.private, m.payload = l, a.CanHost && !a.Tool, a.Private, string(a.Payload)
	m.wantsSync, m.synced, m.snapshotEnd, m.paused, m.deposedBy = false, false, 0, false, 0
	if m.Away {
		ad.guests.setAway(m, false)
	}
	if !follower { // a follower keeps its addresses until it reports new ones
		m.reported = wire.AddrList{}
		m.at = heirPlace(&ad.env.rules, m)
	}
	ad.welcome(m)
	ad.bans.sendAll(m, follower)
	ad.env.log(slog.LevelInfo, "a peer connected", peerAttr(m.ID), slog.String("name", m.Name), slog.Bool("tool", m.tool), slog.String("from", a.from.Addr.String()))
	if m.tool {
		if ad.env.rules.Migrate { // an heir must not hand the tool's id out again
			ad.guests.announce(wire.Control(wire.KindRules, ad.guests.rules()), m)
		}
		return
	}
	if entry := wire.Control(wire.KindMember, m.entry()); fresh {
		ad.guests.announceArrival(m, entry)
	} else {
		ad.guests.announce(entry, m)
	}
	ad.guests.reviewHeirs() // before any message of the newcomer's, so that whoever has heard it knows the new succession
	if fresh {
		ad.mail.notify(&notice{kind: noticeJoin, peer: m.Peer})
	} else if !follower {
		ad.mail.notify(&notice{kind: noticeRestart, peer: m.Peer, member: m})
	}
	if via := Via(l.paths.Current.Via); via != ViaDirect {
		ad.mail.notify(&notice{kind: noticePath, peer: m.Peer, via: via})
	}
}

// welcome sends a member the roster, and then all that it missed on its way here.
func (ad *admission) welcome(to *member) {
	r, l := ad.roster, to.link
	w := wire.Welcome{
		You: uint32(to.ID), Host: uint32(r.self), Session: r.session, Epoch: r.epoch,
		Clock: ad.clock.read(ad.env.now), Via: l.paths.Current.Via, Rules: ad.guests.rules(),
	}
	self := r.get(r.self)
	self.at = ad.env.codePlace()
	if ad.env.private() {
		self.at = endpoint.Place{Addrs: ad.env.own.Advertised()}
	}
	for _, m := range r.members {
		if !m.tool { // one that has gone is still listed, because its last messages may follow
			w.Members = append(w.Members, m.entry())
		}
	}
	for _, gone := range to.missed {
		w.Members = append(w.Members, (&member{Peer: gone.Peer}).entry())
	}
	l.sendWelcome(wire.Control(wire.KindWelcome, w))
	l.offerAddrs()
	to.sendHeld()
	for _, gone := range to.missed {
		l.sendDeparture(gone.ID, gone.message())
	}
	to.missed = nil
}
