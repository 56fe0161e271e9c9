// Package lookup resolves the address of a server that a user named, and finds the address at which it answers.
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

// perFamily is how many of a name's IPv4 addresses are tried, and how many of its IPv6 ones.
const perFamily = 4

// Server resolves IP, IP:PORT, NAME or NAME:PORT. A malformed address gives a *net.AddrError.
func Server(ctx context.Context, text string, defaultPort uint16) ([]netip.AddrPort, error) {
	server, err := address.Parse(text, defaultPort)
	host, port := server.Host, server.Port
	if err != nil || port == 0 || host == "" {
		return nil, &net.AddrError{Addr: strconv.Quote(text), Err: "want HOST or HOST:PORT, with a port from 1 to 65535"}
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if !oneMachine(ip.Unmap()) {
			return nil, &net.AddrError{Addr: text, Err: "not the address of one machine"}
		}
		return []netip.AddrPort{netip.AddrPortFrom(ip.Unmap(), port)}, nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", host, err)
	}
	addrs := choose(ips, port)
	if len(addrs) == 0 { // a DNS filter answers 0.0.0.0
		return nil, fmt.Errorf("finding %s: %v is not the address of one machine", host, ips)
	}
	return addrs, nil
}

func oneMachine(ip netip.Addr) bool { return !ip.WithZone("").IsUnspecified() && !ip.IsMulticast() }

// choose puts IPv4 first, which a join code can hold.
func choose(ips []netip.Addr, port uint16) []netip.AddrPort {
	var v4, v6 []netip.AddrPort
	for _, ip := range ips {
		addr, family := netip.AddrPortFrom(ip.Unmap(), port), &v6
		if addr.Addr().Is4() {
			family = &v4
		}
		if oneMachine(addr.Addr()) && len(*family) < perFamily && !slices.Contains(*family, addr) {
			*family = append(*family, addr)
		}
	}
	return append(v4, v6...)
}
