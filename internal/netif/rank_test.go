package netif

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func shareable(list []Address) string {
	var texts []string
	for _, a := range list {
		if a.Shareable() {
			texts = append(texts, a.Prefix.String())
		}
	}
	return strings.Join(texts, " ")
}

func TestRoutesAndFlagsComeBeforeNames(t *testing.T) {
	const (
		tunnel   = net.FlagUp | net.FlagRunning
		ethernet = tunnel | net.FlagBroadcast
	)
	nic := func(index int, name, prefix string, flags net.Flags, mac ...byte) Address {
		return Address{net.Interface{Index: index, Name: name, Flags: flags, HardwareAddr: mac}, netip.MustParsePrefix(prefix)}
	}
	for name, c := range map[string]struct {
		found  []Address
		routes []defaultRoute
		want   string
	}{
		"no routes": {
			[]Address{
				nic(1, "lo", "127.0.0.1/8", tunnel|net.FlagLoopback), nic(2, "eth0", "10.0.0.2/8", ethernet&^net.FlagRunning),
				nic(3, "docker0", "172.17.0.1/16", ethernet), nic(4, "Ethernet 2", "192.168.56.1/24", ethernet, 0x0a, 0, 0x27, 0, 0, 1),
				nic(5, "wlan0", "fe80::1/64", ethernet), nic(5, "wlan0", "2001:db8::1/64", ethernet), nic(5, "wlan0", "192.168.1.10/24", ethernet),
			},
			nil, "192.168.1.10/24 2001:db8::1/64 172.17.0.1/16 192.168.56.1/24 10.0.0.2/8",
		},
		"Hyper-V's switch holds the real network": {
			[]Address{nic(1, "vEthernet (WSL)", "172.20.0.1/20", ethernet), nic(2, "Ethernet 3", "10.5.0.1/24", ethernet), nic(3, "vEthernet (External)", "192.168.0.5/24", ethernet)},
			[]defaultRoute{{index: 3, metric: 25}}, "192.168.0.5/24 10.5.0.1/24 172.20.0.1/20",
		},
		"VPNs take the default route": {
			[]Address{
				nic(1, "Mullvad", "10.64.0.2/32", tunnel), nic(2, "Ethernet 2", "10.8.0.2/24", ethernet, 0, 0xff, 1, 2, 3, 4),
				nic(3, "Work VPN", "10.9.0.2/24", ethernet), nic(4, "Wi-Fi", "192.168.0.5/24", ethernet),
			},
			[]defaultRoute{{index: 1}, {index: 2, metric: 1}, {index: 3, metric: 2}}, "192.168.0.5/24 10.64.0.2/32 10.8.0.2/24 10.9.0.2/24",
		},
		"a mobile network is all there is": {
			[]Address{nic(1, "docker0", "172.17.0.1/16", ethernet), nic(2, "ppp0", "100.64.0.9/32", tunnel|net.FlagPointToPoint)},
			[]defaultRoute{{index: 2}}, "100.64.0.9/32 172.17.0.1/16",
		},
		"each family has its own route": {
			[]Address{nic(1, "en0", "10.0.0.2/24", ethernet), nic(1, "en0", "2001:db8::1/64", ethernet), nic(2, "en1", "10.0.1.2/24", ethernet)},
			[]defaultRoute{{index: 1, ipv6: true}, {index: 2, metric: 9}}, "10.0.1.2/24 10.0.0.2/24 2001:db8::1/64",
		},
	} {
		ranked := rank(c.found, c.routes)
		if got := shareable(ranked); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if !slices.IsSortedFunc(ranked, func(a, b Address) int { return falseFirst(!a.Shareable(), !b.Shareable()) }) {
			t.Errorf("%s: loopback or a link-local address comes before a better one: %v", name, ranked)
		}
	}
}
