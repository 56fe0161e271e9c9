package relay

import (
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	standbys      = 3 // heirs that hold a port
	checkInterval = 100 * time.Millisecond
	offerInterval = 5 * time.Second
)

// An offer is the relay's address, then a delegated credential.
var offerEvent = p2pnet.NewEvent[[]byte]("p2pnet.relay.offer", p2pnet.HostOnly)

func appendOffer(dst []byte, server netip.AddrPort, c credential) []byte {
	return c.append(appendAddr(dst, server))
}

func parseOffer(b []byte) (server netip.AddrPort, c credential, ok bool) {
	if len(b) < addrSize {
		return server, c, false
	}
	server = parseAddr(b)
	c, ok = parseCredential(b[addrSize:])
	return server, c, ok && server.Port() != 0 && !server.Addr().IsUnspecified() && !server.Addr().IsMulticast()
}

// heirs is a host's memory of whom it has offered the relay.
type heirs struct {
	offered      []p2pnet.PeerID
	check, renew time.Time
}

// offer sends the relay's address and a credential to the first peers in the succession. It does so when
// they change, and every offerInterval, since credentials expire and a restarted peer has lost its own.
func (h *heirs) offer(s *p2pnet.Session, l *link) {
	now := time.Now()
	if now.Before(h.check) || !s.IsHost() {
		return
	}
	h.check = now.Add(checkInterval)
	first := s.Succession()
	first = first[:min(len(first), standbys)]
	_, c := l.credentials()
	public := l.status().public
	if len(first) == 0 || !c.scope.delegated() || !public.IsValid() ||
		slices.Equal(first, h.offered) && now.Before(h.renew) {
		return
	}
	// The host may reach the relay by an address that others cannot.
	server := netip.AddrPortFrom(public.Addr(), l.serverAddr().Port())
	if offerEvent.Raise(s, p2pnet.To(first...), appendOffer(nil, server, c)) == nil {
		h.offered, h.renew = first, now.Add(offerInterval)
	}
}

// Standby prepares a joiner to become the host of a session that has a relay.
// While it is near the top of the succession, it holds a port of its own on
// the host's relay, with an expiring credential in place of the token. Votes
// reach it there, and as host it has that port in its code and prepares its
// own heirs. In a session without a relay or without migration, it does nothing.
//
// Call it once, after Join and before the first Update.
func Standby(s *p2pnet.Session) error {
	b := &standby{session: s}
	if err := offerEvent.On(s, b.take); err != nil {
		return err
	}
	s.OnUpdate(b.update)
	return nil
}

// standby is used only inside Update.
type standby struct {
	session *p2pnet.Session
	link    *link
	dialled time.Time
	check   time.Time
	heirs   heirs
}

func (b *standby) take(_ p2pnet.PeerID, offer []byte) {
	server, c, ok := parseOffer(offer)
	switch {
	case !ok:
	case b.link != nil && b.link.serverAddr() == server && b.inGroup(c):
		b.link.use(c)
	case time.Since(b.dialled) >= offerInterval/2: // a host cannot make us flood an address
		b.release()
		b.link, b.dialled = dial(b.session, server, newLeaseID("", server), instance{}, c), time.Now()
	}
}

func (b *standby) inGroup(c credential) bool {
	held, _ := b.link.credentials()
	return held.scope.group == c.scope.group
}

func (b *standby) update() {
	if b.link == nil {
		return
	}
	b.heirs.offer(b.session, b.link)
	if now := time.Now(); !now.Before(b.check) {
		b.check = now.Add(offerInterval)
		if slices.Index(b.session.Succession(), b.session.ID()) >= standbys {
			b.release()
		}
	}
}

func (b *standby) release() {
	if b.link != nil {
		b.link.close()
		b.link = nil
	}
}
