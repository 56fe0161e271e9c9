package p2pnet

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

func (s inside) NeedRevision(revision int) {
	s.do(func(c *core) {
		if h := c.hosting(); h != nil && revision > 1 {
			h.guests.needFeatures(wire.Compact)
		}
	})
}

func (g *guestList) needFeatures(features wire.Features) {
	if rules := &g.env.rules; rules.Migrate && !rules.HeirNeeds.Has(features) {
		rules.HeirNeeds |= features
		g.announce(wire.Control(wire.KindRules, g.rules()), nil)
		g.reviewHeirs()
	}
}

// heirList keeps each player's standing up to date, and tells everyone. Those who are not heirs
// are announced as unable to host, so that peers of the first release agree on the succession.
type heirList struct {
	env    *env
	roster *roster

	// Scratch space for review.
	members   []*member
	players   []election.Player
	standings []election.Standing
	networks  []string // each has the bit of its place here, above ipNetwork
}

const ipNetwork election.Networks = 1

// reviewHeirs announces the members whose standing has changed, and those whose entry has changed otherwise.
func (g *guestList) reviewHeirs(changed ...*member) {
	for _, m := range g.heirs.review() {
		if !slices.Contains(changed, m) {
			changed = append(changed, m)
		}
	}
	for _, m := range changed {
		g.announce(wire.Control(wire.KindMember, m.entry()), nil)
	}
}

// review returns the members whose standing has changed.
func (h *heirList) review() (changed []*member) {
	if !h.env.rules.Migrate {
		return nil
	}
	h.describePlayers()
	h.standings = slices.Grow(h.standings[:0], len(h.players))[:len(h.players)]
	ranked := election.Rank(h.players, h.standings)
	for i, m := range h.members {
		standing := h.standings[i]
		if !ranked { // whoever comes back first may host
			standing = election.Heir
		}
		if standing != m.standing {
			m.setStanding(standing, h.roster.self)
			changed = append(changed, m)
		}
	}
	clear(h.members)
	return changed
}

func (h *heirList) describePlayers() {
	h.members, h.players, h.networks = h.members[:0], h.players[:0], h.networks[:0]
	for _, m := range h.roster.members {
		if !m.gone && !m.tool && !m.recorded && m.ID != h.roster.self {
			h.members, h.players = append(h.members, m), append(h.players, h.describe(m))
		}
	}
	if len(h.networks) == 0 { // with IP alone nothing tells heirs apart, and one without an address may yet get a relay's
		for i := range h.players {
			h.players[i].Likely = h.players[i].Possible
		}
	}
}

func (h *heirList) describe(m *member) election.Player {
	needs := h.env.rules.HeirNeeds
	p := election.Player{Away: m.Away, HoldsState: m.features&needs == needs, HasAddress: m.at.Known()}
	for _, e := range m.at.Endpoints {
		network := h.bit(e.Network)
		p.Possible.Dials |= network
		if e.Address != "" {
			p.Possible.Listens |= network
		}
	}
	p.Likely = p.Possible
	if !m.hasIP || h.isOffline(m) {
		return p
	}
	p.Possible.Dials, p.Possible.Listens = p.Possible.Dials|ipNetwork, p.Possible.Listens|ipNetwork
	if m.link == nil || m.link.paths.Current.Via != endpoint.Bluetooth { // Bluetooth works where there is no other network
		p.Likely.Dials |= ipNetwork
	}
	if len(m.at.Addrs) > 0 && (m.link == nil || m.link.paths.Current.Origin().IsValid() || len(m.reported.Advertised) > 0) {
		p.Likely.Listens |= p.Likely.Dials & ipNetwork
	}
	return p
}

// isOffline reports whether a member that came another way has a UDP socket, but no network for it.
func (h *heirList) isOffline(m *member) bool {
	leadsOut := func(addr netip.AddrPort) bool { return !addr.Addr().IsLoopback() }
	cameByIP := m.link == nil || m.link.paths.Current.Origin().IsValid()
	return !cameByIP && !h.env.rules.Loopback && len(m.at.Addrs) > 0 && !slices.ContainsFunc(m.at.Addrs, leadsOut)
}

// bit returns a network's bit, or none once they are used up.
func (h *heirList) bit(network string) election.Networks {
	i := slices.Index(h.networks, network)
	if i < 0 && len(h.networks) < 63 {
		i, h.networks = len(h.networks), append(h.networks, network)
	}
	if i < 0 {
		return 0
	}
	return ipNetwork << (i + 1)
}
