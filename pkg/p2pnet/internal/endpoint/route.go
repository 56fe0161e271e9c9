// Package endpoint says where a peer can be reached, on any kind of network.
package endpoint

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Port is the core's side of a transport: the datagrams that wait to be written to it.
type Port struct {
	Number int
	Out    sock.Batch
	Closed bool
	UDP    bool           // it can send to an IP address
	Public netip.AddrPort // a relay's view of the session's socket

	// Self is where others dial this transport, if it is not UDP and they can. Resolver then reads their addresses.
	Self     wire.Endpoint
	Resolver sock.Resolver
}

// Route is a transport and an address on it.
type Route struct {
	Port *Port
	Addr sock.Addr
}

// Same reports whether two routes lead the same way.
func (r Route) Same(other Route) bool { return r.Port == other.Port && r.Addr.Key == other.Addr.Key }

// Send queues a datagram.
func (r Route) Send(packet []byte) {
	if !r.Port.Closed {
		r.Port.Out.Add(r.Addr, packet)
	}
}

type hasOrigin interface{ Origin() netip.AddrPort }

// Origin is the far end's IP address, even through a relay, or the zero value.
func (r Route) Origin() netip.AddrPort {
	if other, ok := r.Addr.Other.(hasOrigin); ok {
		origin := other.Origin()
		return netip.AddrPortFrom(origin.Addr().Unmap(), origin.Port())
	}
	return r.Addr.Key.IP
}

// Name tells people apart on a transport without IP addresses. It is empty for an address that should
// have an Origin but does not know it, since such a name may be new at each connection.
func (r Route) Name() string {
	if _, ok := r.Addr.Other.(hasOrigin); ok {
		return ""
	}
	return r.Addr.Key.Name
}

// Endpoint is the far end's address, if this transport can dial it by that, or the zero value.
func (r Route) Endpoint() wire.Endpoint {
	if r.Port.Self.Network == "" {
		return wire.Endpoint{}
	}
	return wire.Endpoint{Network: r.Port.Self.Network, Address: r.Addr.Key.Name}
}

// The kinds of route.
const (
	Direct    = "direct"
	Relay     = "relay"
	WebSocket = "websocket"
	Steam     = address.Steam
	Bluetooth = address.Bluetooth
)

// IsIndirect reports whether via is one of the kinds other than Direct.
func IsIndirect(via string) bool {
	return via == Relay || via == WebSocket || via == Steam || via == Bluetooth
}

// Via returns the route's kind, which a transport's addresses choose by their Network method.
func (r Route) Via() string {
	if r.Addr.Other != nil {
		if via := r.Addr.Other.Network(); IsIndirect(via) {
			return via
		}
	}
	return Direct
}

// Merge keeps the first wire.MaxAddrs distinct addresses that a datagram may be sent to.
func Merge(lists ...[]netip.AddrPort) []netip.AddrPort {
	var merged []netip.AddrPort
	for _, addr := range slices.Concat(lists...) {
		ip := addr.Addr().Unmap().WithZone("")
		addr = netip.AddrPortFrom(ip, addr.Port())
		unicast := ip.IsGlobalUnicast() || ip.IsLoopback() || ip.Is4() && ip.IsLinkLocalUnicast()
		if unicast && addr.Port() != 0 && len(merged) < wire.MaxAddrs && !slices.Contains(merged, addr) {
			merged = append(merged, addr)
		}
	}
	return merged
}

// Prepend is Merge with one address in front.
func Prepend(addr netip.AddrPort, rest []netip.AddrPort) []netip.AddrPort {
	return Merge([]netip.AddrPort{addr}, rest)
}

// Routes turns the addresses that another peer named into routes from p. near is an address known to
// lead to the session. Loopback addresses are used only if near is one too, and then no others are.
func (p *Port) Routes(addrs []netip.AddrPort, near netip.AddrPort) []Route {
	if !p.UDP {
		return nil
	}
	isLoopback := func(addr netip.AddrPort) bool { return addr.Addr().IsLoopback() }
	addrs = Merge(addrs)
	loopback := isLoopback(near) && slices.ContainsFunc(addrs, isLoopback)
	var routes []Route
	for _, addr := range addrs {
		if isLoopback(addr) == loopback {
			routes = append(routes, Route{p, sock.AddrOfIP(addr)})
		}
	}
	return routes
}
