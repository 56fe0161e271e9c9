package p2pnet_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// brokenConn panics in one of its methods once it is told to.
type brokenConn struct {
	net.PacketConn
	in atomic.Value
}

func (c *brokenConn) check(method string) {
	if c.in.Load() == method {
		panic("broken on purpose")
	}
}

func (c *brokenConn) ReadFrom(p []byte) (int, net.Addr, error) {
	c.check("ReadFrom")
	return c.PacketConn.ReadFrom(p)
}

func (c *brokenConn) WriteTo(p []byte, to net.Addr) (int, error) {
	c.check("WriteTo")
	return c.PacketConn.WriteTo(p, to)
}

func TestPanicInTheLibraryEndsOnlyThatSession(t *testing.T) {
	for place, cause := range map[string]func(*p2pnet.Session, *brokenConn){
		"ReadFrom":  func(_ *p2pnet.Session, conn *brokenConn) { conn.in.Store("ReadFrom") },
		"WriteTo":   func(_ *p2pnet.Session, conn *brokenConn) { conn.in.Store("WriteTo") },
		"timerLoop": func(s *p2pnet.Session, _ *brokenConn) { p2pnet.CorruptCore(s) },
	} {
		t.Run(place, func(t *testing.T) {
			inLab(t, func(l *lab) {
				conn := &brokenConn{PacketConn: l.socket(lan)}
				host, err := p2pnet.Host(p2pnet.Config{Migrate: true, Transports: []net.PacketConn{conn}})
				must(l, err)
				must(l, host.Provide("save", p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return []byte("game"), nil }}))
				var told p2pnet.DisconnectError
				host.OnDisconnect(func(why p2pnet.DisconnectError) { told = why })
				var p []*peer
				for range 2 {
					joiner, err := l.tryJoin(host.Code(), l.socket(lan), p2pnet.Config{})
					must(l, err)
					p = append(p, joiner)
				}
				l.run(time.Second)

				cause(host, conn)
				l.during(func() { <-host.Done() })
				host.Update()
				if told.Reason != p2pnet.ReasonPanic || !strings.Contains(told.Message, "goroutine") || host.Err().Error() != told.Error() {
					l.Errorf("the game was told %v, and the error is %v", &told, host.Err())
				}
				if place != "timerLoop" && !strings.Contains(told.Message, place) {
					l.Errorf("the stack does not show the cause: %s", told.Message)
				}
				if saved, _ := host.Snapshot().Section("save"); string(saved.Data) != "game" {
					l.Errorf("it saved %q", saved.Data)
				}
				if err := chat.RaiseToAll(host, ""); !errors.Is(err, p2pnet.ErrClosed) {
					l.Errorf("a raise returned %v", err)
				}
				must(l, host.Close())
				l.follow(p[0], 7*time.Second, p[1])
			})
		})
	}
}

func TestPanicInACallbackIsTheGames(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		remove := host.OnUpdate(func() { panic("the game's") })
		defer func() {
			remove()
			if got := recover(); got != "the game's" || host.Err() != nil {
				l.Errorf("recovered %v, and the session's error is %v", got, host.Err())
			}
		}()
		host.Update()
	})
}

type callingHandler struct {
	slog.Handler
	call func()
}

func (h callingHandler) Enabled(context.Context, slog.Level) bool { h.call(); return true }

func (h callingHandler) Handle(context.Context, slog.Record) error { h.call(); return nil }

func TestSessionCanBeClosedFromItsTraceAndItsLogger(t *testing.T) {
	for name, configure := range map[string]func(*p2pnet.Config, func()){
		"trace":  func(cfg *p2pnet.Config, call func()) { cfg.Trace = func(p2pnet.Packet) { call() } },
		"logger": func(cfg *p2pnet.Config, call func()) { cfg.Logger = slog.New(callingHandler{call: call}) },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				var victim atomic.Pointer[peer]
				var cfg p2pnet.Config
				closed := make(chan error, 1)
				configure(&cfg, func() {
					if p := victim.Swap(nil); p != nil {
						closed <- p.Close()
					}
				})
				host := l.host(p2pnet.Config{})
				victim.Store(l.join(host, lan, cfg))
				l.outage(4*time.Second, host) // which gives the logger something to say
				l.until("Close returns", 10*time.Second, func() bool { return len(closed) > 0 })
			})
		})
	}
}
