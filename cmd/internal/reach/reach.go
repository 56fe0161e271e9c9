// Package reach makes a host reachable from the internet: by STUN, by a port on the router, or by a relay.
package reach

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// Options are the ways in which a host can be reached from beyond its own network.
type Options struct {
	Relay     relay.Config
	STUN      []string
	MapPort   bool
	Advertise []netip.AddrPort // from --advertise; these come before any that STUN or the router gives
}

// Open tries STUN, then the router, then the relay: the most reliable comes last, since the last address ends up in the code.
// Call unmap once the session has closed, also after an error.
func (o Options) Open(ctx context.Context, s *p2pnet.Session, out *ui.Output, emit func(events.Event)) (unmap func(), err error) {
	mappings, err := o.findPublicAddresses(ctx, s, out)
	switch {
	case err != nil:
	case o.Relay.Addr != "":
		err = register(ctx, s, o.Relay, emit)
	case len(o.Advertise) > 0 && len(mappings) > 0:
		s.Advertise(o.Advertise...)
	}
	for _, mapping := range mappings {
		reportChanges(s, mapping, emit)
		if err == nil {
			warnOfChangedPort(s, mapping, out)
		}
	}
	return func() {
		for _, mapping := range slices.Backward(mappings) {
			if err := mapping.Close(); err != nil {
				out.Warnf("the router may still forward port %d: %v", mapping.Addr().Port(), err)
			}
		}
	}, err
}

// warnOfChangedPort says so if the code holds a port that the STUN server could not confirm.
func warnOfChangedPort(s *p2pnet.Session, mapping *nat.Mapping, out *ui.Output) {
	inCode := slices.Index(s.Addrs(), mapping.Addr()) == 0
	if inCode && mapping.Seen() != mapping.Addr() {
		out.Warnf("the router changes ports: the STUN server saw %v. The code works only if UDP port %d is forwarded to this machine; "+
			"name another with --advertise IP:PORT, or host with --map-port or --relay", mapping.Seen(), mapping.Addr().Port())
	}
}

func reportChanges(s *p2pnet.Session, mapping *nat.Mapping, emit func(events.Event)) {
	mapping.OnChange(func(addr netip.AddrPort, err error) {
		e := events.PublicAddress{Method: string(mapping.Method()), Address: addr}
		if err != nil {
			e.Error = err.Error()
		} else {
			e.Code, e.Invite = s.Code(), s.Invite()
		}
		emit(e)
	})
}

// findPublicAddresses only warns of a method that fails, unless no other that the user asked for can work.
func (o Options) findPublicAddresses(ctx context.Context, s *p2pnet.Session, out *ui.Output) (mappings []*nat.Mapping, err error) {
	var ways []func() (*nat.Mapping, error)
	if len(o.STUN) > 0 {
		ways = append(ways, func() (*nat.Mapping, error) { return discover(ctx, s, o.STUN) })
	}
	if o.MapPort {
		ways = append(ways, func() (*nat.Mapping, error) { return mapPort(ctx, s, out) })
	}
	for i, open := range ways {
		mapping, err := open()
		noOtherWay := i == len(ways)-1 && mappings == nil && o.Relay.Addr == ""
		switch {
		case err == nil:
			mappings = append(mappings, mapping)
		case ctx.Err() != nil, problem.KindOf(err) == problem.BadInput, noOtherWay:
			return mappings, err
		default:
			out.Warnf("%v", err)
		}
	}
	return mappings, nil
}

func register(ctx context.Context, s *p2pnet.Session, config relay.Config, emit func(events.Event)) error {
	config.OnChange = func(addr netip.AddrPort, err error) {
		if err != nil {
			emit(events.Relay{Error: err.Error()})
		} else {
			emit(events.Relay{Code: s.Code(), Address: addr})
		}
	}
	if _, err := relay.Register(ctx, s, config); err != nil {
		return ExplainServer(err)
	}
	return nil
}

// discover uses the first server that answers.
func discover(ctx context.Context, s *p2pnet.Session, servers []string) (mapping *nat.Mapping, err error) {
	for _, server := range servers {
		if mapping, err = nat.Discover(ctx, s, server); err == nil {
			return mapping, nil
		}
		if err = ExplainServer(err); problem.KindOf(err) == problem.BadInput {
			break
		}
	}
	return nil, err
}

func mapPort(ctx context.Context, s *p2pnet.Session, out *ui.Output) (*nat.Mapping, error) {
	mapping, err := nat.MapPort(ctx, s)
	if err != nil {
		return nil, ExplainMapping(err)
	}
	out.Logf("The router forwards %v to this machine (%s)", mapping.Addr(), mapping.Method())
	return mapping, nil
}

// ExplainMapping adds hints to a failure to map a port.
func ExplainMapping(err error) error {
	if errors.Is(err, p2pnet.ErrBadConfig) {
		return problem.Hint(problem.Usage(err), "leave out --bind, or give this machine's IPv4 address on the router's network")
	}
	if _, double := errors.AsType[*nat.DoubleNATError](err); double {
		return problem.Hint(err, "host with --relay, which needs no open port")
	}
	return problem.Hint(err, "turn on UPnP, NAT-PMP or PCP in the router, forward the UDP port by hand, or host with --relay")
}

// ExplainServer adds hints to the failure of a relay or STUN server.
func ExplainServer(err error) error {
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return problem.Usage(err)
	}
	switch {
	case errors.Is(err, relay.ErrToken):
		return problem.Hint(problem.Mark(err, problem.Refusal), "give the relay's --token as --relay-token")
	case errors.Is(err, relay.ErrFull):
		return problem.Hint(problem.Mark(err, problem.Refusal), "try later or use another relay; its owner can raise --max-sessions, --max-per-ip and --ports")
	case errors.Is(err, relay.ErrVersion):
		return problem.Hint(problem.Mark(err, problem.Refusal), `compare "p2pnet version" on both machines, and update the older`)
	}
	return problem.Hint(err, "check the address, that the server is running, and that its firewall lets UDP in")
}
