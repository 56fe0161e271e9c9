package p2pnet

import (
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// A host looks for each absent player, in case that one is hosting: eagerly at first, then slowly, then no more.
	eagerSearch = time.Minute
	searchLimit = time.Hour
	slowPause   = 10 * time.Second
	// rivalInterval is how often a host names a rival to its players.
	rivalInterval = 2 * time.Second
)

// rival is another host of this session.
type rival struct {
	wire.OtherHost // as the players are told of it
	at             endpoint.Place
	near           netip.AddrPort // see endpoint.Port.Routes
}

// merger is a host's part in healing a split session. It looks for rival hosts, and has each player of its
// side send them a claim. Each peer whose claim arrives here is a witness, which election.Rivalry counts.
type merger struct {
	env    *env
	roster *roster
	door   *door
	guests *guestList
	claims *claims
	bans   *banList

	rivalry election.Rivalry
	namedAt time.Time // when the players were last told of a rival
}

// tick returns the rival to yield to, or nil. A host that is leaving does not compete, but can still lose.
func (g *merger) tick(compete bool) *rival {
	if !g.env.rules.Migrate {
		return nil
	}
	witnesses := g.witnesses()
	follows := func(m *member) bool {
		heard := m.link != nil && !m.tool && m.link.silence() < election.WitnessLife
		return m.ID == g.roster.self || heard && !hasWitness(witnesses, m.Key)
	}
	ours := election.Side{Epoch: g.roster.epoch, Connected: g.roster.count(follows), RosterSize: g.roster.count(isListed)}
	winner := g.rivalry.Judge(g.env.now, ours, witnesses, func(e wire.Epoch) ([32]byte, bool) {
		if r := g.rival(e); r != nil {
			return r.Key, true
		}
		return Key{}, false
	})
	if winner != 0 {
		return g.rival(winner)
	}
	if compete {
		claim := wire.Claim{Session: g.roster.session, Epoch: ours.Epoch, Players: ours.Connected}
		g.answerRivals(witnesses, claim)
		g.search(claim)
	}
	return nil
}

func hasWitness(witnesses []election.Witness, key Key) bool {
	return slices.ContainsFunc(witnesses, func(w election.Witness) bool { return w.Key == key })
}

func (g *merger) isLiveClaim(a *applicant) bool {
	return a.Claim != nil && g.env.now.Sub(a.Heard) < election.WitnessLife
}

// witnesses lists those who say that they follow another host, each once. They say so in a claim, or with "deposed" on their old link.
func (g *merger) witnesses() []election.Witness {
	var list []election.Witness
	for _, a := range g.door.applicants {
		if g.isLiveClaim(a) && a.approved {
			list = append(list, election.Witness{
				Key: a.Remote, Epoch: a.Claim.Epoch, Member: g.roster.withKey(a.Remote) != nil, Players: a.Claim.Players,
				Stranded: g.roster.former.strandedAt(PeerID(a.Claim.Epoch.Host())),
			})
		}
	}
	for _, m := range g.roster.members {
		if m.deposedBy != 0 && m.link != nil && m.link.silence() < election.WitnessLife && !hasWitness(list, m.Key) {
			list = append(list, election.Witness{Key: m.Key, Epoch: m.deposedBy, Member: true})
		}
	}
	return list
}

// review leaves a claim pending, and marks it as approved if its sender counts as a player.
func (g *merger) review(a *applicant) {
	refuseClaim(g.door, g.roster, a, true)
	former := g.roster.former.withKey(a.Remote)
	switch {
	case g.bans.against(a, g.roster.withKey(a.Remote) != nil) != nil:
		a.approved, a.needsGame = false, false
	case a.settled, a.approved, former != nil && former.kicked:
	case former != nil || g.roster.withKey(a.Remote) != nil:
		a.approved = true
	case g.env.rules.Closed: // one who joined the other side counts only if it could have joined this one
	case g.env.cfg.Approve != nil:
		a.needsGame = true
	default:
		a.approved = true
	}
}

// rival returns the host of another epoch, if that is a player whom we have known and not kicked.
func (g *merger) rival(e wire.Epoch) *rival {
	id := PeerID(e.Host())
	p := g.roster.former.find(func(p *formerPlayer) bool { return p.ID == id && !p.kicked })
	if m := g.roster.get(id); m != nil && !m.tool && id != g.roster.self {
		p = new(g.roster.whereabouts(m))
	}
	if p == nil {
		return nil
	}
	at := p.at
	for _, a := range g.door.applicants {
		if a.Claim != nil && a.Remote == p.Key && !a.Private && !g.env.rules.Private { // it may have moved since we knew it
			at = at.With(a.from.Origin(), a.from.Endpoint())
		}
	}
	r := &rival{wire.OtherHost{Epoch: e, Key: p.Key, Addrs: at.Addrs}, at, p.near}
	if !g.env.rules.Private {
		r.Endpoints = at.Endpoints
	}
	return r
}

// search makes our claim to every player who has been absent for long enough to have been elected.
func (g *merger) search(claim wire.Claim) {
	try := func(p formerPlayer) {
		pause := claimPause
		switch absent := g.env.now.Sub(p.since); {
		case p.kicked || absent < election.SilenceLimit || absent > searchLimit:
			return
		case absent > eagerSearch:
			pause = slowPause
		}
		g.claims.ensure(p.Key, g.env.routes(p.at, p.near), claim, pause)
	}
	for _, m := range g.roster.members {
		if !m.gone && !m.tool && m.ID != g.roster.self {
			try(g.roster.whereabouts(m))
		}
	}
	for _, p := range g.roster.former.list {
		try(p)
	}
}

// answerRivals lets each rival count our side too: we claim back, and ask our players to.
func (g *merger) answerRivals(witnesses []election.Witness, claim wire.Claim) {
	for _, a := range g.door.applicants {
		if g.isLiveClaim(a) && a.Claim.Players > 0 {
			g.claims.ensure(a.Remote, []endpoint.Route{a.from}, claim, claimPause)
		}
	}
	if g.env.now.Sub(g.namedAt) < rivalInterval {
		return
	}
	for _, w := range witnesses {
		if r := g.rival(w.Epoch); r != nil && r.Key == w.Key {
			g.namedAt = g.env.now
			g.claims.ensure(r.Key, g.env.routes(r.at, r.near), claim, claimPause)
			g.guests.announce(wire.Control(wire.KindRival, r.OtherHost), g.roster.withKey(r.Key))
		}
	}
}

// yield sends this host's players to the winner.
func (g *merger) yield(winner *rival) {
	g.env.log(slog.LevelInfo, "yielding to another host", peerAttr(PeerID(winner.Epoch.Host())))
	g.guests.redirectPlayers(func(l *link) []byte {
		switch {
		case l.features.Has(wire.Merge):
			return wire.Control(wire.KindMerge, winner.OtherHost)
		case winner.Epoch > g.roster.epoch:
			return wire.Control(wire.KindMove, wire.HostChange{Epoch: winner.Epoch})
		}
		return bye(DisconnectError{ReasonEnded, "the session merged with another part, and this release cannot follow"})
	})
}
