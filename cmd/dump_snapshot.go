package cmd

import (
	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
)

func newDumpSnapshotCmd(a *app) *cobra.Command {
	var options dump.Options
	var readFrom string
	cmd := &cobra.Command{
		Use:   "dump-snapshot [TARGET]",
		Short: "Show or save the state of a running game",
		Long: `Fetch the snapshot that a late joiner would get, and show its providers and
objects. It works on any game built on p2pnet, without its source. Hidden state
is included only if the host gives tools a full view.`,
		Example: `  p2pnet dump-snapshot 60N00GM7K1
  p2pnet dump-snapshot 60N00GM7K1 --out evening.snap
  p2pnet dump-snapshot --file evening.snap --json
  p2pnet dump-snapshot 60N00GM7K1 --diff evening.snap
  p2pnet host --restore evening.snap`,
		Args: namedArgs,
	}
	cmd.Flags().StringVarP(&options.SaveTo, "out", "o", "", "also save it to `FILE`, for --file or host --restore")
	cmd.Flags().StringVar(&readFrom, "file", "", "show the snapshot saved in `FILE` instead")
	cmd.Flags().StringVar(&options.Diff, "diff", "", "show only what differs from the snapshot saved in `FILE`, and exit 1 if anything does")
	via := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (readFrom == "") {
			return problem.Hint(problem.Usagef("dump-snapshot needs either a TARGET or --file FILE"), "see \"%s --help\"", cmd.CommandPath())
		}
		if err := dump.CheckSavePath(options.SaveTo); err != nil {
			return err
		}
		if readFrom != "" {
			return dump.File(a.out, readFrom, options)
		}
		return dump.Session(cmd.Context(), via, args[0], options)
	}
	return cmd
}
