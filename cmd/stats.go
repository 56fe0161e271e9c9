package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func newStatsCmd(a *app) *cobra.Command {
	var interval, duration time.Duration
	cmd := &cobra.Command{
		Use:   "stats TARGET",
		Short: "Show every player's link, live: who lags, and why",
		Long: `Show the host's view of every player's link until Ctrl-C. IN is from the player
to the host, and OUT is from the host to the player.`,
		Example: `  p2pnet stats 60N00GM7K1
  p2pnet stats 60N00GM7K1 -i 250ms --for 1m --json > links.jsonl`,
		Args: namedArgs,
	}
	cmd.Flags().DurationVarP(&interval, "interval", "i", time.Second, "ask the host every `D`")
	cmd.Flags().DurationVar(&duration, "for", 0, "stop after `D`")
	network := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if interval == 0 {
			return usageErrorf("--interval must be more than 0")
		}
		s, err := network.joinAsTool(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer s.leave()
		defer keepUpdating(s.Session)()
		return followLinks(cmd.Context(), a.out, s, interval, duration)
	}
	return cmd
}

func followLinks(ctx context.Context, out *ui.Output, s *visit, interval, duration time.Duration) error {
	limited, cancel := lasting(ctx, duration)
	defer cancel()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var report linkReport
	for {
		var links []p2pnet.Stats
		err := s.work(ctx, func(ctx context.Context, _ func()) (err error) {
			links, err = s.HostStats(ctx)
			return err
		})
		switch {
		case ctx.Err() != nil:
			return nil
		case s.Err() != nil:
			return toolEnd(out, s.Session)
		case err != nil:
			return err
		}
		ctx = limited // --for does not cut the first answer short, or nothing would be shown
		view := report.update(out, links)
		if view == "" {
			view = "Nobody has joined the host yet."
		}
		if out.Interactive() {
			out.Live(view)
		} else {
			out.PrintSample("links", view+"\n")
		}
		select {
		case <-ticker.C:
		case <-s.Done():
		case <-ctx.Done():
		}
	}
}
