package cmd

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// addNetworkFlags defines the flags of every command that hosts or joins a session.
func addNetworkFlags(a *app, cmd *cobra.Command, port uint16) *network.Options {
	n := &network.Options{Out: a.out, ListenUDP: a.listenUDP, Redundancy: "on"}
	a.atExit = append(a.atExit, n.Close)
	flagHeading(cmd, "Network flags", func() {
		flags := cmd.Flags()
		parsedVar(cmd, &n.Bind, "bind", "use only this local `IP` address", parseBindIP)
		flags.Uint16Var(&n.Port, "port", port, "use local UDP port `N`; 0 picks one")
		flags.StringVar(&n.Password, "password", "", "the session's password, any `TEXT`")
		flags.DurationVar(&n.Timeout, "timeout", 30*time.Second, "drop a peer that has been silent for `D`")
		flags.DurationVar(&n.ConnectTimeout, "connect-timeout", 5*time.Second, "give up joining after `D` without an answer; with Steam or Bluetooth the default is 15s")
		n.ConnectTimeoutGiven = &flags.Lookup("connect-timeout").Changed
		simVar(cmd, &n.Sim)
		flags.StringVar(&n.Trace, "trace", "", "write each packet, decrypted, to `FILE` as JSON; - prints readable lines to stderr")
		choiceVar(cmd, &n.Redundancy, "redundancy", "repeat small messages on a lossy link; off leaves loss to resends alone", "on", "off")
		flags.BoolVarP(&n.Verbose, "verbose", "v", false, "log what the library does to stderr")
	})
	addSteamFlags(a, cmd, n)
	n.Bluetooth = addBluetoothFlags(a, cmd)
	n.Transports = append(n.Transports, network.Transport{Network: address.Bluetooth, On: &n.Bluetooth.On, Open: n.Bluetooth.Listen})
	return n
}

// parseBindIP refuses the addresses that a system would bind to, but at which nobody could join.
func parseBindIP(text string) (netip.Addr, error) {
	ip, err := address.ParseIP(text)
	switch {
	case ip.IsMulticast(), ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return ip, fmt.Errorf("%v is not the address of one machine", ip)
	case ip.Is6() && ip.IsLinkLocalUnicast() && ip.Zone() == "":
		return ip, fmt.Errorf("a link-local address needs its interface, as in %v%%eth0", ip)
	}
	return ip, err
}

func webSocketVars(cmd *cobra.Command, flags *network.WebSocket) {
	cmd.Flags().StringVar(&flags.Addr, "ws", "", "also listen for WebSocket on TCP `ADDR`, such as :8080")
	cmd.Flags().StringSliceVar(&flags.TrustedProxies, "trusted-proxy", nil, "take WebSocket players' addresses from the reverse proxy at `IP[/BITS]`")
}

func relayVars(cmd *cobra.Command, config *relay.Config, usage string) {
	cmd.Flags().StringVar(&config.Addr, "relay", "", usage)
	cmd.Flags().StringVar(&config.Token, "relay-token", "", "the relay's `TOKEN`")
}

// limitVars defines the thresholds of ping and bots.
func limitVars(cmd *cobra.Command, limits *threshold.Limits, what string) {
	parsedVar(cmd, &limits.Loss, "max-loss", "exit 1 if more than `PCT` percent of the "+what+" are lost", threshold.ParseLoss)
	parsedVar(cmd, &limits.P99, "max-p99", "exit 1 if the 99th percentile of the round trip is over `D`", threshold.ParseP99)
}

// simVar defines --sim. Without the flag, *schedule stays nil.
func simVar(cmd *cobra.Command, schedule *netsim.Schedule) {
	parsedVar(cmd, schedule, "sim",
		"impair the link by `SPEC`: a preset (wifi, mobile, bad, awful), settings such as delay=25ms,up.loss=2%, and phases such as \"wifi; at 10s loss=100%\"",
		netsim.ParseSchedule)
	completeWith(cmd, "sim", append(netsim.Presets(),
		"delay=", "jitter=", "loss=", "burst=", "outage=", "dup=", "reorder=", "rate=", "queue=", "mtu=", "seed=", "up.", "down.")...)
}

// simWarnings names the settings in cmd's --sim that do nothing.
func simWarnings(cmd *cobra.Command) []string {
	flag := cmd.Flags().Lookup("sim")
	if flag == nil {
		return nil
	}
	return network.IdleSettings(flag.Value.String())
}
