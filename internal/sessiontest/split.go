package sessiontest

import (
	"net/netip"
	"slices"
)

// Split drops all traffic between some peers and everyone else, until Heal.
func (r *Rig) Split(side ...*Peer) {
	inSide := func(addr netip.AddrPort) bool {
		return slices.ContainsFunc(side, func(p *Peer) bool { return p.LocalAddr().String() == addr.String() })
	}
	r.Network.Tap(func(from, to netip.AddrPort, _ []byte) bool { return inSide(from) == inSide(to) })
}

// Heal ends a Split.
func (r *Rig) Heal() { r.Network.Tap(nil) }
