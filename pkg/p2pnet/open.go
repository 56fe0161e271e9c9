package p2pnet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// Host starts a session. It returns at once; [Session.Code] is what friends type.
func Host(cfg Config) (*Session, error) {
	if cfg.Tool {
		return nil, closeAll(cfg.Transports, fmt.Errorf("%w: a tool cannot host", ErrBadConfig))
	}
	s, err := open(cfg, ":"+strconv.Itoa(DefaultPort))
	if err != nil {
		return nil, err
	}
	s.core.host()
	s.resetView()
	s.start()
	return s, nil
}

// Join connects to a host. The target is a join code, an invite, IP:PORT or NAME:PORT.
// The context bounds only the joining.
//
// The error is [ErrBadTarget], [ErrNoAnswer], [ErrWrongHost], a [*RefusedError],
// the context's, or one that Host could return too.
func Join(ctx context.Context, target string, cfg Config) (*Session, error) {
	addrs, hostKey, err := resolveTarget(ctx, target, cfg.Transports)
	if err != nil {
		return nil, closeAll(cfg.Transports, err)
	}
	s, err := open(cfg, ":0")
	if err != nil {
		return nil, err
	}
	routes := make([]route, len(addrs))
	for i, addr := range addrs {
		routes[i] = route{s.core.socket, addr}
	}
	s.core.join(routes, hostKey)
	s.start()
	err = s.wait(ctx, func() bool { return s.core.up != nil })
	if err == nil {
		return s, nil
	}
	s.pump(func(c *core) {
		err = cmp.Or(c.joinErr, err)
		c.end(DisconnectError{ReasonTimeout, "gave up joining"})
	})
	<-s.done
	return nil, err
}

func open(cfg Config, defaultListen string) (*Session, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, closeAll(cfg.Transports, err)
	}
	if len(cfg.Transports) == 0 {
		conn, err := listenUDP(cmp.Or(cfg.Listen, defaultListen))
		if err != nil {
			return nil, err
		}
		cfg.Transports = []net.PacketConn{conn}
	}
	s := newSession(cfg, cfg.Transports[0].LocalAddr(), rand.Reader, time.Now)
	for _, addr := range s.core.own.configured {
		if len(mergeAddrs([]netip.AddrPort{addr})) == 0 {
			return nil, closeAll(cfg.Transports, fmt.Errorf("%w: nobody can join at %v, so it cannot be advertised", ErrBadConfig, addr))
		}
	}
	for _, conn := range cfg.Transports {
		s.attach(conn)
	}
	return s, nil
}

// newSession makes a session with no sockets or goroutines yet.
func newSession(cfg Config, local net.Addr, random io.Reader, now func() time.Time) *Session {
	s := &Session{now: now, log: cfg.Logger, shell: newShell(local)}
	s.core = newCore(cfg, &s.events, random, now())
	own := &s.core.own
	if local != nil {
		own.bound = sock.AddrOf(local).Key.IP
	}
	own.local, own.configured = localAddrs(own.bound), own.withPort(cfg.Advertise)
	return s
}

func closeAll(conns []net.PacketConn, err error) error {
	for _, conn := range conns {
		_ = conn.Close() // err is the one that matters
	}
	return err
}

func listenUDP(address string) (net.PacketConn, error) {
	addr, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot listen on %q: %w", ErrBadConfig, address, err)
	}
	conn, err := net.ListenUDP("udp", addr)
	const windowsAddrInUse = 10048
	if errno, ok := errors.AsType[syscall.Errno](err); ok && (errno == syscall.EADDRINUSE || errno == windowsAddrInUse) {
		return nil, fmt.Errorf("%w: another program has UDP port %d", ErrPortInUse, addr.Port)
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}
