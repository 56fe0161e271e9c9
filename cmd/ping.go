package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ping"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func newPingCmd(a *app) *cobra.Command {
	o := ping.Options{Channel: p2pnet.Unreliable}
	cmd := &cobra.Command{
		Use:   "ping TARGET",
		Short: "Measure the round trip to a host",
		Long: `Send probes to a host and show each round trip, then a summary and a plot.

An unreliable or sequenced probe is lost after 2 s. A reliable one is sent until
it arrives or nothing has got through for --timeout, and its round trip runs
from the first transmission. Resends follow a loss, repeats are sent just in
case, and both count both directions. It exits 1 if nothing came back, or past
--max-loss or --max-p99.`,
		Example: `  p2pnet ping 60N00GM7K1
  p2pnet ping 60N00GM7K1 -c 100 -i 20ms --sim wifi
  p2pnet ping 60N00GM7K1 --channel reliable --sim bad --redundancy off
  p2pnet ping 60N00GM7K1 -c 200 -i 20ms --max-loss 1 --max-p99 80ms`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.Count, "count", "c", 10, "send `N` probes; 0 sends them until Ctrl-C")
	flags.DurationVarP(&o.Interval, "interval", "i", 200*time.Millisecond, "wait `D` between probes")
	flags.IntVar(&o.Size, "size", 32, "put `BYTES` in each probe")
	choiceVar(cmd, &o.Channel, "channel", "the `CHANNEL`: unreliable, sequenced or reliable", channels...)
	limitVars(cmd, &o.Limits, "probes")
	via := addNetworkFlags(a, cmd, 0)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case o.Count < 0:
			return problem.Usagef("--count must not be negative")
		case o.Size < 0:
			return problem.Usagef("--size must not be negative")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return ping.Run(cmd.Context(), via, args[0], o) }
	return cmd
}
