package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/scenario"
)

func newScenarioCmd(a *app) *cobra.Command {
	o := scenario.Options{Command: scratchCommand}
	cmd := &cobra.Command{
		Use:   "scenario FILE...",
		Short: "Test a game with several peers from one file",
		Long: `Run the peers of a YAML file on loopback, each with its link and its script, and
print a result for each. It exits 1 if one fails, and then keeps every peer's
log and capture. A mistake in a file exits 2 before anything starts.

  peers:
    ada: {role: host, script: ["/await chat text=hi 5s"]}
    bo:
      sim: "wifi; at 1s loss=100%; at 2s wifi"
      script: ["/wait 1200ms", "hi"]
    game: {exec: [./game, --join, "{target}"], sim: mobile}

A peer's keys are role (host, player, bots or ping), exec, script, start, after,
exit, wait, and the flags of its command. A script has console lines, and also
/after PEER, /kill [PEER] and /restart [PEER].`,
		Example: `  p2pnet scenario configs/scenarios/outage.yaml
  p2pnet scenario tests/*.yaml --junit report.xml --artifacts failures`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("scenario needs a FILE")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Files = args
			return scenario.Run(cmd.Context(), a.out, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.JUnit, "junit", "", "write the results to `FILE` as JUnit XML")
	flags.StringVar(&o.Artifacts, "artifacts", "", "keep a failure's logs and captures under `DIR`, not with the temporary files")
	flags.BoolVar(&o.Check, "check", false, "only look for mistakes in the files")
	return cmd
}

// scratchCommand returns a command that is never run, so that flags can be tried on it.
func scratchCommand(name string) *cobra.Command {
	cmd, _, err := Tree().Find([]string{name})
	must(err)
	return cmd
}
