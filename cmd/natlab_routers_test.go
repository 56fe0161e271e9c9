package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// miniupnpd maps nothing unless it may report an unreserved address, which nothing here dials.
const labReported = "11.22.33.44"

// must runs shell commands on a machine.
func (h homes) must(machine, script string) {
	h.t.Helper()
	h.run(machine, "sh", "-ec", script).MustExit(0)
}

func (h homes) file(text string) string {
	path := filepath.Join(h.t.TempDir(), "file")
	must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// mappingDaemon serves one protocol on router A.
func (h homes) mappingDaemon(method string) *scripttest.Process {
	enable := "enable_upnp=no\nenable_natpmp=yes" // and PCP with it
	if method == "upnp" {
		enable = "enable_upnp=yes\nenable_natpmp=no\nfriendly_name=T\xe9l\xe9com"
	}
	config := h.file("ext_ifname=wan\nlistening_ip=lan\nsecure_mode=yes\next_ip=" + labReported + "\n" + enable +
		"\nuuid=00000000-0000-4000-8000-000000000001\nallow 1024-65535 192.168.1.0/24 1024-65535\n")
	return h.run("ra", "miniupnpd", "-d", "-f", config, "-P", config+".pid")
}

func mapsWhileHostRuns(method string) func(*testing.T) {
	return func(t *testing.T) {
		natlab.Need(t, "miniupnpd")
		h := newHomes(t, natlab.Symmetric, natlab.Cone)
		if method == "pcp" { // the first byte is the version
			h.must("ra", "nft add rule inet filter input udp dport 5351 @th,64,8 0 drop")
		}
		daemon := h.mappingDaemon(method)
		// The daemon opens its sockets some time before it answers.
		daemon.Until("doctor sees "+method, func() bool {
			report := h.p2pnet("a2", "doctor").Await("report")
			return report.Meets([]string{`checks~` + method + `[^}]*"name":"port_mapping","status":"ok"`})
		})
		forwards := func() bool {
			rules, err := h.Command("ra", "nft", "list", "ruleset").Output()
			daemon.Check(err)
			return strings.Contains(string(rules), "192.168.1.11")
		}

		// The host has a VPN that refuses multicast, and a proxy that is down.
		h.must("a1", `ip link add vpn type veth peer name far; ip addr add 10.8.0.2/24 dev vpn; ip link set vpn up; ip link set far up
			nft 'add table ip vpn; add chain ip vpn out { type filter hook output priority 0; }; add rule ip vpn out oifname vpn drop'`)
		host := h.run("a1", "env", "HTTP_PROXY=http://127.0.0.1:9", "NO_PROXY=", "no_proxy=", "p2pnet", "host", "--map-port", "--json")
		host.Await("listening", "address="+labReported+":7777")
		if !forwards() {
			t.Fatal("the router has no mapping")
		}
		everyoneHears("through the mapping", host, h.join("b1", labRouterA+":7777"))

		daemon.Kill()
		h.must("ra", "for chain in miniupnpd prerouting_miniupnpd postrouting_miniupnpd; do nft flush chain inet filter $chain; done")
		h.mappingDaemon(method)
		host.Until("the mapping is back", forwards)
		everyoneHears("after the router's restart", host, h.join("b1", labRouterA+":7777"))

		host.Check(host.Signal(syscall.SIGTERM))
		host.MustExit(exitDone)
		if forwards() {
			t.Fatal("the mapping outlived the host")
		}
	}
}

func newPublicAddress(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	h.relay()
	stun := labServer + ":7788"
	relayed, code := h.relayedHost("a1", "--stun", stun)
	inText := h.run("a1", "p2pnet", "host", "--stun", stun, "--port", "7779")
	inText.AwaitText("Join code")
	alone, oldCode := h.host("a2", "--stun", stun, "--port", "7778")
	const moved = "203.0.113.11"
	h.must("ra", fmt.Sprintf(`ip addr del %s/24 dev wan; ip addr add %s/24 dev wan; ip route add default via %s
		nft add rule inet filter prerouting iifname wan udp dport 7778 dnat ip to 192.168.1.12`, labRouterA, moved, labServer))

	relayed.Await("public_address", "method=stun", "address="+moved+":7777", "code="+code)
	everyoneHears("by the relay's code", relayed, h.join("b1", code))
	newCode := alone.Await("public_address", "address="+moved+":7778").Get("code")
	if newCode == oldCode {
		t.Fatal("the code has not changed")
	}
	everyoneHears("by the new code", alone, h.join("b1", newCode))
	inText.AwaitText("The public address is now " + moved + ":7779, and the code is")
}

func forwardedPortIsInTheCode(t *testing.T) {
	h := newHomes(t, natlab.Symmetric, natlab.Cone)
	h.relay()
	h.must("ra", "nft add rule inet filter prerouting iifname wan udp dport 7777 dnat ip to 192.168.1.11")
	doctor := h.p2pnet("a2", "doctor", "--stun", labServer+":7788")
	host, code := h.host("a1", "--stun", labServer+":7788")
	host.AwaitText("only if UDP port 7777 is forwarded")
	everyoneHears("through the forwarded port", host, h.join("b1", code))
	doctor.Await("report", "checks~changes ports")
}

func eachAddressIsTried(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	// Router B stands in for a machine that has only IPv6. Nothing has the address 203.0.113.3.
	h.must("net", "ip addr add 2001:db8::1/64 dev eth0 nodad")
	h.must("rb", "ip addr add 2001:db8::20/64 dev wan nodad; ip -4 addr flush dev wan; ip -4 addr flush dev lan; nft flush ruleset")
	hosts := h.file("203.0.113.3 relay.test\n" + labServer + " relay.test\n2001:db8::1 relay.test\n")
	h.relay()
	host := func(machine string, flags ...string) *scripttest.Process {
		// The mount is private to this process.
		return h.run(machine, "unshare", append([]string{"--mount", "sh", "-ec", `mount --bind "$0" /etc/hosts; exec p2pnet host --json "$@"`, hosts}, flags...)...)
	}
	byRelay, bySTUN := []string{"--relay", "relay.test", "--relay-token", "lab"}, []string{"--stun", "relay.test:7788", "--port", "7778"}
	for p, address := range map[*scripttest.Process]string{
		host("a1", byRelay...): "^" + labServer + ":2",
		host("a1", bySTUN...):  "^" + labRouterA + ":7778",
		host("rb", byRelay...): `^\[2001:db8::1\]:2`,
		host("rb", bySTUN...):  `^\[2001:db8::20\]:7778`,
	} {
		listening := p.Await("listening", "address~"+address)
		if strings.Contains(address, "db8") {
			everyoneHears("over IPv6", p, h.join("net", listening.Get("code")))
		}
	}
}
