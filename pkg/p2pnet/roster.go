package p2pnet

import (
	"cmp"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// roster is who is in the session, and who hosts it.
type roster struct {
	env  *env
	mail *mailbox

	session uint64
	epoch   wire.Epoch
	self    PeerID
	members []*member // sorted by id; this peer too, and on the host the tools
	former  formerPlayers

	lastID  PeerID
	skipped []PeerID       // given out by another host, to players whom this one has not met
	near    netip.AddrPort // where this peer last reached a host; see endpoint.Port.Routes
}

func (r *roster) hostID() PeerID { return PeerID(r.epoch.Host()) }

func (r *roster) search(id PeerID) (int, bool) {
	return slices.BinarySearchFunc(r.members, id, func(m *member, id PeerID) int { return cmp.Compare(m.ID, id) })
}

// get returns nil for an id that is unknown or has gone.
func (r *roster) get(id PeerID) *member {
	if i, found := r.search(id); found && !r.members[i].gone {
		return r.members[i]
	}
	return nil
}

// find returns the first member that matches and has not gone, or nil.
func (r *roster) find(match func(*member) bool) *member {
	for _, m := range r.members {
		if !m.gone && match(m) {
			return m
		}
	}
	return nil
}

func (r *roster) withKey(key Key) *member {
	return r.find(func(m *member) bool { return m.Key == key && !m.tool && !m.recorded })
}

func (r *roster) count(match func(*member) bool) int {
	n := 0
	for _, m := range r.members {
		if !m.gone && match(m) {
			n++
		}
	}
	return n
}

func (r *roster) add(m *member) {
	i, _ := r.search(m.ID)
	r.members = slices.Insert(r.members, i, m)
	r.lastID = max(r.lastID, m.ID)
	r.skipped = slices.DeleteFunc(r.skipped, func(id PeerID) bool { return id == m.ID })
	if !m.tool {
		r.former.remove(m.Key)
	}
}

func (r *roster) remove(m *member) {
	m.gone = true
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
}

func (r *roster) setAway(m *member, away bool) {
	m.Away = away
	if !m.tool {
		r.mail.notify(&notice{kind: noticeAway, peer: m.Peer})
		r.env.log(slog.LevelInfo, "presence changed", peerAttr(m.ID), slog.Bool("away", away))
	}
}

func (r *roster) fullView(m *member) bool {
	return m != nil && m.tool && ToolAccess(r.env.rules.Tools) == ToolsFull
}

// succession lists who would become host. It goes by id alone, since peers may disagree on who is away.
func (r *roster) succession() []*member { return r.candidates(election.Heir) }

// candidates lists, by id, the players who could host and have one of the standings.
func (r *roster) candidates(standings ...election.Standing) []*member {
	if !r.env.rules.Migrate {
		return nil
	}
	var line []*member
	for _, m := range r.members {
		if !m.gone && m.ID != r.hostID() && m.canHost() && slices.Contains(standings, m.standing) {
			line = append(line, m)
		}
	}
	return line
}

// heir returns the fittest in the succession for which ok holds, the first of equals, or nil.
func (r *roster) heir(ok func(*member) bool) *member {
	var best *member
	for _, m := range r.succession() {
		if ok(m) && (best == nil || m.fitness() > best.fitness()) {
			best = m
		}
	}
	return best
}

// routes returns the ways to another player.
func (r *roster) routes(to endpoint.Place) []endpoint.Route { return r.env.routes(to, r.near) }

// whereabouts is all that we know of how to find a member without its link.
func (r *roster) whereabouts(m *member) formerPlayer {
	p := formerPlayer{Peer: m.Peer, at: m.at, since: cmp.Or(m.lastHeard(), r.env.now), near: r.near, strandedAt: m.strandedAt}
	switch {
	case m.link == nil:
	case m.link.toHost:
		p.at = p.at.With(m.link.paths.Current.Addr.Key.IP, m.link.paths.Current.Endpoint())
	default:
		p.near = m.link.paths.Current.Origin()
	}
	return p
}

// otherHost returns where to find a host that ours has named. In a private session, ours does not
// pass on that host's endpoints, but this peer may have been connected to one of them.
func (r *roster) otherHost(named *wire.OtherHost) endpoint.Place {
	at := placeOf(named)
	if former := r.former.withKey(named.Key); former != nil {
		at.Endpoints = endpoint.Combine(at.Endpoints, former.at.Endpoints)
	}
	return at
}

// idIsFree reports whether this host has never known a peer with that id.
func (r *roster) idIsFree(id PeerID) bool {
	return id > r.lastID && id-r.lastID <= wire.MaxPlayers || slices.Contains(r.skipped, id)
}

// skipIDs keeps newcomers from the ids that another host has given out. A follower
// reports those, so the jump is bounded to keep it from using the ids up.
func (r *roster) skipIDs(last PeerID) {
	for n := 0; n < wire.MaxPlayers && r.lastID < last; n++ {
		r.lastID++
		r.skipped = append(r.skipped[max(0, len(r.skipped)-wire.MaxRoster):], r.lastID)
	}
}
