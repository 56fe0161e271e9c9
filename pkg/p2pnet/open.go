package p2pnet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// Host starts a session. It returns at once; [Session.Code] is what friends type.
func Host(cfg Config) (*Session, error) {
	if cfg.Tool {
		return nil, closeAll(cfg.allTransports(), fmt.Errorf("%w: a tool cannot host", ErrBadConfig))
	}
	return open(setup{cfg: cfg}, ":"+strconv.Itoa(DefaultPort))
}

// Join connects to a host. The target is a join code, an invite, IP:PORT, NAME:PORT, or the address
// of a transport with a [Resolver]. Of an invite it tries all that it has a transport for, and goes on with the first to answer.
// The context bounds only the joining.
//
// The error is [ErrBadTarget], [ErrNoAnswer], [ErrWrongHost], a [*RefusedError],
// the context's, or one that Host could return too.
func Join(ctx context.Context, target string, cfg Config) (*Session, error) {
	to, err := resolveTarget(ctx, target, &cfg)
	if err != nil {
		return nil, closeAll(cfg.allTransports(), err)
	}
	s, err := open(setup{cfg: cfg, target: to}, ":0")
	if err != nil {
		return nil, err
	}
	err = s.wait(ctx, func(c *core) bool { return c.roster.self != 0 })
	if err == nil {
		return s, nil
	}
	s.pump(func(c *core) {
		err = cmp.Or(c.life.joinErr, err)
		c.life.end(DisconnectError{ReasonTimeout, "gave up joining"})
	})
	<-s.done
	return nil, err
}

// open gives a setup its sockets, clock and randomness, and starts the session.
func open(in setup, defaultListen string) (*Session, error) {
	cfg, err := in.cfg.withDefaults()
	if err != nil {
		return nil, closeAll(cfg.allTransports(), err)
	}
	if len(cfg.Transports) == 0 {
		conn, err := listenUDP(cmp.Or(cfg.Listen, defaultListen))
		if err != nil {
			return nil, closeAll(cfg.ExtraTransports, err)
		}
		cfg.Transports = []net.PacketConn{conn}
	}
	local := cfg.Transports[0].LocalAddr()
	if local != nil {
		in.own.Bound = sock.AddrOf(local).Key.IP
	}
	in.own.Local, in.own.Configured = localAddrs(in.own.Bound, cfg.Logger), in.own.WithPort(cfg.Advertise)
	for _, addr := range in.own.Configured {
		if len(endpoint.Prepend(addr, nil)) == 0 {
			return nil, closeAll(cfg.allTransports(), fmt.Errorf("%w: nobody can join at %v, so it cannot be advertised", ErrBadConfig, addr))
		}
	}
	sh := newShell(local)
	for _, conn := range cfg.allTransports() {
		in.own.Attach(sh.attach(conn, portOf(conn)).port)
	}
	in.cfg, in.random = cfg, rand.Reader
	s := newSession(in, sh, time.Now)
	s.start()
	return s, nil
}

// newSession makes a session whose goroutines have not started.
func newSession(in setup, sh *shell, now func() time.Time) *Session {
	s := &Session{now: now, log: in.cfg.Logger, shell: sh, providers: providerSet{log: in.cfg.Logger, known: in.cfg.Known}}
	in.now, in.own.Socket = now(), sh.first.port
	s.core = newCore(in, &s.events)
	s.resetView()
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
