package nat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/pion/stun/v4"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/lookup"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	stunPort      = 3478
	stunTimeout   = 8 * stunRetry
	stunRetry     = 400 * time.Millisecond
	stunKeepalive = 20 * time.Second // routers forget a silent mapping after 30 s or more

	// software makes the request longer than its answer, as a p2pnet relay requires.
	software = "p2pnet public address query"
)

// Discover asks a STUN server (HOST or HOST:PORT, port 3478 by default) for the
// public address of the session's socket. A p2pnet relay is such a server too.
//
// A router that changes source ports shows the server a port that is usually open to that
// server alone. The code then holds the socket's own port, which is the one that people
// forward, and the invite holds both. See [Mapping.Seen].
func Discover(ctx context.Context, s *p2pnet.Session, server string) (*Mapping, error) {
	servers, probe := ask(ctx, s, server)
	if probe.Err != nil {
		return nil, probe.Err
	}
	how := &stunMapper{session: s, servers: servers}
	return keep(s, how, how.accept(probe)), nil
}

type stunMapper struct {
	session *p2pnet.Session
	servers []netip.AddrPort // one name's addresses
}

func (*stunMapper) method() Method { return MethodSTUN }

func (m *stunMapper) renew(ctx context.Context) (lease, error) {
	probe := askEach(ctx, m.session, m.servers)
	if probe.Err != nil {
		return lease{}, probe.Err
	}
	return m.accept(probe), nil
}

func (m *stunMapper) accept(probe Probe) lease {
	// The one that answered is asked first from now on. One of the other family would
	// see another address, so a few lost datagrams would change the code.
	m.servers = slices.Insert(slices.DeleteFunc(m.servers, func(server netip.AddrPort) bool {
		return server == probe.Server || server.Addr().Is4() != probe.Server.Addr().Is4()
	}), 0, probe.Server)

	own := sock.AddrOf(m.session.LocalAddr()).Key.IP.Port()
	if own == 0 || own == probe.Public.Port() {
		return lease{public: probe.Public, again: stunKeepalive}
	}
	return lease{public: netip.AddrPortFrom(probe.Public.Addr(), own), seen: probe.Public, again: stunKeepalive}
}

func (*stunMapper) remove(context.Context) error { return nil }

func ask(ctx context.Context, s *p2pnet.Session, server string) ([]netip.AddrPort, Probe) {
	servers, err := lookup.Server(ctx, server, stunPort)
	if err != nil {
		return nil, Probe{Err: fmt.Errorf("STUN server: %w", err)}
	}
	return servers, askEach(ctx, s, servers)
}

func askEach(ctx context.Context, s *p2pnet.Session, servers []netip.AddrPort) (probe Probe) {
	err := lookup.Each(ctx, servers, stunTimeout, p2pnet.ErrNoAnswer, func(server netip.AddrPort, patience time.Duration) (err error) {
		probe.Server = server
		probe.Public, probe.RTT, err = bind(ctx, s, server, patience)
		return err
	})
	if err != nil {
		return Probe{Server: servers[0], Err: fmt.Errorf("STUN server %w", err)}
	}
	return probe
}

// bind makes one binding request on the session's socket.
func bind(ctx context.Context, s *p2pnet.Session, server netip.AddrPort, patience time.Duration) (netip.AddrPort, time.Duration, error) {
	request, err := stun.Build(stun.TransactionID, stun.BindingRequest, stun.NewSoftware(software), stun.Fingerprint)
	if err != nil {
		return netip.AddrPort{}, 0, err
	}
	conn := s.SideConn(func(datagram []byte) bool {
		return stun.IsMessage(datagram) && bytes.HasPrefix(datagram[8:], request.TransactionID[:])
	})
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	buffer := make([]byte, sock.MaxDatagram)
	for end := time.Now().Add(patience); time.Now().Before(end); {
		sent := time.Now()
		_, _ = conn.WriteTo(request.Raw, net.UDPAddrFromAddrPort(server)) // if closed, the read says so
		_ = conn.SetReadDeadline(sent.Add(stunRetry))
		n, _, err := conn.ReadFrom(buffer)
		switch {
		case err == nil:
			public, err := parseBinding(buffer[:n])
			return public, time.Since(sent), err
		case ctx.Err() != nil:
			return netip.AddrPort{}, 0, ctx.Err()
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return netip.AddrPort{}, 0, p2pnet.ErrClosed
		}
	}
	return netip.AddrPort{}, 0, p2pnet.ErrNoAnswer
}

func parseBinding(datagram []byte) (netip.AddrPort, error) {
	answer := &stun.Message{Raw: datagram}
	if err := answer.Decode(); err != nil {
		return netip.AddrPort{}, fmt.Errorf("malformed answer: %w", err)
	}
	if answer.Type != stun.BindingSuccess {
		var refusal stun.ErrorCodeAttribute
		_ = refusal.GetFrom(answer) // without one, the code is 0
		return netip.AddrPort{}, fmt.Errorf("refused with error %d %q", refusal.Code, refusal.Reason)
	}
	var mapped stun.XORMappedAddress
	if mapped.GetFrom(answer) != nil {
		var old stun.MappedAddress
		_ = old.GetFrom(answer) // without one, there is no IP
		mapped = stun.XORMappedAddress(old)
	}
	ip, ok := netip.AddrFromSlice(mapped.IP)
	ip = ip.Unmap()
	if !ok || ip.IsUnspecified() || mapped.Port == 0 {
		return netip.AddrPort{}, errors.New("the answer holds no address")
	}
	return netip.AddrPortFrom(ip, uint16(mapped.Port)), nil
}
