package netif

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
)

func ip(t *testing.T, commands string) {
	t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
		return
	}
	// The kernel takes up to a second to notice a carrier.
	lacksCarrier := func(nic net.Interface) bool { return nic.Flags&net.FlagUp != 0 && nic.Flags&net.FlagRunning == 0 }
	for nics, _ := net.Interfaces(); slices.ContainsFunc(nics, lacksCarrier); nics, _ = net.Interfaces() {
		time.Sleep(10 * time.Millisecond)
	}
}

const twoNetworks = `link add eth0 type veth peer name vEthernet
	address add 10.0.0.2/8 dev eth0
	address add 192.168.1.2/24 dev vEthernet
	address add 192.168.1.3/25 dev vEthernet
	link set eth0 up
	link set vEthernet up`

func TestTheKernelsDefaultRouteChoosesTheAddress(t *testing.T) {
	for routes, want := range map[string]string{
		"": "10.0.0.2/8 192.168.1.2/24 192.168.1.3/25",
		"route add default via 192.168.1.1 table 7":                                      "10.0.0.2/8 192.168.1.2/24 192.168.1.3/25",
		"route add default via 192.168.1.1":                                              "192.168.1.2/24 192.168.1.3/25 10.0.0.2/8",
		"route add default via 192.168.1.1 src 192.168.1.3":                              "192.168.1.3/25 192.168.1.2/24 10.0.0.2/8",
		"route add default nexthop via 192.168.1.1 nexthop via 192.168.1.9":              "192.168.1.2/24 192.168.1.3/25 10.0.0.2/8",
		"route add default via 192.168.1.1 metric 9\nroute add default via 10.0.0.1":     "10.0.0.2/8 192.168.1.2/24 192.168.1.3/25",
		"route add default via 192.168.1.1\nroute add default via 10.0.0.1 metric 99999": "192.168.1.2/24 192.168.1.3/25 10.0.0.2/8",
	} {
		natlab.Isolated(t, func() {
			ip(t, twoNetworks+"\n"+routes+"\n")
			list, err := List()
			if got := shareable(list); err != nil || got != want {
				t.Errorf("%q: got %s, %v; want %s", routes, got, err, want)
			}
		})
	}
}

func TestAddressesAreFoundWhereNetlinkIsDenied(t *testing.T) {
	natlab.Sandboxed(t, func() { ip(t, twoNetworks+"\n") }, natlab.DenyNetlink, func() {
		if _, err := net.Interfaces(); !errors.Is(err, os.ErrPermission) {
			t.Errorf("the sandbox let netlink through: %v", err)
		}
		list, err := List()
		if got, want := shareable(list), "10.0.0.2/8 192.168.1.2/24 192.168.1.3/25"; err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestDeniedListingIsAnError(t *testing.T) {
	natlab.Sandboxed(t, func() {}, natlab.DenyListing, func() {
		if _, err := List(); !errors.Is(err, os.ErrPermission) {
			t.Errorf("got %v", err)
		}
	})
}
