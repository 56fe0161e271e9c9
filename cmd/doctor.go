package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/doctor"
)

func newDoctorCmd(a *app) *cobra.Command {
	var o doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor [TARGET]",
		Short: "Explain this machine's network, and what to do next",
		Long: `Check what decides whether others can reach this machine: its addresses, the
kind of NAT, port mapping on the router and, if you name them, a relay and a
host. It also looks at the audio devices and the Bluetooth adapter.

For TARGET it measures the largest datagram that passes, and the capacity each
way. That fills the path for at most 5 s, with at most 4 MiB each way.

Telling the kind of NAT takes two STUN servers at different addresses; a relay
counts as one. Beyond your own router, only servers that you name are asked.
It exits 1 if one of those, or TARGET, does not work.`,
		Example: `  p2pnet doctor
  p2pnet doctor 60N00GM7K1
  p2pnet doctor --stun stun.example.com --relay relay.example.com --json`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Target = strings.Join(args, "")
			return doctor.Run(cmd.Context(), o)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringSliceVar(&o.STUN, "stun", nil, "ask the STUN server at `ADDR`; may be repeated")
	relayVars(cmd, &o.Relay, "test the relay at `ADDR`")
	o.Network = addNetworkFlags(a, cmd, 0)
	return cmd
}
