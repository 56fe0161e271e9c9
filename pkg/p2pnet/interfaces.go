package p2pnet

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
)

// Interface is one of this machine's addresses.
type Interface struct {
	Name string
	Addr netip.Addr
}

// Interfaces lists the addresses that friends might reach, the likeliest first: real
// networks before VPNs and virtual machines, IPv4 before IPv6. With no network it lists loopback.
func Interfaces() []Interface {
	var found []candidateInterface
	nics, _ := net.Interfaces() // a machine that cannot list them is treated as having none
	for _, nic := range nics {
		addrs, _ := nic.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found = append(found, candidateInterface{Interface{nic.Name, prefix.Addr().Unmap()}, nic.Flags, nic.HardwareAddr})
			}
		}
	}
	return rankInterfaces(found)
}

type candidateInterface struct {
	Interface
	flags net.Flags
	mac   net.HardwareAddr
}

// Names, in lower case, that containers, virtual machines and VPNs give their interfaces.
var virtualPrefixes = []string{
	"docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "lxc", "lxd", "podman", "cni", "flannel", "bridge",
	"tun", "tap", "utun", "wg", "zt", "tailscale", "ham", "awdl", "llw", "vmware", "virtualbox", "wireguard",
	"zerotier", "nordlynx",
}

// On Windows, VirtualBox's host-only adapter has a name such as "Ethernet 2", and only its address gives it away.
var virtualBoxMAC = net.HardwareAddr{0x0a, 0x00, 0x27}

func (c candidateInterface) isVirtual() bool {
	name := strings.ToLower(c.Name)
	return c.flags&net.FlagPointToPoint != 0 || strings.Contains(name, "vpn") || bytes.HasPrefix(c.mac, virtualBoxMAC) ||
		slices.ContainsFunc(virtualPrefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}

// penalty is lowest for the address that a friend on the same network most likely reaches.
func (c candidateInterface) penalty() int {
	penalty := 0
	if c.Addr.Is6() {
		penalty++
	}
	if c.Addr.IsLinkLocalUnicast() {
		penalty += 2
	}
	if c.isVirtual() {
		penalty += 4
	}
	if c.flags&net.FlagRunning == 0 {
		penalty += 8
	}
	return penalty
}

func rankInterfaces(found []candidateInterface) []Interface {
	slices.SortStableFunc(found, func(a, b candidateInterface) int { return cmp.Compare(a.penalty(), b.penalty()) })
	var ranked []Interface
	for _, c := range found {
		if c.flags&net.FlagUp != 0 && c.flags&net.FlagLoopback == 0 && (c.Addr.IsGlobalUnicast() || c.Addr.Is4() && c.Addr.IsLinkLocalUnicast()) {
			ranked = append(ranked, c.Interface)
		}
	}
	if len(ranked) == 0 {
		return []Interface{{"loopback", netip.AddrFrom4([4]byte{127, 0, 0, 1})}}
	}
	return ranked
}

// localAddrs lists where a socket can be reached.
func localAddrs(bound netip.AddrPort) []netip.AddrPort {
	if !bound.Addr().IsUnspecified() {
		return endpoint.Merge([]netip.AddrPort{bound})
	}
	var addrs []netip.AddrPort
	for _, nic := range Interfaces() {
		if nic.Addr.Is4() || bound.Addr().Is6() {
			addrs = append(addrs, netip.AddrPortFrom(nic.Addr, bound.Port()))
		}
	}
	return endpoint.Merge(addrs)
}
