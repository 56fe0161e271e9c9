package cmd

import "github.com/spf13/cobra"

func newConfigCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config [COMMAND]",
		Short: "Show each setting in force and where it came from",
		Long: `Show each setting in force, for one command or all, and where it came from.
Passwords and tokens are hidden.

A flag beats the environment, which beats the config file, which beats the
default. Keys are the flags' names: --max-players, P2PNET_MAX_PLAYERS,
max-players. The file is the one that --config or P2PNET_CONFIG names, or else
p2pnet/config.yaml in your config folder. A section named for a command applies
to it alone. Outside a flag or a section, port is only the host's.

    name: Ada
    host:
      max-players: 8`,
		Example:           "  p2pnet config\n  p2pnet config host --config configs/lan-party.yaml",
		Args:              namedArgs,
		ValidArgsFunction: completeCommandName,
		RunE: func(cmd *cobra.Command, args []string) error {
			// This needs a fresh command tree, because the running one's global flags are already set.
			root := Tree()
			commands := root.Commands()
			if len(args) > 0 {
				one, err := commandNamed(root, args[0])
				if err != nil {
					return commandLineError(cmd, err)
				}
				commands = []*cobra.Command{one}
			}
			return a.settings.Show(a.out, commands, cmd)
		},
	}
}
