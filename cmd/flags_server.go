package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/player"
)

const serverHeading = "Server flags"

// addServerFlags defines the flags of a host that runs unattended.
func addServerFlags(a *app, cmd *cobra.Command, o *player.Options) {
	flagHeading(cmd, serverHeading, func() {
		flags := cmd.Flags()
		flags.StringVar(&o.Server.Save, "save", "", "keep the world in `FILE`: restore it if it exists, and save at /save and on exit")
		flags.DurationVar(&o.Server.SaveEvery, "save-every", time.Minute, "with --save, also save every `D`")
		flags.StringVar(&o.Server.Bans, "bans", "", "keep the bans in `FILE`")
		flags.StringVar(&o.Server.AdminToken, "admin-token", "", "let \"p2pnet admin\" run commands with this `TOKEN`, of at least 16 characters")
		monitoringVars(a, cmd, &o.Server.Metrics)
		flags.BoolVar(&o.Console.Quiet, "quiet", false, "print no chat, events or changes to the world")
	})
}

// monitoringVars defines the flags that host and relay share.
func monitoringVars(a *app, cmd *cobra.Command, metrics *string) {
	cmd.Flags().StringVar(metrics, "metrics", "", "serve /metrics and /healthz on TCP `ADDR`; a port alone is on loopback")
	cmd.Flags().BoolVar(&a.out.Timestamps, "timestamps", false, "print the time on each line, and where peers come from")
}
