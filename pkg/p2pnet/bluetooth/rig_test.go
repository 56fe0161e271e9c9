package bluetooth

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/btlab"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// patience bounds every wait. Only a failing test waits that long.
const patience = 2 * time.Minute

// A room has adapters that hear each other.
type room struct {
	*testing.T
	newAdapter func() *Adapter
	air        *air // nil in the lab
}

// inEachRoom runs a test on virtual time, and in the lab on the kernel's stack.
func inEachRoom(t *testing.T, test func(*room)) {
	inMemory(t, test)
	inLab(t, test)
}

func inMemory(t *testing.T, test func(*room)) {
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := &air{}
			test(&room{T: t, newAdapter: a.newAdapter, air: a})
		})
	})
}

func inLab(t *testing.T, test func(*room)) {
	t.Run("kernel", func(t *testing.T) {
		test(&room{T: t, newAdapter: func() *Adapter { return must(Open(btlab.Adapter(t))) }})
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *room) adapter() *Adapter {
	a := r.newAdapter()
	r.Cleanup(func() { _ = a.Close() })
	return a
}

func (r *room) until(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// run updates a session until the test ends.
func (r *room) run(s *p2pnet.Session) *p2pnet.Session {
	sessiontest.FailOnPanic(r, s)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.Run(context.Background())
	}()
	r.Cleanup(func() {
		_ = s.Close()
		<-done
	})
	return s
}

func (r *room) host(a *Adapter, config p2pnet.Config) *p2pnet.Session {
	config.Transports = []net.PacketConn{must(a.Listen())}
	return r.run(must(p2pnet.Host(config)))
}

func (r *room) join(a, host *Adapter, config p2pnet.Config) *p2pnet.Session {
	config.Transports = []net.PacketConn{a.ListenWhenFree()}
	if r.air == nil { // the lab is as slow as the machine is busy
		config.ConnectTimeout = patience
	}
	return r.run(must(p2pnet.Join(r.Context(), host.Addr().String(), config)))
}
