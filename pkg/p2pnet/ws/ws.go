// Package ws carries a session over WebSocket, for networks that block UDP and
// for games compiled to WebAssembly.
//
// A host adds a [Server] to its session, and then has UDP and WebSocket players
// side by side. A joiner passes a [Conn] in its Config.Transports. Each datagram
// is one binary message, encrypted by the session as it is on UDP.
//
// TCP delivers in order, so one lost segment delays everything behind it,
// unreliable messages included. Prefer UDP where it works.
package ws

import (
	"crypto/tls"
	"net/netip"
)

const subprotocol = "p2pnet"

// Config has the settings of either end. The zero value is plain ws:// for a
// server, and the system's certificate authorities for a client.
type Config struct {
	// TLS makes [Listen] serve wss://, and is what [Dial] verifies a wss://
	// server with. A browser does its own verification and ignores it.
	TLS *tls.Config
	// Origins are the hosts of the web pages that may connect to a server, as
	// patterns such as "*.example.com". Empty allows any page.
	Origins []string
	// MaxConns caps a server's connections; 1024 if zero.
	MaxConns int
	// MaxPerIP caps those from one IP address or IPv6 /64; 320 if zero, which
	// holds the largest session even if all of it comes through one proxy.
	MaxPerIP int
	// TrustedProxies are the addresses of the reverse proxies in front of a server, each of which must
	// add to X-Forwarded-For. Limits and bans then apply to each player's address, not to the proxy's.
	// From any other address, that header is ignored.
	TrustedProxies []netip.Prefix
}

// An addr is one end of a WebSocket.
type addr struct {
	name   string
	origin netip.AddrPort
}

func (a *addr) Network() string { return "websocket" }
func (a *addr) String() string  { return a.name }

// Origin is the client's IP address, for the session's per-IP limits.
func (a *addr) Origin() netip.AddrPort { return a.origin }
