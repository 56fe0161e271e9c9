package p2pnet

import (
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/flow"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// router passes a message from the host to its recipients, whoever raised it.
type router struct {
	roster     *roster
	recipients []*member
	mark       uint64 // a member with this mark is in recipients already
}

// audience lists the others who get a message. The list is valid until the next call.
func (r *router) audience(m *message, rules Rule) []*member {
	list := r.recipients[:0]
	r.mark++
	add := func(to *member) {
		if to != nil && !to.gone && to.ID != r.roster.self && to.ID != m.From && to.mark != r.mark && (to.synced || rules&InSnapshot == 0) {
			to.mark = r.mark
			list = append(list, to)
		}
	}
	switch m.To.Kind {
	case wire.ToHost:
	case wire.ToOne:
		add(r.roster.get(m.To.One))
	case wire.ToMany:
		for _, id := range m.To.Many {
			add(r.roster.get(id))
		}
	case wire.ToAll, wire.ToOthers:
		for _, to := range r.roster.members {
			if !to.tool || to.synced {
				add(to)
			}
		}
	}
	r.recipients = list
	return list
}

// audienceIDs appends everyone who would get a message, the host too.
func (r *router) audienceIDs(ids []PeerID, m *message) []PeerID {
	for _, to := range r.audience(m, 0) {
		ids = append(ids, to.ID)
	}
	if self := r.roster.self; m.To.Includes(self, m.From, self) {
		ids = append(ids, self)
	}
	return ids
}

// forward sends a message to its other recipients. If it is reliable and came by a link, its bytes count against that link's window.
func (r *router) forward(m *message, rules Rule, origin *link) {
	var sender *flow.Account
	if origin != nil {
		sender = origin.lane(m.lane).flow
	}
	if rules&InSnapshot != 0 && m.lane != 0 { // its sender lacks the rule, and it must not overtake a snapshot
		defer func(came Lane) { m.lane = came }(m.lane)
		m.lane = 0
	}
	for _, to := range r.audience(m, rules) {
		switch {
		case m.Reliable() && to.holding && (m.lane == 0 || to.link == nil):
			to.hold(m)
		case to.link == nil:
		case m.Reliable() && sender != nil:
			to.link.lane(m.lane).charge(sender, to.link.send(m, rules))
		default:
			to.link.send(m, rules)
		}
	}
}

func (r *router) fullQueue(m *message, rules Rule, limit int) PeerID {
	for _, to := range r.audience(m, rules) {
		if to.ownQueue(m.lane) > limit {
			return to.ID
		}
	}
	return 0
}

func (r *router) queuedFor(id PeerID, lane Lane) int {
	if m := r.roster.get(id); m != nil {
		return m.ownQueue(lane)
	}
	return 0
}
