package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/pkg/joincode"
)

func newJoinCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join TARGET",
		Short: "Join a session by its code or address",
		Long: `Join a session. TARGET is a join code, an invite, IP:PORT, [IPv6]:PORT,
NAME:PORT, a ws:// or wss:// URL, steam:ID or bt:ADDRESS. It runs until /quit, a
signal or --for, or until the host ends the session.

` + consoleHelp,
		Example: `  p2pnet join 60N00GM7K1 --name Bo
  p2pnet join 192.168.1.10:7777 --password swordfish --stats 5s
  echo hello | p2pnet join 60N00GM7K1 --exit-on-eof`,
		Args: func(cmd *cobra.Command, args []string) error {
			// A code that was read out often gets typed with spaces.
			if _, err := joincode.Parse(strings.Join(args, " ")); err == nil {
				return nil
			}
			return namedArgs(cmd, args)
		},
	}
	o := addPlayerFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return o.Join(cmd.Context(), strings.Join(args, "")) }
	return cmd
}
