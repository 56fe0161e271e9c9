package p2pnet

import (
	"io"

	"github.com/p2pnet/p2pnet/internal/tap"
)

func init() {
	tap.HandshakeHash = func(session io.Closer, peer uint32) (hash [32]byte, linked bool) {
		s, _ := session.(*Session)
		s.do(func(c *core) {
			if m := c.roster.get(PeerID(peer)); m != nil && m.link.open() {
				hash, linked = m.link.handshakeHash, true
			}
		})
		return hash, linked
	}
}
