package cmd

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// parseAddress reads IP:PORT, [IPv6]:PORT, IP PORT, or a lone IP, which gets port.
func parseAddress(text string, port uint16) (netip.AddrPort, error) {
	text = strings.Trim(text, " \t\"'")
	host, portText, err := net.SplitHostPort(text)
	if words := strings.Fields(text); len(words) == 2 {
		host, portText = words[0], words[1]
	} else if err != nil {
		host, portText = text, strconv.Itoa(int(port))
	}
	ip, err := parseIP(host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("port %q is not a number from 1 to 65535", portText)
	}
	return netip.AddrPortFrom(ip, uint16(number)), nil
}

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.Trim(text, "[] "))
	if err != nil {
		return ip, fmt.Errorf("%q is not an IP address such as 192.168.1.10", text)
	}
	return ip.Unmap(), nil
}

// parseBindIP refuses the addresses that a system would bind to, but at which nobody could join.
func parseBindIP(text string) (netip.Addr, error) {
	ip, err := parseIP(text)
	switch {
	case ip.IsMulticast(), ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return ip, fmt.Errorf("%v is not the address of one machine", ip)
	case ip.Is6() && ip.IsLinkLocalUnicast() && ip.Zone() == "":
		return ip, fmt.Errorf("a link-local address needs its interface, as in %v%%eth0", ip)
	}
	return ip, err
}
