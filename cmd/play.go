package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
)

func newPlayCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "play",
		Short: "Play with whoever is on the local network",
		Long: `Join an open session on the local network. If there is none after 3 s, and
enough players are searching, they agree on a host. Type /ready, and the game
starts for all once everyone has. If the host leaves, another takes over.

` + consoleHelp,
		Example: `  p2pnet play --name Ada
  p2pnet play --game chess --min-players 4 --countdown 10s
  p2pnet play --priority 1 --password swordfish
  p2pnet play --bluetooth`,
		Args: namedArgs,
	}
	o := addPlayerFlags(a, cmd, 0)
	anySurvivorVar(cmd, &o.Session)
	var priority int32
	flagHeading(cmd, lobbyHeading, func() {
		lobbyVars(cmd, &o.Bridge.Lobby)
		cmd.Flags().Int32Var(&priority, "priority", 0, "the searcher with the highest `N` hosts")
		maxPlayersVar(cmd, &o.Session.Limits.Players)
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if most := o.Session.Limits.Players; o.Bridge.Lobby.MinPlayers > most {
			return problem.Usagef("--min-players is more than --max-players, %d", most)
		}
		return o.Play(cmd.Context(), int(priority))
	}
	return cmd
}
