package endpoint

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Place is all the ways to dial one peer.
type Place struct {
	Addrs     []netip.AddrPort
	Endpoints []wire.Endpoint
}

// Equal reports whether two places list the same ways, in the same order.
func (p Place) Equal(other Place) bool {
	return slices.Equal(p.Addrs, other.Addrs) && slices.Equal(p.Endpoints, other.Endpoints)
}

// Known reports whether there is any address to dial.
func (p Place) Known() bool {
	return len(p.Addrs) > 0 || slices.ContainsFunc(p.Endpoints, func(e wire.Endpoint) bool { return e.Address != "" })
}

// With returns the place with an IP address and an endpoint in front. Either may be zero.
func (p Place) With(addr netip.AddrPort, e wire.Endpoint) Place {
	return Place{Prepend(addr, p.Addrs), Combine([]wire.Endpoint{e}, p.Endpoints)}
}

// Combine keeps the first valid endpoint on each network, for as long as they fit the roster.
func Combine(lists ...[]wire.Endpoint) []wire.Endpoint {
	var kept []wire.Endpoint
	for _, e := range slices.Concat(lists...) {
		taken := slices.ContainsFunc(kept, func(other wire.Endpoint) bool { return other.Network == e.Network })
		if !taken && wire.ValidEndpoints(append(slices.Clip(kept), e)) {
			kept = append(kept, e)
		}
	}
	return kept
}

// Hide keeps only the networks of endpoints.
func Hide(endpoints []wire.Endpoint) []wire.Endpoint {
	var hidden []wire.Endpoint
	for _, e := range endpoints {
		hidden = append(hidden, wire.Endpoint{Network: e.Network})
	}
	return hidden
}
