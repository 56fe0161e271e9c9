package p2pnet

import (
	"crypto/hmac"
	"crypto/sha256"
	"io"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
)

// inside has the methods that package system offers to the world, the lobby and voice. They are described there.
type inside struct{ *Session }

var _ addon.Session[PeerID, Target, Event[[]byte]] = inside{}

func init() {
	addon.Inside = func(session io.Closer) any {
		s, _ := session.(*Session)
		return inside{s}
	}
	addon.Advertise = func(session io.Closer, addrs ...netip.AddrPort) addon.Place {
		s, _ := session.(*Session)
		return s.advertise(addrs)
	}
	addon.Secret = func(session io.Closer, purpose string) []byte {
		s, _ := session.(*Session)
		identity := get(s, func(c *core) Identity { return c.env.cfg.Identity })
		mac := hmac.New(sha256.New, identity.static.Private[:])
		mac.Write([]byte(purpose))
		return mac.Sum(nil)
	}
}

func (s *Session) advertise(addrs []netip.AddrPort) addon.Place {
	change := func(edit func(c *core)) {
		s.pump(func(c *core) {
			edit(c)
			c.addrsChanged()
		})
	}
	set, withdraw := func([]netip.AddrPort) {}, func() {}
	change(func(c *core) { set, withdraw = c.env.own.Advertise(addrs) })
	return addon.Place{
		Set:      func(addrs ...netip.AddrPort) { change(func(*core) { set(addrs) }) },
		Withdraw: func() { change(func(*core) { withdraw() }) },
	}
}
