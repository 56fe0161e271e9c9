// Package network opens sessions as the network flags say, and explains what goes wrong.
package network

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/radio"
	"github.com/p2pnet/p2pnet/cmd/internal/steamclient"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// Options are what every command that hosts or joins a session is told about the network.
type Options struct {
	Out        *ui.Output
	ListenUDP  func(address string) (net.PacketConn, error)
	Wrap       func(net.PacketConn) net.PacketConn // if set, sees all that a session sends and receives; its result needs an Unwrap method
	Transports []Transport
	Steam      *steamclient.Options
	Bluetooth  *radio.Options

	Bind                    netip.Addr
	Port                    uint16
	Password                string
	Timeout, ConnectTimeout time.Duration
	ConnectTimeoutGiven     *bool           // whether the user set it; if not, the library picks one that suits the transports
	Sim                     netsim.Schedule // nil without --sim
	Trace, Redundancy       string
	Verbose                 bool

	closeTrace func()
	simStart   time.Time
	steering   *steering
}

// Close completes the trace file.
func (n *Options) Close() {
	if n.closeTrace != nil {
		n.closeTrace()
	}
}

// Configure fills in what the flags set. It opens the trace file, so call it once.
func (n *Options) Configure(config *p2pnet.Config) (err error) {
	if n.Timeout == 0 || n.ConnectTimeout == 0 {
		return problem.Usagef("--timeout and --connect-timeout must be more than 0")
	}
	config.Listen, config.Password = LocalAddress(n.Bind, n.Port), n.Password
	config.Timeout = n.Timeout
	if n.ConnectTimeoutGiven != nil && *n.ConnectTimeoutGiven {
		config.ConnectTimeout = n.ConnectTimeout
	}
	n.simStart = time.Now()
	config.NoRepeats = n.Redundancy == "off"
	if n.Verbose {
		config.Logger = slog.New(slog.NewTextHandler(n.Out.Stderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	config.Trace, err = n.openTrace()
	return err
}

// LocalAddress is what --bind and --port say to listen on.
func LocalAddress(bind netip.Addr, port uint16) string {
	if bind.IsValid() {
		return netip.AddrPortFrom(bind, port).String()
	}
	return ":" + strconv.Itoa(int(port))
}

// Listen opens a UDP socket, impaired by --sim.
func (n *Options) Listen(address string) (net.PacketConn, error) {
	socket, err := n.ListenUDP(address)
	if err != nil {
		return nil, n.explainListen(err)
	}
	return n.Impair(socket), nil
}

// Host starts a session.
func (n *Options) Host(config p2pnet.Config) (*p2pnet.Session, error) {
	socket, err := n.Listen(LocalAddress(n.Bind, n.Port))
	if err != nil {
		return nil, err
	}
	config.Transports = []net.PacketConn{socket}
	config.ExtraTransports, err = n.OpenTransports(context.Background())
	if err != nil {
		closeAll(socket)
		return nil, err
	}
	return p2pnet.Host(config)
}

// Join joins a session, and adds hints to a failure.
func (n *Options) Join(ctx context.Context, target string, config p2pnet.Config) (visit *Visit, err error) {
	if address.NetworkOf(target) != address.Steam {
		return n.join(ctx, target, config)
	}
	err = n.Steam.Join(ctx, target, func(host string) (*p2pnet.Session, error) {
		visit, err = n.join(ctx, host, config)
		if err != nil {
			return nil, err
		}
		return visit.Session, nil
	})
	return visit, err
}

func (n *Options) join(ctx context.Context, target string, config p2pnet.Config) (*Visit, error) {
	socket, err := n.transportTo(ctx, target)
	if err != nil {
		return nil, err
	}
	config.Transports = []net.PacketConn{socket}
	config.ExtraTransports, err = n.openTransports(ctx, waysTo(target))
	if err != nil {
		closeAll(socket)
		return nil, err
	}
	session, err := p2pnet.Join(ctx, target, config)
	if err != nil {
		return nil, explainJoin(err, target)
	}
	return &Visit{session, target, n.Timeout, n.Out, append(config.Transports, config.ExtraTransports...)}, nil
}

// Lasting ends ctx after the value of a --for flag, of which zero means no limit.
func Lasting(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d)
}
