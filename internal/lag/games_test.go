package lag_test

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/lag/lagtest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// watch follows a game as the stats command does. Every verdict that it would have shown
// counts as an incident, and not only those that last until the summary.
func watch(t *testing.T, g *lagtest.Game) []lag.Incident {
	t.Helper()
	tool, err := g.Rig.Join(g.Host, netsim.Link{Delay: 10 * time.Millisecond}, p2pnet.Config{Tool: true, ManualSync: true})
	g.Rig.Check(err)
	var d lag.Detector
	var blamed []lag.Incident
	start := time.Now()
	g.Play(func() {
		var links []p2pnet.Stats
		g.Rig.During(func() { links, err = tool.HostStats(t.Context()) })
		g.Rig.Check(err)
		at := time.Since(start)
		for _, f := range d.Add(lag.Sample{Time: at, Self: tool.HostID(), Host: tool.HostID(), Links: links}) {
			if f.Peer != g.Culprit {
				blamed = append(blamed, lag.Incident{Start: at, Peer: f.Peer, Cause: f.Cause, Detail: "live: " + f.Detail})
			}
		}
	})
	return append(d.Incidents(), blamed...)
}

func TestNamesTheCulpritAndNobodyElse(t *testing.T) { lagtest.Run(t, watch) }

func TestBlamesNobodyInAHealthyGame(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := lagtest.New(r, "", 1)
		r.Check(g.Check(watch(t, g)))
	})
}
