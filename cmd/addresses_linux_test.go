package cmd

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

func TestHostWithTwoAddressesAnswersThroughANAT(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	for _, flags := range [][]string{{"--port", "7001"}, {"--port", "7002", "--sim", "delay=1ms"}} {
		var host *scripttest.Process
		h.Sandboxed("net", natlab.DenyBatches, func() {
			host = scripttest.Launch(t, exec.Command("p2pnet", append([]string{"host", "--json"}, flags...)...))
		})
		host.Await("listening")
		guest := h.join("a1", labSecondServer+":"+flags[1])
		everyoneHears("without the fast path", host, guest)
		host.Say("/sim delay=2ms")
		everyoneHears("on a simulated link", host, guest)
		everyoneHears("and again", host, guest)
	}
}

func TestCodeHoldsTheAddressOfTheDefaultRoute(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	for _, command := range []string{
		"link set eth0 down", "link set eth0 name vEthernet up", "route add default via 192.168.1.1 metric 9",
		"link add eth1 type veth peer name eth2", "address add 10.5.0.1/24 dev eth1", "link set eth1 up", "link set eth2 up",
	} {
		h.run("a1", "ip", strings.Fields(command)...).MustExit(0)
	}
	h.run("a1", "sh", "-c", "until ip link show vEthernet | grep -q 'state UP'; do sleep 0.05; done").MustExit(0)
	host := h.p2pnet("a1", "host")
	everyoneHears("at home", host, h.join("a2", host.Await("listening", "address=192.168.1.11:7777").Get("code")))
}

func TestDeniedListingOfInterfacesIsReported(t *testing.T) {
	t.Parallel()
	const cause = "cannot list the network interfaces"
	for command, want := range map[string]string{
		"host": cause, "host --verbose": "Config.Advertise", "relay": cause, "doctor --json": cause, "browse": cause,
	} {
		var p *scripttest.Process
		natlab.Sandboxed(t, func() {}, natlab.DenyListing, func() { p = scripttest.Launch(t, exec.Command("p2pnet", strings.Fields(command)...)) })
		p.AwaitText(want)
	}
}

func TestPlayersFindEachOtherWhereNetlinkIsDenied(t *testing.T) {
	t.Parallel()
	h := newHomes(t, natlab.Cone, natlab.Cone)
	var host *scripttest.Process
	h.Sandboxed("a1", natlab.DenyNetlink, func() { host = scripttest.Launch(t, exec.Command("p2pnet", "host", "--lan", "--json")) })
	host.Await("listening", "address=192.168.1.11:7777")
	h.p2pnet("a2", "browse").AwaitText("192.168.1.11:7777")
}
