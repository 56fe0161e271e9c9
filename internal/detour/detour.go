// Package detour lets a program put something between a running session and its socket. A
// wrapper that was there from the start would cost the socket's fast path, used or not.
package detour

import (
	"net"
	"sync"
)

// A Wrapper returns a transport that sends and receives through the given one, and owns it.
type Wrapper func(net.PacketConn) net.PacketConn

// A Conn is a transport that a session uses directly until Reroute. It is safe for concurrent use.
type Conn struct {
	net.PacketConn

	mu      sync.Mutex
	reroute func(Wrapper) // set by Adopt
	wrap    Wrapper       // set by Reroute
}

// New marks conn as one that may be rerouted.
func New(conn net.PacketConn) *Conn { return &Conn{PacketConn: conn} }

// Unwrap returns the real transport.
func (c *Conn) Unwrap() net.PacketConn { return c.PacketConn }

// Adopt is called by the session that takes over the transport.
func (c *Conn) Adopt(reroute func(Wrapper)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reroute = reroute
	if c.wrap != nil {
		reroute(c.wrap)
	}
}

// Reroute passes all later datagrams through wrap's transport. Call it at most once.
func (c *Conn) Reroute(wrap Wrapper) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wrap = wrap
	if c.reroute != nil {
		c.reroute(wrap)
	}
}
