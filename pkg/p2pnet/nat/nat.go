// Package nat makes a host behind a router reachable without a relay, where
// the router allows it, and tells what kind of router it is.
//
// [MapPort] asks the router to forward a port, which works for any joiner.
// [Discover] only learns the public address, which is enough when the port is
// forwarded by hand or the router lets anyone in. Both put the address into
// the session's code. Nothing is sent to a server that the caller did not name.
package nat

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// A Method is how a [Mapping] was made.
type Method string

// The methods.
const (
	MethodSTUN   Method = "stun"
	MethodNATPMP Method = "nat-pmp"
	MethodPCP    Method = "pcp"
	MethodUPnP   Method = "upnp"
)

const (
	retryInterval = 10 * time.Second // after a renewal failed
	removeTimeout = 5 * time.Second
)

// A lease is a public address, as of one renewal.
type lease struct {
	public netip.AddrPort
	seen   netip.AddrPort // by a STUN server, if it saw another port
	again  time.Duration  // until the next renewal; may come with an error too
}

func (l lease) addrs() []netip.AddrPort {
	if l.seen.IsValid() {
		return []netip.AddrPort{l.public, l.seen}
	}
	return []netip.AddrPort{l.public}
}

// A mapper is one way to get and keep a public address.
type mapper interface {
	method() Method
	// renew makes the mapping, or sees to it that it still stands.
	renew(ctx context.Context) (lease, error)
	remove(ctx context.Context) error
}

// A Mapping is a public address that leads to a session's socket. It is
// renewed, and kept in the session's code, until Close or the session's end.
// If the address changes, the new one takes its place in the code or the invite.
type Mapping struct {
	session *p2pnet.Session
	method  Method
	stop    context.CancelFunc
	done    chan struct{}
	err     error // of the removal; set before done is closed

	mu      sync.Mutex
	current lease
	failure error // of the last renewal
}

func keep(s *p2pnet.Session, how mapper, first lease) *Mapping {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mapping{session: s, method: how.method(), stop: stop, done: make(chan struct{}), current: first}
	place := addon.Advertise(s, first.addrs()...)
	var early <-chan struct{}
	if router, ok := how.(*gatewayMapper); ok {
		early = router.watchAnnouncements(ctx, s)
	}
	go guard.Serve(s, func() {
		defer close(m.done)
		defer stop()
		for wait := first.again; sleep(ctx, s, wait, early); {
			next, err := how.renew(ctx)
			if err == nil {
				m.moveTo(next, place)
			} else if ctx.Err() == nil {
				m.fail(err)
			}
			wait = cmp.Or(next.again, retryInterval)
		}
		place.Withdraw()
		m.err = remove(how)
	})
	return m
}

// sleep waits for d or for early, and reports false if the mapping or the session was closed first.
func sleep(ctx context.Context, s *p2pnet.Session, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-early:
		return true
	case <-ctx.Done():
	case <-s.Done():
	}
	return false
}

func remove(how mapper) error {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	return how.remove(ctx)
}

func (m *Mapping) moveTo(next lease, place addon.Place) {
	if before, _ := m.state(); !slices.Equal(before.addrs(), next.addrs()) {
		m.session.Logger().Warn("the public address changed", "method", m.method, "address", next.public)
		place.Set(next.addrs()...) // first, so that OnChange finds the new code
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current, m.failure = next, nil
}

func (m *Mapping) fail(cause error) {
	m.session.Logger().Warn("cannot renew the public address", "method", m.method, "error", cause)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = cause
}

func (m *Mapping) state() (lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current, m.failure
}

// Addr returns the public address.
func (m *Mapping) Addr() netip.AddrPort {
	l, _ := m.state()
	return l.public
}

// Seen returns the address that the STUN server saw. It differs from Addr behind a router
// that changes source ports, where the code works only if Addr's port is forwarded by hand.
// For a port mapping it is Addr.
func (m *Mapping) Seen() netip.AddrPort {
	l, _ := m.state()
	return cmp.Or(l.seen, l.public)
}

// OnChange calls f inside the session's Update when Addr has changed, and with it the invite and
// perhaps the code. It also calls f when renewals begin to fail, with the cause, and when they work again.
func (m *Mapping) OnChange(f func(addr netip.AddrPort, err error)) (remove func()) {
	told, wasFailing := m.Addr(), false
	return m.session.OnUpdate(func() {
		now, err := m.state()
		if (now.public != told || (err != nil) != wasFailing) && m.session.Err() == nil {
			told, wasFailing = now.public, err != nil
			f(now.public, err)
		}
	})
}

// Method returns how the mapping was made.
func (m *Mapping) Method() Method { return m.method }

// Close removes the mapping and waits for the router to confirm it. The end of
// the session starts the same removal; call Close before the program exits.
func (m *Mapping) Close() error {
	m.stop()
	<-m.done
	return m.err
}
