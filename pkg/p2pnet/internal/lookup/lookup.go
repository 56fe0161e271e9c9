// Package lookup resolves the address of a server that a user named.
package lookup

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/p2pnet/p2pnet/internal/address"
)

// Server resolves IP, IP:PORT, NAME or NAME:PORT. It prefers IPv4, which a
// join code can hold. A malformed address gives a *net.AddrError.
func Server(ctx context.Context, text string, defaultPort uint16) (netip.AddrPort, error) {
	server, err := address.Parse(text, defaultPort)
	host, port := server.Host, server.Port
	if err != nil || port == 0 || host == "" {
		return netip.AddrPort{}, &net.AddrError{Addr: strconv.Quote(text), Err: "want HOST or HOST:PORT, with a port from 1 to 65535"}
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.IsUnspecified() || ip.IsMulticast() {
			return netip.AddrPort{}, &net.AddrError{Addr: text, Err: "not the address of one machine"}
		}
		return netip.AddrPortFrom(ip.Unmap(), port), nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("finding %s: %w", host, err)
	}
	best := max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))
	return netip.AddrPortFrom(ips[best].Unmap(), port), nil
}
