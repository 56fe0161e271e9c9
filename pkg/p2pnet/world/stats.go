package world

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Stats counts the motion that this peer sends to one recipient.
type Stats struct {
	Peer     p2pnet.PeerID
	Visible  int    // objects that the recipient has
	Waiting  int    // samples that the budget is holding back
	Budget   int    // bytes a second that motion may take now
	Sent     uint64 // samples
	Replaced uint64 // samples that a newer one replaced before they were sent
	Refused  uint64 // the recipient's own moves that a Rule refused
	Bytes    uint64 // sent, packet headers included
}

// Stats returns the motion scheduler's counters, sorted by peer: on the host for each client, on a client
// for the host.
func (w *World) Stats() []Stats {
	if c := w.client; c != nil {
		s := c.uplink.report()
		s.Peer, s.Visible = c.session.HostID(), len(c.objects)
		return []Stats{s}
	}
	var all []Stats
	for _, r := range w.host.scheduler.recipients {
		s := r.report()
		s.Waiting += w.host.scheduler.common.countFor(r)
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Compare(a.Peer, b.Peer) })
	return all
}

func (r *recipient) report() Stats {
	r.dropStale(new(queueScratch))
	s := r.stats
	r.dropStaleVars()
	s.Peer, s.Waiting, s.Budget = r.peer, len(r.waiting)+len(r.vars.waiting), int(r.rate)
	return s
}
