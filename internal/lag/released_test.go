package lag_test

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/lag/lagtest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// asReleased keeps the figures that a host of the first release reports.
func asReleased(links []p2pnet.Stats) []p2pnet.Stats {
	for i, s := range links {
		links[i] = p2pnet.Stats{
			Peer: s.Peer, Via: s.Via, Away: s.Away, RTT: s.RTT, Jitter: s.Jitter, LossIn: s.LossIn, LossOut: s.LossOut,
			QueuedBytes: s.QueuedBytes, PacketsIn: s.PacketsIn, PacketsOut: s.PacketsOut, PacketsLost: s.PacketsLost,
		}
	}
	return links
}

// A full link is left out: today's budget hides it from these figures, and the release has no budget.
func TestNamesCausesFromTheFirstReleasesFigures(t *testing.T) {
	for _, cause := range []lag.Cause{"", lag.LossUp, lag.LossDown, lag.Jitter, lag.Distance, lag.Queueing, lag.Freezing, lag.Outage} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			const seed = 1 // in which the whole process freezes; the release cannot see a game that merely stops updating
			g, start := lagtest.New(r, cause, seed), time.Now()
			var d lag.Detector
			g.Play(func() {
				d.Add(lag.Sample{Time: time.Since(start), Self: g.Host.ID(), Host: g.Host.ID(), Links: asReleased(g.Host.Stats())})
			})
			if err := g.Check(d.Incidents()); err != nil {
				t.Errorf("%s: %v", cause, err)
			}
		})
	}
}
