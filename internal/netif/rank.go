package netif

import (
	"bytes"
	"cmp"
	"math"
	"net"
	"slices"
	"strings"
)

// How interfaces' names start, in lower case. Names decide only what the flags and the routes leave open.
var (
	tunnelNames  = []string{"tun", "tap", "utun", "wg", "zt", "tailscale", "ham", "wireguard", "zerotier", "nordlynx"}
	virtualNames = []string{
		"docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "lxc", "lxd", "podman", "cni", "flannel", "bridge",
		"awdl", "llw", "vmware", "virtualbox",
	}
)

// On Windows these adapters have names such as "Ethernet 2", and only their hardware addresses give them away.
var (
	virtualBoxMAC = net.HardwareAddr{0x0a, 0x00, 0x27}
	tapWindowsMAC = net.HardwareAddr{0x00, 0xff}
)

// The kinds of interface, best first.
const (
	local          = iota // Ethernet or Wi-Fi, or a bridge to one
	internetTunnel        // a mobile network, PPPoE, or a VPN that carries everything
	private               // to containers, virtual machines or another VPN
)

func kindOf(nic net.Interface, hasDefaultRoute bool) int {
	name := strings.ToLower(nic.Name)
	startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	// A link without broadcast has no neighbours. WireGuard's are like that, whatever they are called.
	tunnel := nic.Flags&net.FlagBroadcast == 0 || nic.Flags&net.FlagPointToPoint != 0 ||
		bytes.HasPrefix(nic.HardwareAddr, tapWindowsMAC) || strings.Contains(name, "vpn") || slices.ContainsFunc(tunnelNames, startsName)
	switch {
	case hasDefaultRoute && tunnel:
		return internetTunnel
	case hasDefaultRoute:
		return local
	case tunnel || bytes.HasPrefix(nic.HardwareAddr, virtualBoxMAC) || slices.ContainsFunc(virtualNames, startsName):
		return private
	}
	return local
}

// A score is lowest for the address that a friend on the same network most likely reaches.
type score struct {
	unshareable bool
	noCarrier   bool
	kind        int
	linkLocal   bool
	ipv6        bool
	metric      uint64 // of its best default route
	notSource   bool   // that route sends from another address
}

func scoreOf(a Address, routes []defaultRoute) score {
	ip, nic := a.Prefix.Addr(), a.Interface
	s := score{
		unshareable: !a.Shareable(), noCarrier: nic.Flags&net.FlagRunning == 0,
		linkLocal: ip.IsLinkLocalUnicast(), ipv6: ip.Is6(), metric: math.MaxUint64,
	}
	hasDefaultRoute := false
	for _, r := range routes {
		if r.index != nic.Index {
			continue
		}
		hasDefaultRoute = true
		if r.ipv6 == s.ipv6 && r.metric < s.metric {
			s.metric, s.notSource = r.metric, r.source.IsValid() && r.source != ip
		}
	}
	s.kind = kindOf(nic, hasDefaultRoute)
	return s
}

func (s score) compare(t score) int {
	return cmp.Or(
		falseFirst(s.unshareable, t.unshareable),
		falseFirst(s.noCarrier, t.noCarrier),
		cmp.Compare(s.kind, t.kind),
		falseFirst(s.linkLocal, t.linkLocal),
		falseFirst(s.ipv6, t.ipv6),
		cmp.Compare(s.metric, t.metric),
		falseFirst(s.notSource, t.notSource),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func rank(found []Address, routes []defaultRoute) []Address {
	slices.SortStableFunc(found, func(a, b Address) int { return scoreOf(a, routes).compare(scoreOf(b, routes)) })
	return found
}
