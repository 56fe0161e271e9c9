package p2pnet

import (
	"errors"
	"net/netip"
)

// SetApprove replaces Config.Approve, also for those who are waiting. Nil admits everyone. A client sets it for when it
// becomes the host. To keep joiners waiting from [Host] until this call, give the Config an Approve that returns [ErrUndecided].
func (s *Session) SetApprove(approve func(Applicant) error) {
	s.do(func(c *core) { c.env.cfg.Approve = approve })
}

// askGame shows an applicant to Approve.
func (s *Session) askGame(a *applicant) {
	var verdict error
	if approve := get(s, func(c *core) func(Applicant) error { return c.env.cfg.Approve }); approve != nil {
		verdict = approve(Applicant{Name: a.Name, Key: a.Remote, Tool: a.Tool, Addr: a.from.Addr.Net(), Payload: string(a.Payload)})
	}
	if !errors.Is(verdict, ErrUndecided) {
		s.asHost(func(h *host) {
			h.door.decide(a, verdict)
			h.review()
		})
	}
}

// PeerAddr tells the host where a player or a tool is now: through a relay, that is the address that the relay sees.
// It is the zero value on a client, for a peer that is not connected, and on a transport without IP addresses.
func (s *Session) PeerAddr(id PeerID) (addr netip.AddrPort) {
	s.asHost(func(h *host) {
		if m := h.roster.get(id); m != nil && m.link != nil {
			addr = m.link.paths.Current.Origin()
		}
	})
	return addr
}
