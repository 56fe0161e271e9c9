// Package nat makes a host behind a router reachable without a relay, where
// the router allows it, and tells what kind of router it is.
//
// [MapPort] asks the router to forward a port, which works for any joiner.
// [Discover] only learns the public address, which is enough when the port is
// forwarded by hand or the router lets anyone in. Both put the address into
// the session's code. Nothing is sent to a server that the caller did not name.
package nat

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// A Method is how a [Mapping] was made.
type Method string

// The methods.
const (
	MethodSTUN   Method = "stun"
	MethodNATPMP Method = "nat-pmp"
	MethodUPnP   Method = "upnp"
)

const (
	retryInterval = 10 * time.Second // after a renewal failed
	removeTimeout = 5 * time.Second
)

// A mapper is one way to get and keep a public address.
type mapper interface {
	method() Method
	// renew makes or extends the mapping, and says when to call it again.
	renew(ctx context.Context) (public netip.AddrPort, again time.Duration, err error)
	remove(ctx context.Context) error
}

// A Mapping is a public address that leads to a session's socket. It is
// renewed, and kept in the session's code, until Close or the session's end.
type Mapping struct {
	method Method
	stop   context.CancelFunc
	done   chan struct{}
	err    error // of the removal; set before done is closed

	mu     sync.Mutex
	public netip.AddrPort
}

func keep(s *p2pnet.Session, how mapper, public netip.AddrPort, again time.Duration) *Mapping {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mapping{method: how.method(), stop: stop, done: make(chan struct{}), public: public}
	withdraw := s.Advertise(public)
	go guard.Serve(s, func() {
		defer close(m.done)
		defer stop()
		for sleep(ctx, s, again) {
			var err error
			if public, again, err = how.renew(ctx); err != nil {
				s.Logger().Warn("cannot renew the public address", "method", m.method, "error", err)
				again = retryInterval
			} else if m.moveTo(public) {
				s.Logger().Warn("the public address changed", "method", m.method, "address", public)
				withdraw()
				withdraw = s.Advertise(public)
			}
		}
		withdraw()
		m.err = remove(how)
	})
	return m
}

// sleep waits for d, and reports false if the mapping or the session was closed first.
func sleep(ctx context.Context, s *p2pnet.Session, d time.Duration) bool {
	select {
	case <-time.After(d):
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

func (m *Mapping) moveTo(public netip.AddrPort) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed, m.public = m.public != public, public
	return changed
}

// Addr returns the public address.
func (m *Mapping) Addr() netip.AddrPort {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.public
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
