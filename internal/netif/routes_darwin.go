package netif

import (
	"golang.org/x/net/route"
	"golang.org/x/sys/unix"
)

// defaultRoutes returns nothing if the table cannot be read.
func defaultRoutes() []defaultRoute {
	table, _ := route.FetchRIB(unix.AF_UNSPEC, route.RIBTypeRoute, 0)
	messages, _ := route.ParseRIB(route.RIBTypeRoute, table)
	var routes []defaultRoute
	for _, message := range messages {
		m, ok := message.(*route.RouteMessage)
		if !ok || m.Flags&unix.RTF_UP == 0 || m.Flags&unix.RTF_HOST != 0 || len(m.Addrs) <= unix.RTAX_NETMASK {
			continue
		}
		destination, mask := m.Addrs[unix.RTAX_DST], m.Addrs[unix.RTAX_NETMASK]
		if !isZero(destination) || mask != nil && !isZero(mask) {
			continue
		}
		// There are no metrics. Every interface but the primary one has a route that is scoped to it.
		r := defaultRoute{index: m.Index, ipv6: destination.Family() == unix.AF_INET6}
		if m.Flags&unix.RTF_IFSCOPE != 0 {
			if m.Flags&unix.RTF_GATEWAY == 0 { // as on the bridge to virtual machines
				continue
			}
			r.metric = 1
		}
		routes = append(routes, r)
	}
	return routes
}

func isZero(addr route.Addr) bool {
	switch addr := addr.(type) {
	case *route.Inet4Addr:
		return addr.IP == [4]byte{}
	case *route.Inet6Addr:
		return addr.IP == [16]byte{}
	}
	return false
}
