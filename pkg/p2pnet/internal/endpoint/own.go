package endpoint

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Own is where this peer can be reached.
type Own struct {
	Socket     *Port            // the first transport, which dials IP addresses
	Others     []*Port          // those that have an endpoint, which may include Socket
	Bound      netip.AddrPort   // its address; invalid if that is no IP address
	Local      []netip.AddrPort // that address or, for a wildcard, the interfaces', best first
	Configured []netip.AddrPort // replaces Local

	lent []*[]netip.AddrPort // by a relay or a router, the latest first
}

// WithPort returns a copy of addrs in which port 0 is the socket's.
func (o *Own) WithPort(addrs []netip.AddrPort) []netip.AddrPort {
	addrs = slices.Clone(addrs)
	for i, addr := range addrs {
		port := addr.Port()
		if port == 0 {
			port = o.Bound.Port()
		}
		addrs[i] = netip.AddrPortFrom(addr.Addr().Unmap(), port)
	}
	return addrs
}

// Advertise adds addresses that something else has lent to this peer, until withdraw is called.
// set replaces them, and leaves them in their place among the others.
func (o *Own) Advertise(addrs []netip.AddrPort) (set func([]netip.AddrPort), withdraw func()) {
	lent := o.WithPort(addrs)
	o.lent = slices.Insert(o.lent, 0, &lent)
	set = func(addrs []netip.AddrPort) { lent = o.WithPort(addrs) }
	return set, func() {
		o.lent = slices.DeleteFunc(o.lent, func(other *[]netip.AddrPort) bool { return other == &lent })
	}
}

// Advertised returns the lent addresses, which do not give away where this peer is.
func (o *Own) Advertised() []netip.AddrPort {
	var all []netip.AddrPort
	for _, addrs := range o.lent {
		all = Merge(all, *addrs)
	}
	return all
}

// Direct returns the addresses that are not lent. loopback says that the session never leaves this machine.
func (o *Own) Direct(loopback bool) []netip.AddrPort {
	switch {
	case len(o.Configured) > 0:
		return Merge(o.Configured)
	case loopback && o.Bound.Addr().IsUnspecified():
		return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), o.Bound.Port())}
	}
	return Merge(o.Local)
}

// Endpoints returns where this peer is on networks other than IP.
func (o *Own) Endpoints() []wire.Endpoint {
	var all []wire.Endpoint
	for _, p := range o.Others {
		if !p.Closed {
			all = append(all, p.Self)
		}
	}
	return Combine(all)
}

// Routes returns the ways from this peer's transports to another's place. See Port.Routes for near.
func (o *Own) Routes(to Place, near netip.AddrPort) []Route {
	return append(o.Socket.Routes(to.Addrs, near), o.EndpointRoutes(to.Endpoints)...)
}

// EndpointRoutes returns a route to each endpoint for whose network this peer has a transport.
func (o *Own) EndpointRoutes(endpoints []wire.Endpoint) []Route {
	var routes []Route
	for _, e := range endpoints {
		i := slices.IndexFunc(o.Others, func(p *Port) bool { return !p.Closed && p.Self.Network == e.Network })
		if i >= 0 && e.Address != "" {
			routes = append(routes, Route{o.Others[i], sock.Named(e.Network, e.Address, o.Others[i].Resolver)})
		}
	}
	return routes
}

// Attach notes a transport, in case it has an endpoint.
func (o *Own) Attach(p *Port) {
	if p.Self.Network != "" {
		o.Others = append(slices.DeleteFunc(o.Others, func(old *Port) bool { return old.Closed }), p)
	}
}
