package cmd

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/inspect"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
)

func newInspectCmd(a *app) *cobra.Command {
	var o inspect.Options
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Explain a capture of a session",
		Long: `Show who was in a captured session, what used the bandwidth, and who lagged
when and why. "host", "join" and "play" make a capture with --capture FILE or
/capture FILE. Times count from the start of the capture.`,
		Example: `  p2pnet inspect evening.p2pcap
  p2pnet inspect evening.p2pcap --html evening.html
  p2pnet inspect evening.p2pcap --events
  p2pnet inspect evening.p2pcap --at 1m30s --out before.snap`,
		Args:              namedArgs,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              func(cmd *cobra.Command, args []string) error { return inspect.Run(cmd.Context(), a.out, args[0], o) },
	}
	flags := cmd.Flags()
	parsedVar(cmd, &o.At, "at", "show the world at the time `D`, such as 1m30s, or at the end", parseMoment)
	completeWith(cmd, "at", "end")
	flags.StringVarP(&o.Out, "out", "o", "", "save that moment, or else the last, to `FILE` as a snapshot")
	settings.OwnSection(flags.Lookup("out"))
	flags.BoolVar(&o.Events, "events", false, "list the session's events, each with its time")
	flags.StringVar(&o.HTML, "html", "", "write a report with plots and a map to `FILE`; it works offline")
	return cmd
}

func parseMoment(text string) (*time.Duration, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "end") {
		return new(inspect.End), nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return nil, errors.New("expected a time such as 0s, 45s or 1m30s, or end")
	}
	return &d, nil
}
