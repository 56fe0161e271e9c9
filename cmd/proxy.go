package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/proxy"
)

func newProxyCmd(a *app) *cobra.Command {
	var o proxy.Options
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Put a bad network in front of any UDP server",
		Long: `Forward UDP between clients and one server over a simulated link, and count
what it drops. It works for any program. Each client has a link of its own,
which applies in each direction: delay=25ms adds 50 ms to a round trip.
"up." before a setting limits it to what clients send, and "down." to the
answers. The times of phases count from the proxy's start.`,
		Example: `  p2pnet proxy --listen 127.0.0.1:7000 --to 127.0.0.1:7777 --sim wifi
  p2pnet proxy --listen :7000 --to 127.0.0.1:27015 --sim delay=80ms,loss=5%
  p2pnet proxy --to 127.0.0.1:7777 --sim 'at 10s up.loss=100%; at 15s off'`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return proxy.Run(cmd.Context(), a.out, o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:0", "take clients at `ADDR`; port 0 picks one")
	flags.StringVar(&o.To, "to", "", "forward to the server at `ADDR`, or at a join code")
	simVar(cmd, &o.Sim)
	flags.DurationVarP(&o.Interval, "interval", "i", time.Second, "show the counters every `D`; 0 only at the end")
	flags.DurationVar(&o.Duration, "for", 0, "stop after `D`")
	return cmd
}
