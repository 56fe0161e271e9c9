// Package stats shows the host's view of every player's link.
package stats

import (
	"context"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Run asks the host at each interval until ctx ends, or the duration unless that is 0.
func Run(ctx context.Context, via *network.Options, target string, interval, duration time.Duration) error {
	s, err := via.JoinAsTool(ctx, target)
	if err != nil {
		return err
	}
	defer s.Leave()
	defer s.KeepUpdating()()
	limited, cancel := network.Lasting(ctx, duration)
	defer cancel()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var report render.Links
	for {
		var links []p2pnet.Stats
		err := s.Work(ctx, func(ctx context.Context, _ func()) (err error) {
			links, err = s.HostStats(ctx)
			return err
		})
		switch {
		case ctx.Err() != nil:
			return nil
		case s.Err() != nil:
			return s.Ended()
		case err != nil:
			return err
		}
		ctx = limited // --for does not cut the first answer short, or nothing would be shown
		for _, link := range links {
			via.Out.Sample("stats", fmt.Sprint(link.Peer), events.DescribeLink(link), "")
		}
		view := report.Table(links)
		if view == "" {
			view = "Nobody has joined the host yet."
		}
		if via.Out.Interactive() {
			via.Out.Live(view)
		} else {
			via.Out.PrintSample("links", view+"\n")
		}
		select {
		case <-ticker.C:
		case <-s.Done():
		case <-ctx.Done():
		}
	}
}
