package p2pnet

import (
	"errors"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// playerList keeps a client's roster in step with what its host says.
type playerList struct {
	env    *env
	roster *roster
	mail   *mailbox
	calls  *callTable
}

// adopt takes the session as a welcome describes it.
func (p *playerList) adopt(w *wire.Welcome) {
	p.roster.self, p.roster.session, p.roster.epoch = PeerID(w.You), w.Session, w.Epoch
	_ = p.onRules(&w.Rules) // it never fails
	for _, e := range w.Members {
		p.update(e)
	}
}

func (p *playerList) onRules(r *wire.Rules) error {
	r.AnySurvivor = r.AnySurvivor || p.env.rules.AnySurvivor // an heir of the first release does not pass it on
	p.env.rules, p.roster.lastID = *r, max(p.roster.lastID, PeerID(r.LastID))
	return nil
}

func (p *playerList) onMember(e *wire.Entry) error {
	if len(p.roster.members) >= wire.MaxRoster && p.roster.get(PeerID(e.ID)) == nil {
		return errors.New("the roster is too long")
	}
	p.update(*e)
	return nil
}

// update takes the host's word on a player: new, away, back, or at new addresses.
func (p *playerList) update(e wire.Entry) {
	m, other := p.roster.get(PeerID(e.ID)), PeerID(e.ID) != p.roster.self
	if m == nil {
		m = memberOf(e)
		p.roster.add(m)
		if other {
			p.mail.notify(&notice{kind: noticeJoin, peer: m.Peer})
		}
	}
	m.adopt(&e, p.roster.hostID())
	if m.Away != e.Away && other {
		p.roster.setAway(m, e.Away)
	}
}

func (p *playerList) onRestart(r *wire.Restarted) error {
	if m := p.roster.get(PeerID(r.Peer)); m != nil && m.ID != p.roster.self {
		p.mail.notify(&notice{kind: noticeRestart, peer: m.Peer})
	}
	return nil
}

func (p *playerList) onLeft(f *wire.Farewell) error {
	id := PeerID(f.Peer)
	if id == p.roster.self || id == p.roster.hostID() {
		return wire.ErrMalformed
	}
	if m := p.roster.get(id); m != nil {
		p.forget(m, reasonOf(f))
	}
	return nil
}

// changeHost forgets the old host, which went for the given reason, and whoever the new host does not list.
func (p *playerList) changeHost(w *wire.Welcome, why DisconnectError, merged bool) {
	listed := func(m *member) bool { // the key must match too: an heir that missed a join may have given the id to another
		return slices.ContainsFunc(w.Members, func(e wire.Entry) bool { return PeerID(e.ID) == m.ID && e.Key == m.Key })
	}
	switch old := p.roster.get(p.roster.hostID()); {
	case !merged:
		p.forget(old, why)
	case listed(old) || old.ID == p.roster.self: // the host that yielded is a player on the winning side
		old.link = nil
	default:
		p.forget(old, DisconnectError{ReasonReplaced, "it yielded to another host"})
	}
	for _, m := range slices.Clone(p.roster.members) {
		if m.ID != p.roster.self && !m.gone && !listed(m) {
			p.forget(m, DisconnectError{Reason: ReasonLeft})
		}
	}
}

// remove takes a player out of the roster without telling the game.
func (p *playerList) remove(m *member, why DisconnectError) {
	p.roster.former.add(p.roster.whereabouts(m), why.Reason)
	p.roster.remove(m)
}

func (p *playerList) forget(m *member, why DisconnectError) {
	p.remove(m, why)
	p.mail.notify(&notice{kind: noticeLeave, peer: m.Peer, why: why})
	p.calls.failTo(m.ID)
}
