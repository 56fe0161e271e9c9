package network

import "github.com/p2pnet/p2pnet/internal/netif"

// WhyLoopback says why no address but loopback was found for this machine.
func WhyLoopback() string {
	if _, err := netif.List(); err != nil {
		return err.Error() + " (--advertise gives the address)"
	}
	return "no network was found"
}
