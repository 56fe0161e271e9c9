package p2pnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Resolver is implemented by a transport whose addresses are not IP addresses.
// If the first transport has it, it interprets [Join]'s target; any other does if the target is one of its addresses.
//
// A transport has an endpoint if Resolve turns the String of its LocalAddr back into an address with the same String.
// The endpoint is then in the invite and the roster, and a peer on that transport can become the host. It must
// be able to dial and to accept at any time, print each peer's address the same way everywhere, and keep
// to the limits of a [joincode.Endpoint]. Resolve may be called from any goroutine, and must not block.
//
// A transport that wraps another can pass its resolver on with a method Unwrap() net.PacketConn.
type Resolver interface {
	Resolve(target string) (net.Addr, error)
}

// portOf finds out what a transport can do.
func portOf(conn net.PacketConn) *endpoint.Port {
	local, resolver := conn.LocalAddr(), sock.ResolverOf(conn)
	_, udp := local.(*net.UDPAddr)
	port := &endpoint.Port{UDP: udp}
	if udp || local == nil || resolver == nil || address.CheckEndpoint(local.Network(), local.String()) != nil {
		return port
	}
	if again, err := resolver.Resolve(local.String()); err == nil && again != nil && again.String() == local.String() {
		port.Self, port.Resolver = wire.Endpoint{Network: local.Network(), Address: local.String()}, resolver
	}
	return port
}

// destination is the host that a joiner dials.
type destination struct {
	addrs     []sock.Addr // on the first transport
	endpoints []wire.Endpoint
	hostKey   Key // zero accepts any host
}

func (d *destination) routes(own *endpoint.Own) []endpoint.Route {
	var routes []endpoint.Route
	for _, addr := range d.addrs {
		routes = append(routes, endpoint.Route{Port: own.Socket, Addr: addr})
	}
	return append(routes, own.EndpointRoutes(d.endpoints)...)
}

// A targetReader turns Join's target into a destination that the joiner's transports can reach.
type targetReader struct {
	first    Resolver         // of the first transport, if it has one
	dialsIP  bool             // the first transport takes IP addresses
	networks []*endpoint.Port // the transports that have an endpoint
}

func resolveTarget(ctx context.Context, target string, cfg *Config) (*destination, error) {
	r := targetReader{dialsIP: true}
	for _, conn := range cfg.allTransports() {
		if port := portOf(conn); port.Resolver != nil {
			r.networks = append(r.networks, port)
		}
	}
	if len(cfg.Transports) > 0 {
		r.first = sock.ResolverOf(cfg.Transports[0])
		_, udp := cfg.Transports[0].LocalAddr().(*net.UDPAddr)
		r.dialsIP = udp || r.first == nil
	}
	to, err := r.read(ctx, target)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadTarget, err)
	}
	return to, nil
}

func (r *targetReader) read(ctx context.Context, target string) (*destination, error) {
	trimmed := strings.TrimSpace(target)
	invite, inviteErr := joincode.Parse(trimmed)
	if slices.ContainsFunc(invite.Endpoints, func(e joincode.Endpoint) bool { return r.on(e.Network) != nil }) {
		return r.readInvite(invite)
	}
	network := address.NetworkOf(target)
	if port := r.on(network); port != nil {
		return resolveOn(port, trimmed)
	}
	var firstErr error
	if r.first != nil {
		var addr net.Addr
		addr, firstErr = r.first.Resolve(target)
		if firstErr == nil {
			return &destination{addrs: []sock.Addr{sock.AddrOf(addr)}}, nil
		}
	}
	switch {
	case inviteErr == nil && (firstErr == nil || len(r.networks) > 0):
		return r.readInvite(invite)
	case network != "":
		return nil, fmt.Errorf("%s needs a transport for %s, and this peer has none", trimmed, network)
	}
	// Another transport may take any text for one of its addresses, but a valid IP address and port is UDP's.
	_, notIP := netip.ParseAddrPort(trimmed)
	for _, port := range r.networks {
		if to, err := resolveOn(port, trimmed); err == nil && (notIP != nil || !r.dialsIP) {
			return to, nil
		}
	}
	if firstErr != nil {
		return nil, firstErr
	}
	invite, err := parseTarget(ctx, trimmed)
	if err != nil {
		return nil, err
	}
	return r.readInvite(invite)
}

// on returns the transport that has an endpoint on a network, or nil.
func (r *targetReader) on(network string) *endpoint.Port {
	if i := slices.IndexFunc(r.networks, func(p *endpoint.Port) bool { return p.Self.Network == network }); i >= 0 {
		return r.networks[i]
	}
	return nil
}

func resolveOn(port *endpoint.Port, target string) (*destination, error) {
	addr, err := port.Resolver.Resolve(target)
	if err != nil {
		return nil, err
	}
	if addr == nil || addr.String() == "" {
		return nil, fmt.Errorf("%q is no address on %s", target, port.Self.Network)
	}
	return &destination{endpoints: []wire.Endpoint{{Network: port.Self.Network, Address: addr.String()}}}, nil
}

// readInvite keeps the ways that this peer has a transport for.
func (r *targetReader) readInvite(invite joincode.Invite) (*destination, error) {
	to := &destination{hostKey: invite.HostKey}
	var needed []string
	for _, addr := range invite.Addrs {
		switch ip := addr.Addr().Unmap().WithZone(""); {
		case ip.IsUnspecified() || ip.IsMulticast() || ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
			return nil, fmt.Errorf("%v is not the address of one machine", ip)
		case r.dialsIP:
			to.addrs = append(to.addrs, sock.AddrOfIP(addr))
		default:
			needed = []string{"UDP"}
		}
	}
	for _, e := range invite.Endpoints {
		if r.on(e.Network) != nil {
			to.endpoints = append(to.endpoints, wire.Endpoint{Network: e.Network, Address: e.Address})
		}
		needed = append(needed, e.Network)
	}
	if len(to.addrs)+len(to.endpoints) == 0 {
		return nil, fmt.Errorf("the host is reached by %s, and this peer has no such transport", strings.Join(needed, " or "))
	}
	return to, nil
}

func parseTarget(ctx context.Context, target string) (joincode.Invite, error) {
	if !strings.ContainsAny(target, ".:") {
		return joincode.Parse(target)
	}
	if strings.Contains(target, "://") {
		return joincode.Invite{}, fmt.Errorf("%q is a URL, which needs a WebSocket transport", target)
	}
	server, err := address.Parse(target, 0)
	if err != nil {
		return joincode.Invite{}, err
	}
	if !server.HasPort || server.Host == "" {
		return joincode.Invite{}, fmt.Errorf("%q is not a code, IP:PORT, [IPv6]:PORT or NAME:PORT", target)
	}
	if server.Port == 0 {
		return joincode.Invite{}, fmt.Errorf("the port in %q is not a number from 1 to 65535", target)
	}
	ips, err := lookUp(ctx, server.Host)
	var invite joincode.Invite
	for _, ip := range ips[:min(len(ips), wire.MaxAddrs)] {
		invite.Addrs = append(invite.Addrs, netip.AddrPortFrom(ip, server.Port))
	}
	return invite, err
}

func lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ip, err := netip.ParseAddr(host)
	if err == nil {
		return []netip.Addr{ip}, nil
	}
	if strings.Trim(host, "0123456789.") == "" { // a mistyped address, not a name
		return nil, err
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
