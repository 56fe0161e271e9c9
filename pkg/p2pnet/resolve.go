package p2pnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Resolver is implemented by a transport whose addresses are not IP addresses.
// If the first transport has it, it interprets [Join]'s target.
type Resolver interface {
	Resolve(target string) (net.Addr, error)
}

func resolveTarget(ctx context.Context, target string, transports []net.PacketConn) ([]sock.Addr, Key, error) {
	if len(transports) > 0 {
		if resolver, ok := transports[0].(Resolver); ok {
			addr, err := resolver.Resolve(target)
			if err != nil {
				return nil, Key{}, fmt.Errorf("%w: %w", ErrBadTarget, err)
			}
			return []sock.Addr{sock.AddrOf(addr)}, Key{}, nil
		}
	}
	invite, err := parseTarget(ctx, strings.TrimSpace(target))
	if ctx.Err() != nil {
		return nil, Key{}, ctx.Err()
	}
	if err != nil {
		return nil, Key{}, fmt.Errorf("%w: %w", ErrBadTarget, err)
	}
	var addrs []sock.Addr
	for _, addr := range invite.Addrs {
		ip := addr.Addr().Unmap()
		if ip.IsUnspecified() || ip.IsMulticast() || ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}) {
			return nil, Key{}, fmt.Errorf("%w: %v is not the address of one machine", ErrBadTarget, ip)
		}
		addrs = append(addrs, sock.AddrOfIP(addr))
	}
	return addrs, invite.HostKey, nil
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
