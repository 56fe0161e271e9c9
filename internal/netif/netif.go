// Package netif lists this machine's IP addresses, with the one that friends most likely reach first.
// It reads the system's tables, and sends nothing.
package netif

import (
	"fmt"
	"net"
	"net/netip"
)

// An Address is one address of an interface that is up.
type Address struct {
	Interface net.Interface
	Prefix    netip.Prefix
}

// Shareable reports whether another machine could send to the address without naming an interface.
func (a Address) Shareable() bool {
	ip := a.Prefix.Addr()
	return a.Interface.Flags&net.FlagLoopback == 0 && (ip.IsGlobalUnicast() || ip.Is4() && ip.IsLinkLocalUnicast())
}

// A defaultRoute is a way to the internet.
type defaultRoute struct {
	index  int // of its interface
	ipv6   bool
	metric uint64     // the system uses the lowest
	source netip.Addr // if the route names one
}

// List returns the addresses, the best for a join code first.
func List() ([]Address, error) {
	found, err := addresses()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	return rank(found, defaultRoutes()), nil
}

func standardAddresses() ([]Address, error) {
	nics, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found []Address
	for _, nic := range nics {
		if nic.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := nic.Addrs()
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found = append(found, Address{nic, prefix})
			}
		}
	}
	return found, nil
}
