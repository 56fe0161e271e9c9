package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/codes"
)

func newDecodeCodeCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "decode-code [CODE]",
		Short: "Show the address in a join code or invite",
		Long: `Show the address in a join code, or the addresses in an invite. Letter case,
hyphens, spaces and quotes do not matter, and O, I and L are read as 0, 1 and 1.
With no argument, convert each line of stdin.`,
		Example: `  p2pnet decode-code 60N00GM7K1
  p2pnet decode-code 60n00-gm7k1 --json
  p2pnet decode-code < codes.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return codes.Convert(cmd.Context(), a.in, a.out, args, func(text string) error { return codes.Decode(a.out, text) })
		},
	}
}
