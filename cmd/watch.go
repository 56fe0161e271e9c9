package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/watch"
)

func newWatchCmd(a *app) *cobra.Command {
	var o watch.Options
	cmd := &cobra.Command{
		Use:   "watch TARGET",
		Short: "Show a session's world live, on a small map",
		Long: `Show the world as a player's screen would draw it, until Ctrl-C. On a terminal
that is a map from above, with each object's motion below it: @ is an avatar, a
letter is the first of an object's kind, + is the origin and dots are zones.
Into a pipe it prints the map once, then each change and the motion of what
moves. With --json it prints those as events.`,
		Example: `  p2pnet watch 60N00GM7K1
  p2pnet watch 60N00GM7K1 --id 3 --sim mobile
  p2pnet watch 60N00GM7K1 --json --motion 60 --for 10s > motion.jsonl`,
		Args: namedArgs,
	}
	cmd.Flags().Uint64Var(&o.Only, "id", 0, "follow only object `N`")
	cmd.Flags().Float64Var(&o.Motion, "motion", 20, "print motion `HZ` times a second, into a pipe or with --json")
	cmd.Flags().DurationVar(&o.Duration, "for", 0, "stop after `D`")
	via := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkRange("motion", o.Motion, 0, maxMotionRate); err != nil {
			return err
		}
		return watch.Run(cmd.Context(), via, args[0], o)
	}
	return cmd
}
