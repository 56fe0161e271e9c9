package tool

import (
	"context"
	"sort"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// LargestMessage finds the largest unreliable message that gets to the host and back, up
// to [p2pnet.MaxUnreliable]. It is not ok if even an empty one does not, which tells nothing of sizes.
func LargestMessage(ctx context.Context, s *p2pnet.Session) (bytes int, ok bool) {
	// The second try keeps a run of losses from being taken for a limit.
	for range 2 {
		if passes(ctx, s, p2pnet.MaxUnreliable) {
			return p2pnet.MaxUnreliable, true
		}
		if !passes(ctx, s, 0) {
			return 0, false
		}
	}
	largest := sort.Search(p2pnet.MaxUnreliable, func(size int) bool { return !passes(ctx, s, size+1) })
	return largest, ctx.Err() == nil
}

// passes sends a few probes, spaced so that each has a datagram of its own, and reports whether one came back.
func passes(ctx context.Context, s *p2pnet.Session, size int) bool {
	const tries, spacing = 6, 40 * time.Millisecond
	patience := (tries + 2) * spacing
	for _, link := range s.Stats() {
		patience += 2*link.RTT + 4*link.Jitter
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answered := make(chan struct{}, tries)
	for try := range time.Duration(tries) {
		timer := time.AfterFunc(try*spacing, func() {
			if _, err := s.Probe(ctx, p2pnet.Unreliable, size); err == nil {
				answered <- struct{}{}
			}
		})
		defer timer.Stop()
	}
	select {
	case <-answered:
		return true
	case <-ctx.Done():
		return false
	}
}
