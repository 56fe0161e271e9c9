package ws

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the reverse proxies whose word a server takes for a client's address.
type proxies []netip.Prefix

func (p proxies) contain(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	mapped := netip.AddrFrom16(ip.As16())
	return ip.IsValid() && slices.ContainsFunc(p, func(prefix netip.Prefix) bool {
		return prefix.Contains(ip) || prefix.Addr().Is4In6() && prefix.Contains(mapped)
	})
}

// clientOf returns where a request comes from. Each proxy appends the address that it saw to
// X-Forwarded-For, so the list is read from its end, and only as far as trusted proxies wrote it.
// No other header counts: a proxy passes on those that it does not set, as the client wrote them.
func (p proxies) clientOf(r *http.Request) netip.AddrPort {
	client := originOf(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, text := range slices.Backward(hops) {
		hop, ok := parseHop(strings.TrimSpace(text))
		if !ok || !p.contain(client.Addr()) {
			break
		}
		client = hop
	}
	return client
}

// parseHop reads an IP address, which some proxies write with its port or in brackets.
func parseHop(text string) (netip.AddrPort, bool) {
	hop, err := netip.ParseAddrPort(text)
	if err != nil {
		ip, _ := netip.ParseAddr(strings.Trim(text, "[]"))
		hop = netip.AddrPortFrom(ip, 0)
	}
	return netip.AddrPortFrom(hop.Addr().Unmap().WithZone(""), hop.Port()), hop.Addr().IsValid()
}
