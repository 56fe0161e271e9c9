package cmd

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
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
		flags.DurationVar(&n.ConnectTimeout, "connect-timeout", 5*time.Second, "give up joining after `D` without an answer")
		simVar(cmd, &n.Sim)
		flags.StringVar(&n.Trace, "trace", "", "write each packet, decrypted, to `FILE` as JSON; - prints readable lines to stderr")
		choiceVar(cmd, &n.Redundancy, "redundancy", "repeat small messages on a lossy link; off leaves loss to resends alone", "on", "off")
		flags.BoolVarP(&n.Verbose, "verbose", "v", false, "log what the library does to stderr")
	})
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

func relayVars(cmd *cobra.Command, config *relay.Config, usage string) {
	cmd.Flags().StringVar(&config.Addr, "relay", "", usage)
	cmd.Flags().StringVar(&config.Token, "relay-token", "", "the relay's `TOKEN`")
}

// simVar defines --sim. Without the flag, *link stays nil.
func simVar(cmd *cobra.Command, link **netsim.Link) {
	parsedVar(cmd, link, "sim",
		"impair the link in each direction by `SPEC`: a preset (wifi, mobile, bad, awful), settings such as delay=25ms,loss=2%, or both",
		func(spec string) (*netsim.Link, error) {
			link, err := netsim.ParseLink(spec)
			return &link, err
		})
	completeWith(cmd, "sim", append(netsim.Presets(),
		"delay=", "jitter=", "loss=", "burst=", "outage=", "dup=", "reorder=", "rate=", "queue=", "mtu=", "seed=")...)
}

// simWarnings names the settings in cmd's --sim that do nothing. Those that come with a preset are not the user's mistake.
func simWarnings(cmd *cobra.Command) (warnings []string) {
	flag := cmd.Flags().Lookup("sim")
	if flag == nil {
		return nil
	}
	spec := strings.ToLower(strings.Join(strings.Fields(flag.Value.String()), ""))
	l, _ := netsim.ParseLink(flag.Value.String()) // the flag has checked it
	const needsLoss = "it only groups losses, so add a loss between 0% and 100%, such as loss=5%"
	someLoss := l.Loss > 0 && l.Loss < 1
	someChance := someLoss || l.Jitter > 0 || l.Dup > 0 && l.Dup < 1 || l.Reorder > 0 && l.Reorder < 1
	warned := map[string]bool{}
	for _, check := range []struct {
		key  string
		idle bool
		why  string
	}{
		{"outage", l.Outage > 0 && !someLoss, needsLoss},
		{"burst", l.Burst > 0 && !someLoss, needsLoss},
		{"burst", l.Burst > 0 && l.Outage > 0, "outage groups the losses instead"},
		{"burst", l.Burst > 0 && (l.Burst <= 1 || l.Loss > l.Burst/(l.Burst+1)), "at this loss, runs are longer than that by chance"},
		{"queue", l.Queue > 0 && l.Rate == 0, "datagrams wait only at a bottleneck, so add a rate, such as rate=1mbit"},
		{"seed", l.Seed != 0 && !someChance, "only loss, jitter, dup and reorder are random"},
	} {
		if check.idle && strings.Contains(spec, check.key+"=") && !warned[check.key] {
			warned[check.key] = true
			warnings = append(warnings, fmt.Sprintf("%s in --sim does nothing: %s", check.key, check.why))
		}
	}
	return warnings
}
