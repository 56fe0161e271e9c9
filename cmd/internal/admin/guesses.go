package admin

import (
	"net/netip"
	"time"
)

const (
	guessWindow       = time.Minute
	guessesPerNetwork = 5
	guessesInAll      = 100
)

// guesses counts wrong tokens, which bounds how fast one can be guessed.
type guesses struct {
	since     time.Time
	total     int
	byNetwork map[netip.Prefix]int
}

// networkOf treats an IPv6 /64, and all of loopback, as one guesser.
func networkOf(ip netip.Addr) netip.Prefix {
	ip = ip.Unmap()
	bits := 32
	switch {
	case ip.IsLoopback():
		ip, bits = netip.IPv6Loopback(), 128
	case ip.Is6():
		bits = 64
	}
	network, _ := ip.Prefix(bits) // zero for a peer without an IP address
	return network
}

// allow exempts loopback from the total, so that strangers cannot lock out somebody who is on the host's machine.
func (g *guesses) allow(now time.Time, ip netip.Addr) bool {
	if now.Sub(g.since) >= guessWindow {
		*g = guesses{since: now, byNetwork: map[netip.Prefix]int{}}
	}
	return g.byNetwork[networkOf(ip)] < guessesPerNetwork && (g.total < guessesInAll || ip.IsLoopback())
}

// count records a wrong guess that allow has let through.
func (g *guesses) count(ip netip.Addr) {
	g.total++
	g.byNetwork[networkOf(ip)]++
}
