// Package addon has what the library's other packages need of a *p2pnet.Session beyond its
// public API. Package p2pnet sets these functions.
package addon

import (
	"io"
	"net/netip"
)

// A Place is a position among the addresses of a session's code and invite.
type Place struct {
	// Set replaces the addresses. They stay behind those that were advertised after the place was made.
	Set      func(addrs ...netip.AddrPort)
	Withdraw func()
}

var (
	// Advertise is Session.Advertise for addresses that may change.
	Advertise func(session io.Closer, addrs ...netip.AddrPort) Place

	// Secret derives a secret for one purpose from the session's identity.
	Secret func(session io.Closer, purpose string) []byte
)
