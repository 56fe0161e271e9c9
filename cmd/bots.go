package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/bots"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
)

func newBotsCmd(a *app) *cobra.Command {
	var o bots.Options
	cmd := &cobra.Command{
		Use:   "bots TARGET",
		Short: "Fill a session with players that walk about",
		Long: `Join N players that each spawn an avatar and walk about, until Ctrl-C or --for,
and then sum up what they received. Measuring starts once all have joined. If a
bot is refused or dropped, the rest go on and the exit status says so. With
--max-p99, each bot also sends ten probes a second.`,
		Example: `  p2pnet bots 60N00GM7K1 -n 8
  p2pnet host --max-players 101 --radius 50
  p2pnet bots 60N00GM7K1 -n 100 --sim wifi --for 30s --json
  p2pnet bots 60N00GM7K1 -n 20 --for 1m --max-loss 2 --max-p99 100ms`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&o.Count, "bots", "n", 4, "join `N` players, up to 256")
	flags.StringVar(&o.Session.Game, "game", "", "the game's `ID`")
	flags.Float64Var(&o.Rate, "rate", defaultSampleRate, "send `HZ` samples a second of each avatar")
	flags.Float64Var(&o.Speed, "speed", 5, "walk `M` metres a second")
	flags.Float64Var(&o.Area, "area", 0, "keep to a square `M` metres wide around the origin (default: 100 square metres a bot)")
	flags.DurationVar(&o.Duration, "for", 0, "leave `D` after all have joined")
	limitVars(cmd, &o.Limits, "packets in either direction")
	o.Network = addNetworkFlags(a, cmd, 0)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		const mostBots, farthest = 256, 1e6
		err := cmp.Or(checkRange("bots", float64(o.Count), 1, mostBots), checkRange("rate", o.Rate, 1, maxSampleRate),
			checkRange("speed", o.Speed, 0, farthest), checkRange("area", o.Area, 0, farthest))
		if err != nil {
			return err
		}
		if o.Network.Port != 0 && o.Count > 1 {
			return problem.Usagef("each bot needs a port of its own, so --port must be 0")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Target = args[0]
		return bots.Run(cmd.Context(), o)
	}
	return cmd
}
