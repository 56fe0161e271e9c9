package cmd

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/relayserver"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

func newRelayCmd(a *app) *cobra.Command {
	var o relayserver.Options
	ports := portRange{20000, 29999}
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Lend public ports to hosts behind routers",
		Long: `Serve as a relay, on a machine with a public address. Each host that registers
gets a port of its own, which becomes its join code; joiners need no settings.
The relay sees only ciphertext, and also answers STUN.

Open --port and the range of --ports, both UDP, in the firewall.`,
		Example: `  p2pnet relay --token "$TOKEN"
  p2pnet relay --ports 20000-20099 --stats 1m
  p2pnet host --relay relay.example.com --relay-token "$TOKEN"`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Config.FirstPort, o.Config.LastPort = ports.first, ports.last
			return o.Run(cmd.Context(), a.out)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	parsedVar(cmd, &o.Bind, "bind", "listen on this `IP` only", address.ParseIP)
	flags.Uint16Var(&o.Port, "port", relay.DefaultPort, "UDP port `N` on which hosts register; 0 picks one")
	flags.Var(&ports, "ports", "UDP ports to lend, as `FIRST-LAST`")
	parsedVar(cmd, &o.Config.Advertise, "advertise", "put this `IP` in codes, not the one that each host dialled", address.ParseIP)
	flags.StringVar(&o.Config.Token, "token", "", "serve only hosts that know this `TOKEN`")
	flags.BoolVar(&o.RequireToken, "require-token", false, "refuse to start without a token")
	flags.DurationVar(&o.Interval, "stats", 0, "print the counters every `D`")
	flags.DurationVar(&o.Duration, "for", 0, "stop after `D`")
	flagHeading(cmd, "Limit flags", func() {
		flags.IntVar(&o.Config.MaxSessions, "max-sessions", 1024, "lend at most `N` ports at once")
		flags.IntVar(&o.Config.MaxPerIP, "max-per-ip", 32, "lend at most `N` ports to one IP address")
		flags.IntVar(&o.Config.Rate, "max-rate", 4<<20, "`BYTES` a second for each port and direction")
		flags.DurationVar(&o.Config.Idle, "idle", 30*time.Second, "take a port back from a host silent for `D`")
	})
	flagHeading(cmd, serverHeading, func() {
		monitoringVars(a, cmd, &o.Metrics)
		flags.BoolVar(&o.Quiet, "quiet", false, "log no line for each port that is lent or taken back")
	})
	return cmd
}

type portRange struct{ first, last uint16 }

func (r *portRange) Type() string { return "range" }

func (r *portRange) String() string {
	return strconv.Itoa(int(r.first)) + "-" + strconv.Itoa(int(r.last))
}

func (r *portRange) Set(text string) error {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(firstText), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(lastText), 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last < first {
		return errors.New("expected a range of ports such as 20000-29999")
	}
	*r = portRange{uint16(first), uint16(last)}
	return nil
}
