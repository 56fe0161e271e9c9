package p2pnet

import (
	"log/slog"
	"net/netip"

	"github.com/p2pnet/p2pnet/internal/netif"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
)

// Interface is one of this machine's addresses.
type Interface struct {
	Name string
	Addr netip.Addr
}

// Interfaces lists the addresses that friends might reach, the likeliest first: real networks before VPNs and virtual
// machines, IPv4 before IPv6, and then by the default route. With no network it lists loopback. So it does
// if the system refuses to list them, and a session then gives the cause to [Config.Logger].
func Interfaces() []Interface {
	found, _ := listInterfaces()
	return found
}

func listInterfaces() (found []Interface, err error) {
	addrs, err := netif.List()
	for _, a := range addrs {
		if a.Shareable() {
			found = append(found, Interface{a.Interface.Name, a.Prefix.Addr()})
		}
	}
	if len(found) == 0 {
		found = []Interface{{"loopback", netip.AddrFrom4([4]byte{127, 0, 0, 1})}}
	}
	return found, err
}

// localAddrs lists where a socket can be reached.
func localAddrs(bound netip.AddrPort, log *slog.Logger) []netip.AddrPort {
	if !bound.Addr().IsUnspecified() {
		return endpoint.Merge([]netip.AddrPort{bound})
	}
	nics, err := listInterfaces()
	if err != nil {
		log.Warn("this machine's address is unknown; set Config.Advertise", "error", err)
	}
	var addrs []netip.AddrPort
	for _, nic := range nics {
		if nic.Addr.Is4() || bound.Addr().Is6() {
			addrs = append(addrs, netip.AddrPortFrom(nic.Addr, bound.Port()))
		}
	}
	return endpoint.Merge(addrs)
}
