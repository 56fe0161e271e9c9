package soak

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// This file alone uses API that the first release lacks. With its functions emptied, the soak runs on that release.

func (s settings) allowMerges(cfg *p2pnet.Config) {
	cfg.AnySurvivor, cfg.Rejoin = s.anySurvivor, s.rejoin
}

func (p *player) watchMerges() {
	p.OnMerge(func() {
		p.journal.tell("%v is on the side that yields", p)
		p.journal.edit(func(r *record) {
			r.of(p).merged = p.journal.now()
			r.of(p).yielded = r.of(p).yielded || p.host == p.key
		})
	})
	p.OnRestart(func(other p2pnet.Peer) {
		p.journal.tell("%v: peer %d has restarted", p, other.ID)
		p.journal.edit(func(r *record) { r.of(p).restarts++ })
	})
}
