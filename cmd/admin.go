package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/admin"
)

func newAdminCmd(a *app) *cobra.Command {
	o := admin.Options{Stdin: a.in}
	cmd := &cobra.Command{
		Use:   "admin TARGET [COMMAND...]",
		Short: "Run console commands on a host",
		Long: `Run one console command on a host that has --admin-token, and print what it
prints. Without COMMAND, each line of stdin is one. The token is never sent.

A command cannot name a file on the host: /save and /capture use the places
that the host was started with. /quit stops the host. Exit 1 if a command
fails, and 3 for a wrong token.`,
		Example: `  export P2PNET_ADMIN_TOKEN="$TOKEN"
  p2pnet admin 60N00GM7K1 /peers
  p2pnet admin 60N00GM7K1 /ban Eve spamming
  p2pnet admin 60N00GM7K1 '/spawn crate -4 0 2'
  p2pnet admin 60N00GM7K1`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("admin needs a TARGET")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.Run(cmd.Context(), args[0], args[1:]) },
	}
	cmd.Flags().StringVar(&o.Token, "admin-token", "", "the host's admin `TOKEN`")
	o.Network = addNetworkFlags(a, cmd, 0)
	return cmd
}
