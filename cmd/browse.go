package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/browse"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/radio"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

func newBrowseCmd(a *app) *cobra.Command {
	var cfg lan.BrowseConfig
	var runTime time.Duration
	var bluetooth *radio.Options
	cmd := &cobra.Command{
		Use:   "browse",
		Short: "List the sessions on the local network",
		Long: `List the sessions of "p2pnet host --lan", of "p2pnet play" and of any game that
advertises itself. On a terminal the list is live until Ctrl-C.`,
		Example: `  p2pnet browse
  p2pnet browse --game chess --for 2s --json
  p2pnet browse --bluetooth`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cfg.Network, err = bluetooth.Network(); err != nil {
				return err
			}
			if !cmd.Flags().Changed("for") && runTime == 0 && !a.out.Interactive() {
				runTime = browse.Patience(cfg.Network)
			}
			ctx, cancel := network.Lasting(cmd.Context(), runTime)
			defer cancel()
			return browse.Run(ctx, a.out, cfg)
		},
	}
	cmd.Flags().StringVar(&cfg.Game, "game", "", "list only the sessions of game `ID`")
	cmd.Flags().DurationVar(&runTime, "for", 0, "stop after `D`; 0 is never (default 3s, or 10s over Bluetooth, unless on a terminal)")
	parsedVar(cmd, &cfg.Bind, "bind", "search only the network of the local address `IP`", address.ParseIP)
	bluetooth = addBluetoothFlags(a, cmd)
	return cmd
}
