package cmd

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// networkFlags are the flags of every command that hosts or joins a session.
type networkFlags struct {
	app *app

	bind           netip.Addr
	port           uint16
	password       string
	timeout        time.Duration
	connectTimeout time.Duration
	sim            *netsim.Link
	trace          string
	redundancy     string
	verbose        bool

	meter *datagramMeter // for doctor
}

func addNetworkFlags(a *app, cmd *cobra.Command, port uint16) *networkFlags {
	n := &networkFlags{app: a, redundancy: "on"}
	flagHeading(cmd, "Network flags", func() {
		flags := cmd.Flags()
		parsedVar(cmd, &n.bind, "bind", "use only this local `IP` address", parseBindIP)
		flags.Uint16Var(&n.port, "port", port, "use local UDP port `N`; 0 picks one")
		flags.StringVar(&n.password, "password", "", "the session's password, any `TEXT`")
		flags.DurationVar(&n.timeout, "timeout", 30*time.Second, "drop a peer that has been silent for `D`")
		flags.DurationVar(&n.connectTimeout, "connect-timeout", 5*time.Second, "give up joining after `D` without an answer")
		simVar(cmd, &n.sim)
		flags.StringVar(&n.trace, "trace", "", "write each packet, decrypted, to `FILE` as JSON; - prints readable lines to stderr")
		choiceVar(cmd, &n.redundancy, "redundancy", "repeat small messages on a lossy link; off leaves loss to resends alone", "on", "off")
		flags.BoolVarP(&n.verbose, "verbose", "v", false, "log what the library does to stderr")
	})
	return n
}

// configure fills in what the flags set. It opens the trace file, so call it once.
func (n *networkFlags) configure(config *p2pnet.Config) (err error) {
	if n.timeout == 0 || n.connectTimeout == 0 {
		return usageErrorf("--timeout and --connect-timeout must be more than 0")
	}
	config.Listen, config.Password = n.localAddress(), n.password
	config.Timeout, config.ConnectTimeout = n.timeout, n.connectTimeout
	config.NoRepeats = n.redundancy == "off"
	if n.verbose {
		config.Logger = slog.New(slog.NewTextHandler(n.app.out.Stderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	config.Trace, err = n.app.openTrace(n.trace)
	return err
}

func (n *networkFlags) localAddress() string {
	if n.bind.IsValid() {
		return netip.AddrPortFrom(n.bind, n.port).String()
	}
	return ":" + strconv.Itoa(int(n.port))
}

// listen opens a UDP socket, impaired by --sim.
func (n *networkFlags) listen(address string) (net.PacketConn, error) {
	socket, err := n.app.listenUDP(address)
	if err != nil {
		return nil, n.explainListen(err)
	}
	return n.impair(socket), nil
}

// impair applies --sim to a transport.
func (n *networkFlags) impair(transport net.PacketConn) net.PacketConn {
	if n.sim != nil {
		transport = netsim.Wrap(transport, *n.sim)
	}
	if n.meter != nil {
		n.meter.PacketConn, transport = transport, n.meter
	}
	return transport
}

func (n *networkFlags) host(config p2pnet.Config) (*p2pnet.Session, error) {
	socket, err := n.listen(n.localAddress())
	if err != nil {
		return nil, err
	}
	config.Transports = []net.PacketConn{socket}
	return p2pnet.Host(config)
}

func (n *networkFlags) join(ctx context.Context, target string, config p2pnet.Config) (*visit, error) {
	socket, err := n.transportTo(ctx, target)
	if err != nil {
		return nil, err
	}
	config.Transports = []net.PacketConn{socket}
	session, err := p2pnet.Join(ctx, target, config)
	if err != nil {
		return nil, n.explainJoin(err, target)
	}
	return &visit{session, socket, target, n.timeout}, nil
}
