// Package address is the one parser of the addresses that people type.
package address

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// An Address is a name or an IP address, and a port.
type Address struct {
	Host    string // without brackets; empty in ":7777"
	Port    uint16
	HasPort bool // the port was in the text
}

// Parse reads HOST or HOST:PORT. An IPv6 address needs brackets only in front of a port.
func Parse(text string, defaultPort uint16) (Address, error) {
	text = strings.TrimSpace(text)
	if _, err := ParseIP(text); err == nil || !strings.Contains(text, ":") {
		return Address{Host: strings.Trim(text, "[] "), Port: defaultPort}, nil
	}
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		return Address{Host: text}, fmt.Errorf("%q is not IP:PORT, [IPv6]:PORT or NAME:PORT", text)
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return Address{Host: host}, fmt.Errorf("port %q is not a number from 1 to 65535", digits)
	}
	return Address{host, uint16(port), true}, nil
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// ParseIP reads an IP address, with or without brackets.
func ParseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.Trim(text, "[] "))
	if err != nil || strings.Contains(text, "]:") { // after a zone, a port would pass for part of that
		return ip, fmt.Errorf("%q is not an IP address such as 192.168.1.10", text)
	}
	return ip.Unmap(), nil
}

// ParseIPPort is Parse for an IP address as a person types it: perhaps in quotes, or with a space before the port.
func ParseIPPort(text string, defaultPort uint16) (netip.AddrPort, error) {
	text = strings.Trim(text, " \t\"'")
	if words := strings.Fields(text); len(words) == 2 {
		text = net.JoinHostPort(strings.Trim(words[0], "[]"), words[1])
	}
	a, err := Parse(text, defaultPort)
	ip, ipErr := ParseIP(a.Host)
	return netip.AddrPortFrom(ip, a.Port), cmp.Or(ipErr, err)
}
