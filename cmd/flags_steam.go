package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/steamclient"
	"github.com/p2pnet/p2pnet/internal/address"
)

const steamHeading = "Steam flags, for a build with the tag steam"

// addSteamFlags lets a command use Steam, where its target or --steam asks for that.
func addSteamFlags(a *app, cmd *cobra.Command, n *network.Options) {
	o := &steamclient.Options{Out: a.out, Lobby: "friends"}
	a.atExit = append(a.atExit, o.Close)
	n.Steam = o
	n.Transports = append(n.Transports, network.Transport{Network: address.Steam, On: &o.On, Open: o.Listen})
	flagHeading(cmd, steamHeading, func() {
		flags := cmd.Flags()
		switch cmd.Name() {
		case "host", "replay":
			flags.BoolVar(&o.On, "steam", false, "let players join through Steam too")
		case "join":
			flags.BoolVar(&o.On, "steam", false, "be on Steam whatever the target, so that players there can follow a change of host")
		}
		if cmd.Name() == "host" {
			choiceVar(cmd, &o.Lobby, "steam-lobby", "`WHO` can enter the Steam lobby: friends, invited or public; off makes none", "friends", "invited", "public", steamclient.NoLobby)
			flags.StringArrayVar(&o.Invite, "steam-invite", nil, "invite a `FRIEND`, by name or steam:ID; may be repeated")
		}
		flags.StringVar(&o.Library, "steam-lib", "", "load Valve's library from `FILE`")
		flags.Uint32Var(&o.AppID, "steam-app", 0, "the game's Steam app id `N`, if there is no steam_appid.txt")
	})
}
