package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/ws"
)

// transportTo opens what a joiner reaches target with: a WebSocket for a URL, and otherwise a UDP socket.
func (n *networkFlags) transportTo(ctx context.Context, target string) (net.PacketConn, error) {
	if !strings.Contains(target, "://") {
		return n.listen(n.localAddress())
	}
	dialing, cancel := context.WithTimeout(ctx, n.connectTimeout)
	defer cancel()
	conn, err := ws.Dial(dialing, strings.Trim(target, " \t\r\n\"'"), ws.Config{})
	switch {
	case err == nil:
		return struct {
			net.PacketConn
			p2pnet.Resolver
		}{n.impair(conn), conn}, nil
	case errors.Is(err, p2pnet.ErrBadTarget):
		return nil, usageError(err)
	case ctx.Err() == nil && dialing.Err() != nil:
		err = fmt.Errorf("%w from %s after %v", p2pnet.ErrNoAnswer, target, n.connectTimeout)
	}
	return nil, withHint(err, "the host must run with --ws, and let that TCP port in; wss:// needs a TLS proxy in front of it")
}

// webSocketAddress completes the value of --ws.
func (n *networkFlags) webSocketAddress(flag string) (string, error) {
	host, port, err := net.SplitHostPort(flag)
	if err != nil {
		host, port = "", flag
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", usageErrorf("--ws takes PORT, :PORT or IP:PORT, not %q", flag)
	}
	if host == "" && n.bind.IsValid() {
		host = n.bind.String()
	}
	return net.JoinHostPort(host, port), nil
}

// serveWebSocket lets the session's players come in at a TCP address too, and returns the URL for them.
func (n *networkFlags) serveWebSocket(s *p2pnet.Session, address string) (string, error) {
	server, err := ws.Listen(address, ws.Config{})
	if err != nil {
		return "", withHint(err, "choose another address for --ws")
	}
	url := server.LocalAddr().String()
	bound, _ := netip.ParseAddrPort(strings.TrimPrefix(url, "ws://"))
	if addrs := s.Addrs(); bound.Addr().IsUnspecified() && len(addrs) > 0 {
		url = "ws://" + netip.AddrPortFrom(addrs[0].Addr(), bound.Port()).String()
	} else if n.bind.WithZone("") == bound.Addr() { // the listener forgets the interface of a link-local address
		url = "ws://" + netip.AddrPortFrom(n.bind, bound.Port()).String()
	}
	return strings.Replace(url, "%", "%25", 1), s.AddTransport(n.impair(server))
}
