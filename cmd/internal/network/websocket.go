package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/ws"
)

// transportTo opens what a joiner reaches target with: a WebSocket for a URL, and otherwise a UDP socket.
func (n *Options) transportTo(ctx context.Context, target string) (net.PacketConn, error) {
	if !strings.Contains(target, "://") {
		return n.Listen(LocalAddress(n.Bind, n.Port))
	}
	dialing, cancel := context.WithTimeout(ctx, n.ConnectTimeout)
	defer cancel()
	conn, err := ws.Dial(dialing, strings.Trim(target, " \t\r\n\"'"), ws.Config{})
	switch {
	case err == nil:
		return n.Impair(conn), nil
	case errors.Is(err, p2pnet.ErrBadTarget):
		return nil, problem.Usage(err)
	case ctx.Err() == nil && dialing.Err() != nil:
		err = fmt.Errorf("%w from %s after %v", p2pnet.ErrNoAnswer, target, n.ConnectTimeout)
	}
	return nil, problem.Hint(err, "the host must run with --ws, and let that TCP port in; wss:// needs a TLS proxy in front of it")
}

// WebSocket holds the flags of a command that can listen for WebSocket.
type WebSocket struct {
	Addr           string
	TrustedProxies []string
}

// CheckWebSocket finds mistakes in the flags before a session starts.
func (n *Options) CheckWebSocket(flags WebSocket) error {
	if flags.Addr == "" {
		if len(flags.TrustedProxies) > 0 {
			n.Out.Warnf("--trusted-proxy does nothing without --ws")
		}
		return nil
	}
	_, _, err := flags.parse(n.Bind)
	return err
}

func (w WebSocket) parse(bind netip.Addr) (at string, config ws.Config, err error) {
	a, err := address.Parse(w.Addr, 0)
	if !a.HasPort {
		a, err = address.Parse(":"+w.Addr, 0)
	}
	if err != nil || !a.HasPort {
		return "", config, problem.Usagef("--ws takes PORT, :PORT or IP:PORT, not %q", w.Addr)
	}
	if a.Host == "" && bind.IsValid() {
		a.Host = bind.String()
	}
	for _, text := range w.TrustedProxies {
		prefix, err := parsePrefix(strings.TrimSpace(text))
		if err != nil {
			return "", config, problem.Usagef("--trusted-proxy takes an IP address or a network such as 10.0.0.0/24, not %q", text)
		}
		config.TrustedProxies = append(config.TrustedProxies, prefix)
	}
	return a.String(), config, nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	ip, err := address.ParseIP(text)
	return netip.PrefixFrom(ip, ip.BitLen()), err
}

// ServeWebSocket lets the session's players come in at a TCP address too, and returns the URL for them.
func (n *Options) ServeWebSocket(s *p2pnet.Session, flags WebSocket) (string, error) {
	at, config, err := flags.parse(n.Bind)
	if err != nil {
		return "", err
	}
	server, err := ws.Listen(at, config)
	if err != nil {
		return "", problem.Hint(err, "choose another address for --ws")
	}
	url := server.LocalAddr().String()
	bound, _ := netip.ParseAddrPort(strings.TrimPrefix(url, "ws://"))
	if addrs := s.Addrs(); bound.Addr().IsUnspecified() && len(addrs) > 0 {
		url = "ws://" + netip.AddrPortFrom(addrs[0].Addr(), bound.Port()).String()
	} else if n.Bind.WithZone("") == bound.Addr() { // the listener forgets the interface of a link-local address
		url = "ws://" + netip.AddrPortFrom(n.Bind, bound.Port()).String()
	}
	return strings.Replace(url, "%", "%25", 1), s.AddTransport(n.Impair(server))
}
