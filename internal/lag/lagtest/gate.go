package lagtest

import (
	"bytes"
	"net"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A gate is a socket that can be shut, which looks from outside like a suspended process: nothing is read or sent, and nothing is lost.
type gate struct {
	*netsim.Conn

	mu     sync.Mutex
	opened chan struct{} // nil while it is open
	held   []func()
}

func newGate(conn *netsim.Conn) *gate { return &gate{Conn: conn} }

func (g *gate) set(shut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case shut && g.opened == nil:
		g.opened = make(chan struct{})
	case !shut && g.opened != nil:
		for _, send := range g.held {
			send()
		}
		close(g.opened)
		g.opened, g.held = nil, nil
	}
}

func (g *gate) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := g.Conn.ReadFrom(p)
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		<-opened
	}
	return n, from, err
}

func (g *gate) WriteTo(p []byte, to net.Addr) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		return g.Conn.WriteTo(p, to)
	}
	p = bytes.Clone(p)
	g.held = append(g.held, func() { _, _ = g.Conn.WriteTo(p, to) }) // a Conn reports no loss
	return len(p), nil
}

func (g *gate) Close() error {
	g.set(false)
	return g.Conn.Close()
}
