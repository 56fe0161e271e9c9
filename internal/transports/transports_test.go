//go:build !js

package transports

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/ws"
)

// patience bounds every wait. Only a failing test waits that long, though an emulated processor can need a minute.
const patience = 4 * time.Minute

const loopback = "127.0.0.1:0"

type joinFunc func(context.Context, p2pnet.Config) (*p2pnet.Session, error)

// A transport starts a host, and says how to join it. The tests know nothing else about it.
type transport struct {
	name string
	via  p2pnet.Via
	host func(*testing.T, p2pnet.Config) (*p2pnet.Session, joinFunc)
}

var transports = []transport{
	{"udp", p2pnet.ViaDirect, hostOnUDP},
	{"relay", p2pnet.ViaRelay, hostOnRelay},
	{"websocket", p2pnet.ViaWebSocket, hostOnWebSocket},
	{"memory", p2pnet.ViaDirect, hostInMemory},
	{"named", p2pnet.ViaDirect, hostOnNamedNetwork},
}

func hostOnUDP(_ *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	config.Listen = loopback
	s := must(p2pnet.Host(config))
	return s, func(ctx context.Context, config p2pnet.Config) (*p2pnet.Session, error) {
		config.Listen = loopback
		return p2pnet.Join(ctx, s.Code(), config)
	}
}

func hostOnRelay(t *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	server := must(relay.Listen(relay.ServerConfig{Listen: loopback, Token: "token"}))
	t.Cleanup(func() { server.Close() })
	config.Private = true // or the peers would leave the relay at once
	s, join := hostOnUDP(t, config)
	must(relay.Register(t.Context(), s, relay.Config{Addr: server.Addr().String(), Token: "token"}))
	return s, join
}

func hostOnWebSocket(t *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	s, _ := hostOnUDP(t, config)
	server := must(ws.Listen(loopback, ws.Config{}))
	check(s.AddTransport(server))
	url := server.LocalAddr().String()
	return s, func(ctx context.Context, config p2pnet.Config) (*p2pnet.Session, error) {
		config.Transports = []net.PacketConn{must(ws.Dial(ctx, url, ws.Config{}))}
		return p2pnet.Join(ctx, url, config)
	}
}

func hostInMemory(_ *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	network := netsim.NewNetwork()
	var machines atomic.Int32
	connect := func() []net.PacketConn {
		return []net.PacketConn{must(network.Listen(fmt.Sprintf("10.0.0.%d:0", machines.Add(1))))}
	}
	config.Transports = connect()
	s := must(p2pnet.Host(config))
	return s, func(ctx context.Context, config p2pnet.Config) (*p2pnet.Session, error) {
		config.Transports = connect()
		return p2pnet.Join(ctx, s.Code(), config)
	}
}

func hostOnNamedNetwork(t *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	network := sessiontest.NewNamedNetwork("radio")
	return hostOver(func(*testing.T) net.PacketConn { return network.Listen() })(t, config)
}

// hostOver runs a session on a transport without IP addresses alone. open makes one more peer's end of it, and may skip the test.
func hostOver(open func(*testing.T) net.PacketConn) func(*testing.T, p2pnet.Config) (*p2pnet.Session, joinFunc) {
	return func(t *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
		config.Transports = []net.PacketConn{open(t)}
		s := must(p2pnet.Host(config))
		return s, func(ctx context.Context, config p2pnet.Config) (*p2pnet.Session, error) {
			config.Transports = []net.PacketConn{open(t)}
			return p2pnet.Join(ctx, s.Code(), config)
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A game is a host and its joiners, all updated on the test's goroutine.
type game struct {
	*testing.T
	via      p2pnet.Via
	host     *p2pnet.Session
	dial     joinFunc
	sessions []*p2pnet.Session
}

func overEachTransport(t *testing.T, config p2pnet.Config, test func(*game)) {
	t.Parallel()
	for _, tr := range transports {
		t.Run(tr.name, func(t *testing.T) {
			t.Parallel()
			g := &game{T: t, via: tr.via}
			g.host, g.dial = tr.host(t, config)
			g.add(g.host)
			test(g)
		})
	}
}

func (g *game) add(s *p2pnet.Session) {
	sessiontest.FailOnPanic(g, s)
	g.sessions = append(g.sessions, s)
	g.Cleanup(func() { s.Close() })
}

func (g *game) until(what string, done func() bool) {
	g.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			g.Fatalf("gave up waiting until %s", what)
		}
		for _, s := range g.sessions {
			s.Update()
		}
	}
}

// meanwhile keeps the game running during a call that blocks.
func (g *game) meanwhile(call func()) {
	g.Helper()
	var done atomic.Bool
	go func() { call(); done.Store(true) }()
	g.until("the call returns", done.Load)
}

// tryJoin returns before the new session's first Update.
func (g *game) tryJoin(config p2pnet.Config) (s *p2pnet.Session, err error) {
	g.Helper()
	config.ConnectTimeout = patience / 2
	g.meanwhile(func() { s, err = g.dial(g.Context(), config) })
	if err == nil {
		g.add(s)
	}
	return s, err
}

func (g *game) join(name string) *p2pnet.Session {
	g.Helper()
	return must(g.tryJoin(p2pnet.Config{Name: name}))
}

// synced joins players, and waits until everyone knows everyone.
func (g *game) synced(names ...string) {
	g.Helper()
	for _, name := range names {
		g.join(name)
	}
	for _, s := range g.sessions {
		g.until("all are synced", func() bool { return s.Synced() && len(s.Peers()) == len(g.sessions) })
	}
}
