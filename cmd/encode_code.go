package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/codes"
)

func newEncodeCodeCmd(a *app) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "encode-code [ADDRESS] [PORT]",
		Short: "Turn an address into a join code",
		Long: `Turn IP:PORT, IP PORT, or an IP with port 7777 into a ten-character join code.
An IPv6 address does not fit in one, and becomes an invite. With no argument,
convert each line of stdin.`,
		Example: `  p2pnet encode-code 192.168.1.10:7777
  p2pnet encode-code 192.168.1.10 --check
  p2pnet encode-code < addresses.txt`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return codes.Convert(cmd.Context(), a.in, a.out, args, func(text string) error { return codes.Encode(a.out, text, check) })
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "append a check symbol, which catches a mistyped character")
	return cmd
}
