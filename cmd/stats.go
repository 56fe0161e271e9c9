package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/stats"
)

func newStatsCmd(a *app) *cobra.Command {
	var o stats.Options
	cmd := &cobra.Command{
		Use:   "stats TARGET",
		Short: "Show every player's link, live: who lags, and why",
		Long: `Show the host's view of every player's link until Ctrl-C, the worst first, and
then sum up. For each player who lags it names the cause: loss in one direction,
jitter, distance, a queue, a full link, a frozen game, or the host's uplink.

HISTORY shows the latest round trips, and MIN/MAX the least and the worst in ms.
I/O is from the player to the host, and from the host to the player. DROPS
counts unreliable messages that never left, because the link was full.

With --by it shows what uses the host's bandwidth instead, the largest first.`,
		Example: `  p2pnet stats 60N00GM7K1
  p2pnet stats 60N00GM7K1 -c 10
  p2pnet stats 60N00GM7K1 --by event
  p2pnet stats 60N00GM7K1 -i 250ms --for 1m --json > links.jsonl`,
		Args: namedArgs,
	}
	cmd.Flags().DurationVarP(&o.Interval, "interval", "i", time.Second, "report every `D`")
	cmd.Flags().IntVarP(&o.Count, "count", "c", 0, "stop after `N` reports")
	settings.OwnSection(cmd.Flags().Lookup("count"))
	cmd.Flags().DurationVar(&o.Duration, "for", 0, "stop after `D`")
	choiceVar(cmd, &o.By, "by", "show what uses the bandwidth, for each event or object", stats.ByEvent, stats.ByObject)
	via := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case o.Interval == 0:
			return problem.Usagef("--interval must be more than 0")
		case o.Count < 0:
			return problem.Usagef("--count must not be negative")
		}
		return stats.Run(cmd.Context(), via, args[0], o)
	}
	return cmd
}
