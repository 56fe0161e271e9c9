package netif

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"unsafe"
)

// defaultRoutes reads the main table, or returns nothing where that is denied.
func defaultRoutes() []defaultRoute {
	table, _ := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_UNSPEC)
	messages, _ := syscall.ParseNetlinkMessage(table)
	var routes []defaultRoute
	for _, m := range messages {
		if m.Header.Type != syscall.RTM_NEWROUTE || len(m.Data) < syscall.SizeofRtMsg {
			continue
		}
		header := (*syscall.RtMsg)(unsafe.Pointer(&m.Data[0]))
		isIP := header.Family == syscall.AF_INET || header.Family == syscall.AF_INET6
		if isIP && header.Dst_len == 0 && header.Table == syscall.RT_TABLE_MAIN && header.Type == syscall.RTN_UNICAST {
			routes = append(routes, parseRoute(&m, header.Family == syscall.AF_INET6))
		}
	}
	return routes
}

func parseRoute(m *syscall.NetlinkMessage, ipv6 bool) defaultRoute {
	r := defaultRoute{ipv6: ipv6}
	attributes, _ := syscall.ParseNetlinkRouteAttr(m)
	for _, a := range attributes {
		switch kind := a.Attr.Type; {
		case kind == syscall.RTA_OIF && len(a.Value) == 4:
			r.index = int(binary.NativeEndian.Uint32(a.Value))
		case kind == syscall.RTA_MULTIPATH && len(a.Value) >= syscall.SizeofRtNexthop: // the first of several gateways
			r.index = int((*syscall.RtNexthop)(unsafe.Pointer(&a.Value[0])).Ifindex)
		case kind == syscall.RTA_PRIORITY && len(a.Value) == 4:
			r.metric = uint64(binary.NativeEndian.Uint32(a.Value))
		case kind == syscall.RTA_PREFSRC:
			r.source, _ = netip.AddrFromSlice(a.Value)
		}
	}
	return r
}
