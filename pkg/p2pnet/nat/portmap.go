package nat

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	// mappingLifetime is how long a mapping outlives a host that crashed.
	mappingLifetime = 20 * time.Minute
	// checkInterval bounds how long a mapping stays lost after the router's restart, or this machine's sleep.
	checkInterval = 15 * time.Second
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

// MapPort asks the router, by NAT-PMP, PCP or else UPnP, to forward a public UDP
// port to the session's socket. It takes up to a few seconds. The error wraps
// [p2pnet.ErrNoAnswer] if no router offers any of them, and may be a [*DoubleNATError].
//
// The mapping is checked every 15 s, and made again if the router has lost it.
func MapPort(ctx context.Context, s *p2pnet.Session) (*Mapping, error) {
	local := sock.AddrOf(s.LocalAddr()).Key.IP
	if ip := local.Addr(); !ip.IsUnspecified() && (!ip.Is4() || ip.IsLoopback()) {
		return nil, fmt.Errorf("port mapping: %w: a router cannot forward to %v", p2pnet.ErrBadConfig, s.LocalAddr())
	}
	return mapPort(ctx, s, newSystemHome(local.Addr()), local.Port())
}

func mapPort(ctx context.Context, s *p2pnet.Session, h home, port uint16) (*Mapping, error) {
	search, cancel := context.WithCancel(ctx)
	defer cancel()
	// The search for UPnP takes 2 s, so it starts before the others have failed.
	found := make(chan upnpSearch, 1)
	go guard.Serve(s, func() {
		defer close(found)
		found <- findUPnP(search, s, h)
	})

	var failure error
	try := func(how mapper) (*Mapping, error) {
		first, err := how.renew(ctx)
		if err == nil {
			return keep(s, how, first), nil
		}
		if failure == nil && !errors.Is(err, p2pnet.ErrNoAnswer) {
			failure = fmt.Errorf("port mapping by %s: %w", how.method(), err)
		}
		return nil, err
	}
	// NAT-PMP comes before PCP, since it tells the router's address before anything is mapped.
	m, err := try(&gatewayMapper{home: h, protocol: natpmp{port}, public: netip.AddrPortFrom(netip.Addr{}, port)})
	if m == nil {
		protocol := newPCP(port, errors.Is(err, errOtherVersion))
		m, err = try(&gatewayMapper{home: h, protocol: protocol, public: netip.AddrPortFrom(netip.Addr{}, port)})
	}
	if m != nil {
		return m, nil
	}
	upnp := <-found
	for _, service := range upnp.services {
		if m, _ := try(newUPnP(s, h, service, port)); m != nil {
			return m, nil
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case failure != nil:
		return nil, failure
	case upnp.unusable != nil:
		return nil, fmt.Errorf("port mapping by %s: %w", MethodUPnP, upnp.unusable)
	}
	var obstacles strings.Builder
	if unasked, ok := errors.AsType[*unaskedError](err); ok {
		fmt.Fprintf(&obstacles, "; %v", unasked)
	}
	for _, err := range upnp.obstacles {
		fmt.Fprintf(&obstacles, "; %v", err)
	}
	return nil, fmt.Errorf("port mapping: %w from a router, by PCP, NAT-PMP or UPnP%s", p2pnet.ErrNoAnswer, &obstacles)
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
