package cmd

import (
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func newHostCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "host",
		Short: "Start a session and print its join code",
		Long: `Start a session and print the code that others join with. It runs until /quit,
a signal or --for, and then ends for everyone, unless it has --migrate or
--any-survivor.

` + consoleHelp,
		Example: `  p2pnet host --name Ada
  p2pnet host --password swordfish --max-players 4 --migrate
  p2pnet host --bind 127.0.0.1 --port 0 --sim mobile --json`,
		Args: namedArgs,
	}
	o := addPlayerFlags(a, cmd, p2pnet.DefaultPort)
	var advertise netip.AddrPort
	tools := "full"
	flagHeading(cmd, "Host flags", func() {
		flags := cmd.Flags()
		maxPlayersVar(cmd, &o.Session.Limits.Players)
		flags.BoolVar(&o.Session.Dedicated, "dedicated", false, "take no player's slot")
		flags.BoolVar(&o.Session.Migrate, "migrate", false, "let another player take over when the host leaves or fails")
		anySurvivorVar(cmd, &o.Session)
		choiceVar(cmd, &tools, "tools", "what ping, watch and the other tools may see", "off", "player", "full")
		flags.IntVar(&o.Session.Limits.EventRate, "event-rate", 0, "remove a peer that raises more than `N` events a second")
		parsedVar(cmd, &advertise, "advertise", "put `IP[:PORT]` in the code instead of a local address",
			func(text string) (netip.AddrPort, error) { return address.ParseIPPort(text, 0) })
	})
	flagHeading(cmd, "Internet flags", func() {
		flags := cmd.Flags()
		relayVars(cmd, &o.Reach.Relay, "get a public port from the relay at `ADDR`")
		flags.BoolVar(&o.Session.Private, "private", false, "keep relayed players on the relay, and share no addresses")
		flags.BoolVar(&o.Reach.MapPort, "map-port", false, "ask the router to forward the port, by NAT-PMP, PCP or UPnP")
		flags.StringSliceVar(&o.Reach.STUN, "stun", nil, "learn the public address from the STUN server at `ADDR`")
		webSocketVars(cmd, &o.WebSocket)
	})
	flagHeading(cmd, lobbyHeading, func() {
		cmd.Flags().BoolVar(&o.LAN, "lan", false, "let browse and play find the session on the local network")
		lobbyVars(cmd, &o.Bridge.Lobby)
	})
	addServerFlags(a, cmd, o)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Session.Limits.EventRate < 0 {
			return problem.Usagef("--event-rate must not be negative")
		}
		if o.Bridge.World.Mirror > 0 && !o.Session.Migrate && !o.Session.AnySurvivor {
			a.out.Warnf("--mirror does nothing without --migrate")
		}
		if cmd.Flags().Changed("save-every") && o.Server.Save == "" {
			a.out.Warnf("--save-every does nothing without --save")
		}
		if advertise.IsValid() {
			o.Session.Advertise = []netip.AddrPort{advertise}
		}
		o.Session.Tools = map[string]p2pnet.ToolAccess{
			"off": p2pnet.ToolsOff, "player": p2pnet.ToolsAsPlayers, "full": p2pnet.ToolsFull,
		}[tools]
		return o.Host(cmd.Context())
	}
	return cmd
}
