package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/sendrpc"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func newSendRPCCmd(a *app) *cobra.Command {
	o := sendrpc.Options{Channel: p2pnet.ReliableOrdered}
	cmd := &cobra.Command{
		Use:   "send-rpc TARGET NAME [DATA]",
		Short: "Raise an event in a session, or make a call",
		Long: `Raise the event NAME in a session, to its host unless --to says otherwise. On
the reliable channel, exit 0 means that the host has acknowledged every byte, so
a signal before that makes it exit 1.

With --reply it is a call, and the answer is printed. "p2pnet host" and
"p2pnet join" answer the call echo.`,
		Example: `  p2pnet send-rpc 60N00GM7K1 greet hello --to all
  p2pnet send-rpc 60N00GM7K1 hit '{"Damage": 25}' --typed
  p2pnet send-rpc 60N00GM7K1 level --file level.bin
  p2pnet send-rpc 60N00GM7K1 echo hello --reply`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.File, "file", "", "read the data from `FILE`; - is stdin")
	flags.BoolVar(&o.Hex, "hex", false, "the data is hexadecimal")
	flags.BoolVar(&o.Typed, "typed", false, "the data is JSON, to send as a typed event's payload")
	flags.BoolVar(&o.CBOR, "value-cbor", false, "the data is a typed event's payload in base64, as value_cbor shows it")
	parsedVar(cmd, &o.To, "to", "send to `WHO`: host (the default), all, or a peer's id or name", bridge.ParseRecipient)
	completeWith(cmd, "to", "host", "all")
	choiceVar(cmd, &o.Channel, "channel", "the `CHANNEL`: reliable, unreliable or sequenced", channels...)
	choiceVar(cmd, &o.Lane, "lane", "send on lane `N`, from 0 to 7; a lane waits for no other, and 7 gets what they leave", 0, 1, 2, 3, 4, 5, 6, p2pnet.LaneBulk)
	flags.IntVar(&o.Count, "count", 1, "send it `N` times")
	flags.BoolVar(&o.Reply, "reply", false, "make a call, and print the answer")
	via := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return sendrpc.Run(cmd.Context(), via, a.in, args, o)
	}
	return cmd
}
