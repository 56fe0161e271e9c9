package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/stats"
)

func newStatsCmd(a *app) *cobra.Command {
	var interval, duration time.Duration
	cmd := &cobra.Command{
		Use:   "stats TARGET",
		Short: "Show every player's link, live: who lags, and why",
		Long: `Show the host's view of every player's link until Ctrl-C. IN is from the player
to the host, and OUT is from the host to the player.`,
		Example: `  p2pnet stats 60N00GM7K1
  p2pnet stats 60N00GM7K1 -i 250ms --for 1m --json > links.jsonl`,
		Args: namedArgs,
	}
	cmd.Flags().DurationVarP(&interval, "interval", "i", time.Second, "ask the host every `D`")
	cmd.Flags().DurationVar(&duration, "for", 0, "stop after `D`")
	via := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if interval == 0 {
			return problem.Usagef("--interval must be more than 0")
		}
		return stats.Run(cmd.Context(), via, args[0], interval, duration)
	}
	return cmd
}
