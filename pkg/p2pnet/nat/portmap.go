package nat

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/jackpal/gateway"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	// mappingLifetime is how long a mapping outlives a host that crashed.
	mappingLifetime = 20 * time.Minute
	routerTimeout   = 10 * time.Second
)

// A DoubleNATError says that the router is itself behind another, often the
// provider's, so that a port on it cannot be reached from the internet.
type DoubleNATError struct {
	// Outside is the router's own address on its far side.
	Outside netip.Addr
}

// Error names the router's address.
func (e *DoubleNATError) Error() string {
	return fmt.Sprintf("the router's own address %v is not public: it is behind another NAT", e.Outside)
}

// MapPort asks the router, by NAT-PMP or else UPnP, to forward a public UDP
// port to the session's socket. It takes up to a few seconds. The error wraps
// [p2pnet.ErrNoAnswer] if no router offers either, and may be a [*DoubleNATError].
func MapPort(ctx context.Context, s *p2pnet.Session) (*Mapping, error) {
	local := sock.AddrOf(s.LocalAddr()).Key.IP
	if ip := local.Addr(); !ip.IsUnspecified() && (!ip.Is4() || ip.IsLoopback()) {
		return nil, fmt.Errorf("port mapping: %w: a router cannot forward to %v", p2pnet.ErrBadConfig, s.LocalAddr())
	}
	var router netip.Addr
	if ip, err := gateway.DiscoverGateway(); err == nil {
		router, _ = netip.AddrFromSlice(ip.To4())
	}

	search, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	// The search for UPnP takes 2 s, so it starts before NAT-PMP has failed.
	found := make(chan []mapper, 1)
	go guard.Serve(s, func() {
		defer close(found)
		found <- findUPnP(search, s, router, local)
	})

	var failure error
	try := func(how mapper) *Mapping {
		public, again, err := how.renew(search)
		if err == nil {
			return keep(s, how, public, again)
		}
		if failure == nil && !errors.Is(err, p2pnet.ErrNoAnswer) {
			failure = fmt.Errorf("port mapping by %s: %w", how.method(), err)
		}
		return nil
	}
	if router.IsValid() {
		if m := try(newNATPMP(router, local)); m != nil {
			return m, nil
		}
	}
	for _, how := range <-found {
		if m := try(how); m != nil {
			return m, nil
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case failure != nil:
		return nil, failure
	}
	return nil, fmt.Errorf("port mapping: %w from a router, by NAT-PMP or UPnP", p2pnet.ErrNoAnswer)
}

func checkPublic(outside netip.Addr) error {
	carrierGrade := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	switch {
	case !outside.IsGlobalUnicast():
		return errors.New("the router reports no address on the internet")
	case outside.IsPrivate() || carrierGrade.Contains(outside):
		return &DoubleNATError{Outside: outside}
	}
	return nil
}
