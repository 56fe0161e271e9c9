package p2pnet

import "github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"

// NeedRevision says, on the host, that the session now has state which a peer below that [Session.Revision] would
// drop. For the rest of the session such a player is left out of the succession while another could take over.
// Systems such as the world call it for themselves. On a client it does nothing.
func (s *Session) NeedRevision(revision int) {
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

// reviewHeirs passes over the players who could not hold the session's state, for as long as one who could is within
// reach. They are announced as unable to host, so that peers of the first release agree on the succession.
func (g *guestList) reviewHeirs() {
	needs, r := g.env.rules.HeirNeeds, g.roster
	if needs == 0 {
		return
	}
	holdsState := func(m *member) bool { return m.features&needs == needs }
	other := r.find(func(m *member) bool {
		return m.ID != r.self && m.canHost && holdsState(m) && !m.Away && len(m.addrs) > 0
	})
	for _, m := range r.members {
		if passedOver := other != nil && m.ID != r.self && m.canHost && !holdsState(m); passedOver != m.passedOver && !m.gone {
			m.passedOver = passedOver
			g.announce(wire.Control(wire.KindMember, m.entry()), nil)
		}
	}
}
