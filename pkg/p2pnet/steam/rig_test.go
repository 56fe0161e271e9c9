//go:build (linux || darwin || windows) && (amd64 || arm64)

package steam

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/steamtest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// patience bounds every wait. The stand-in is C with sockets, so these tests run in real time.
const patience = time.Minute

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A user is an account with a Client open.
type user struct {
	*Client
	t       *testing.T
	account *steamtest.Account
}

func open(t *testing.T, account *steamtest.Account) user {
	c := must(Open(Config{Library: account.Library}))
	t.Cleanup(func() { c.Close() })
	return user{c, t, account}
}

func (u user) host(config p2pnet.Config) *p2pnet.Session {
	config.Transports = []net.PacketConn{must(u.Listen())}
	return u.run(must(p2pnet.Host(config)))
}

func (u user) join(host ID) *p2pnet.Session {
	config := p2pnet.Config{Name: u.Name(), ConnectTimeout: patience, Transports: []net.PacketConn{must(u.Listen())}}
	return u.run(must(p2pnet.Join(u.t.Context(), host.String(), config)))
}

func (u user) run(s *p2pnet.Session) *p2pnet.Session {
	sessiontest.FailOnPanic(u.t, s)
	go func() { _ = s.Run(context.Background()) }()
	u.t.Cleanup(func() { s.Close() })
	return s
}
