package nat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/pion/stun/v4"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/lookup"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	stunPort      = 3478
	stunTries     = 8
	stunRetry     = 400 * time.Millisecond
	stunKeepalive = 20 * time.Second // routers forget a silent mapping after 30 s or more

	// software makes the request longer than its answer, as a p2pnet relay requires.
	software = "p2pnet public address query"
)

// Discover asks a STUN server (HOST or HOST:PORT, port 3478 by default) for the
// public address of the session's socket. A p2pnet relay is such a server too.
func Discover(ctx context.Context, s *p2pnet.Session, server string) (*Mapping, error) {
	probe := ask(ctx, s, server)
	if probe.Err != nil {
		return nil, probe.Err
	}
	return keep(s, stunMapper{s, probe.Server}, probe.Public, stunKeepalive), nil
}

type stunMapper struct {
	session *p2pnet.Session
	server  netip.AddrPort
}

func (stunMapper) method() Method { return MethodSTUN }

func (m stunMapper) renew(ctx context.Context) (netip.AddrPort, time.Duration, error) {
	public, _, err := bind(ctx, m.session, m.server)
	return public, stunKeepalive, err
}

func (stunMapper) remove(context.Context) error { return nil }

func ask(ctx context.Context, s *p2pnet.Session, server string) (probe Probe) {
	probe.Server, probe.Err = lookup.Server(ctx, server, stunPort)
	if probe.Err != nil {
		return Probe{Server: probe.Server, Err: fmt.Errorf("STUN server: %w", probe.Err)}
	}
	probe.Public, probe.RTT, probe.Err = bind(ctx, s, probe.Server)
	if probe.Err != nil {
		probe.Err = fmt.Errorf("STUN server %v: %w", probe.Server, probe.Err)
	}
	return probe
}

// bind makes one binding request on the session's socket.
func bind(ctx context.Context, s *p2pnet.Session, server netip.AddrPort) (netip.AddrPort, time.Duration, error) {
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
	for range stunTries {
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
