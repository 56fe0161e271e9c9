package nat

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// A Kind is how a router chooses public ports.
type Kind string

// The kinds.
const (
	// KindUnknown means too few answers: it takes servers at two IP addresses.
	KindUnknown Kind = "unknown"
	// KindNone means that the machine has a public address of its own.
	KindNone Kind = "none"
	// KindCone keeps one public port for all destinations. Hole punching works between two of these.
	KindCone Kind = "cone"
	// KindSymmetric takes a new port for each destination, so players stay on the relay.
	KindSymmetric Kind = "symmetric"
)

// A Probe is the result of asking one STUN server.
type Probe struct {
	Server netip.AddrPort // zero if its name could not be resolved
	Public netip.AddrPort // the session's socket, as that server sees it
	RTT    time.Duration
	Err    error
}

// A Report is what [Inspect] found.
type Report struct {
	Kind   Kind
	Probes []Probe // one for each server, in order
}

// Inspect asks all the STUN servers at once from the session's socket, and
// compares their answers. It leaves the session's code as it is.
func Inspect(ctx context.Context, s *p2pnet.Session, servers ...string) Report {
	probes := make([]Probe, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		probes[i].Err = p2pnet.ErrClosed // stands if a panic ends the session
		asking.Go(func() { guard.Serve(s, func() { _, probes[i] = ask(ctx, s, server) }) })
	}
	asking.Wait()
	return Report{Kind: classify(probes, localAddrs(s)), Probes: probes}
}

func localAddrs(s *p2pnet.Session) []netip.AddrPort {
	bound := sock.AddrOf(s.LocalAddr()).Key.IP
	if !bound.Addr().IsUnspecified() {
		return []netip.AddrPort{bound}
	}
	var addrs []netip.AddrPort
	for _, iface := range p2pnet.Interfaces() {
		addrs = append(addrs, netip.AddrPortFrom(iface.Addr, bound.Port()))
	}
	return addrs
}

func classify(probes []Probe, local []netip.AddrPort) Kind {
	// One translated answer shows a NAT, whatever servers on this side of it saw.
	var translated []Probe
	kind := KindUnknown
	for _, p := range probes {
		switch {
		case p.Err != nil || p.Public.Addr().IsLoopback():
		case slices.Contains(local, p.Public):
			kind = KindNone
		default:
			translated = append(translated, p)
		}
	}
	if len(translated) > 0 {
		kind = KindUnknown
	}
	for i, a := range translated {
		for _, b := range translated[:i] {
			switch {
			case a.Public.Addr().Is4() != b.Public.Addr().Is4():
			case a.Public != b.Public:
				return KindSymmetric
			case a.Server.Addr() != b.Server.Addr():
				kind = KindCone
			}
		}
	}
	return kind
}
