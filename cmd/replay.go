package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/replay"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func newReplayCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Serve a capture as a session",
		Long: `Play a capture again, as a session that the game, "watch" or "join" joins as it
would a live host. It starts once the first of them has the world, and at the
end keeps the last moment until Ctrl-C.

Whoever joins sees hidden state too, so it listens only on loopback unless
--bind is given.`,
		Example: `  p2pnet replay evening.p2pcap
  p2pnet replay evening.p2pcap --from 12m --speed 0.25
  p2pnet replay evening.p2pcap --speed 100 --port 0 --exit-at-end --json`,
		Args:              namedArgs,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	var o replay.Options
	flags := cmd.Flags()
	flags.Float64Var(&o.Speed, "speed", 1, "play `X` times as fast, from 0.01 to 1000")
	flags.DurationVar(&o.From, "from", 0, "start `D` into the capture")
	flags.DurationVar(&o.Duration, "for", 0, "stop after `D`")
	flags.BoolVar(&o.ExitAtEnd, "exit-at-end", false, "end the session when the capture has been played")
	via := addNetworkFlags(a, cmd, p2pnet.DefaultPort)
	flagHeading(cmd, "Network flags", func() { webSocketVars(cmd, &o.WebSocket) })
	// A setting that was meant for host must not open a capture to the network.
	for _, name := range []string{"speed", "bind", "ws"} {
		settings.OwnSection(flags.Lookup(name))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Speed < 0.01 || o.Speed > 1000 {
			return problem.Usagef("--speed must be from 0.01 to 1000, not %v", o.Speed)
		}
		return replay.Run(cmd.Context(), via, args[0], o)
	}
	return cmd
}
