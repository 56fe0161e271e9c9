package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/radio"
)

// bluetoothUsage has the commands that take --bluetooth. The others use it when their target asks for it.
var bluetoothUsage = map[string]string{
	"host":   "let players nearby find and join the session over Bluetooth too",
	"play":   "find players and play over Bluetooth instead of the local network",
	"browse": "search over Bluetooth instead of the local network",
}

func addBluetoothFlags(a *app, cmd *cobra.Command) *radio.Options {
	o := &radio.Options{Hosts: cmd.Name() == "host"}
	a.atExit = append(a.atExit, o.Close)
	flagHeading(cmd, "Bluetooth flags, for Linux", func() {
		if usage, ok := bluetoothUsage[cmd.Name()]; ok {
			cmd.Flags().BoolVar(&o.On, "bluetooth", false, usage)
		}
		cmd.Flags().StringVar(&o.Name, "adapter", "", "use the adapter `NAME`, such as hci1, instead of the first that works")
	})
	return o
}
