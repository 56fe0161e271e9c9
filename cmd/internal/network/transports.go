package network

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/joincode"
)

// A Transport is a network other than IP, on which a session can run beside its UDP socket.
type Transport struct {
	Network string // as its addresses name it
	On      *bool  // its flag, if the command has one; a target can ask for it too
	Open    func(context.Context) (net.PacketConn, error)
}

func (t Transport) isOn() bool { return t.On != nil && *t.On }

// OpenTransports opens those that their flags ask for, impaired by --sim. Each session needs its own.
func (n *Options) OpenTransports(ctx context.Context) ([]net.PacketConn, error) {
	return n.openTransports(ctx, joincode.Invite{})
}

// openTransports also opens those that lead to a host. One of these may fail, as long as another way is left.
func (n *Options) openTransports(ctx context.Context, host joincode.Invite) (conns []net.PacketConn, err error) {
	var failures []error
	reachable := len(host.Addrs) > 0
	for _, t := range n.Transports {
		leadsThere := slices.ContainsFunc(host.Endpoints, func(e joincode.Endpoint) bool { return e.Network == t.Network })
		if !leadsThere && !t.isOn() {
			continue
		}
		conn, err := t.Open(ctx)
		switch {
		case err == nil:
			conns, reachable = append(conns, n.Impair(conn)), reachable || leadsThere
		case t.isOn():
			closeAll(conns...)
			return nil, err
		default:
			failures = append(failures, fmt.Errorf("cannot use %s: %w", t.Network, err))
		}
	}
	for i, failure := range failures {
		if i == len(failures)-1 && !reachable {
			closeAll(conns...)
			return nil, failure
		}
		n.Out.Warnf("%v", failure)
	}
	return conns, nil
}

// waysTo returns a target as far as it says which networks lead to the host.
func waysTo(target string) joincode.Invite {
	if network := address.NetworkOf(target); network != "" {
		return joincode.Invite{Endpoints: []joincode.Endpoint{{Network: network, Address: target}}}
	}
	invite, _ := joincode.Parse(target) // Join reports a bad one
	return invite
}

// closeAll is for transports that are given up, whose errors no longer matter.
func closeAll(conns ...net.PacketConn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
}
