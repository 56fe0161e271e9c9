package world

import (
	"cmp"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// host is the state of the peer that decides. It joins the mechanisms below, and tells the clients of each change.
type host struct {
	*feed
	*writeRelay
	ended error // why nothing can be changed any more

	views     *views
	barrier   *barrier
	varRelay  *varRelay
	carried   *releasedFeed
	scheduler scheduler
	quotas    *quotas
	judge     judge
	leftovers leftovers
	keeper    keeper
	takeover  takeover

	motionReaders map[p2pnet.PeerID]*compactReader
}

func newHost(r *replica) *host {
	f, q := newFeed(r), new(quotas)
	h := &host{
		feed:       f,
		writeRelay: &writeRelay{feed: f, quotas: q, staging: newStaging(r.objectLimit)},
		barrier:    &barrier{feed: f},
		varRelay:   &varRelay{feed: f, quotas: q},
		carried:    &releasedFeed{f},
		scheduler:  scheduler{session: r.session, interval: r.interval, trails: &r.trails, budget: r.cfg.Budget, sessionBudget: r.cfg.SessionBudget, avatars: r.avatars},
		quotas:     q,
		judge:      judge{rules: r.cfg.Rules, lastUpdate: r.now},
		leftovers:  leftovers{},

		motionReaders: map[p2pnet.PeerID]*compactReader{},
	}
	h.views = &views{feed: f, varRelay: h.varRelay, carried: h.carried, detach: h.detach}
	h.keeper = keeper{host: h, limit: cmp.Or(r.cfg.Limits.PutAway, r.limits.Snapshot/4)}
	h.takeover = takeover{host: h}
	h.scheduler.nearness = r.cfg.Nearness
	h.scheduler.sendAsWrite = func(s *varStream, to *recipient) { h.varRelay.sendAsWrite(s, s.writer, h.interest.viewers[to.slot]) }
	h.barrier.reset()
	h.openAccounts()
	h.root.seenBy = nil
	return h
}

func (h *host) openAccounts() {
	*h.quotas = *newQuotas(h.store, h.self, h.session.Peers(), h.cfg.Limits, h.limits.Snapshot)
	for _, o := range h.objects {
		h.quotas.add(o, h.access)
	}
}

func (h *host) usable() error { return h.ended }

func (h *host) end(why error) {
	h.ended = why
	h.takeover.requests.fail(h.callbacks, why)
}

func (h *host) update(sampleMotion func()) {
	if h.ended == nil {
		h.publishInherited(allSeqs)
		h.barrier.advance()
		h.detachOrphans()
		h.interest.survey(h.now, h.views.reviewFor)
		h.updateBacklogs()
		sampleMotion()
		if h.scheduler.runIfDue(h.now) { // receipts wait for a round, so that they share its packets
			for _, reader := range h.motionReaders {
				reader.update(h.now)
			}
		}
	}
	h.staging.reset()
	h.judge.lastUpdate = h.now
}

// save returns what a client may see, and starts its stream of changes from this point.
func (h *host) save(who p2pnet.Viewer) ([]byte, error) {
	v := &viewer{recipient: recipient{peer: who.Peer}, addressee: newAddressee(h.session, who.Peer), full: who.Full || h.playback != nil}
	var missed []*message
	afterChange := false
	if old := h.interest.viewer(v.peer); old != nil && old.catchUp != nil {
		missed, v.answered, afterChange = old.catchUp.repeats, old.answered, v.addressee.compact
	}
	h.dropViewer(v.peer)
	h.publishInherited(allSeqs) // they are in the snapshot, so they must not follow it
	if !v.addressee.compact {
		h.detachOwned(v.peer)
	}
	h.leftovers.synced(v.peer, h.now)
	shown := h.interest.add(v)
	h.scheduler.add(&v.recipient)
	h.watchBacklog(v)
	for _, m := range missed {
		if o := h.subject(m); m.Op == opReply || o != nil && v.has(o) {
			h.send(m, v)
		}
	}
	data, err := h.encodeSection(shown, v, afterChange)
	v.loading = v.addressee.compact && len(data) > largeSection
	return data, err
}

func (h *host) dropViewer(peer p2pnet.PeerID) {
	if v := h.interest.viewer(peer); v != nil {
		h.interest.remove(v)
		h.scheduler.remove(&v.recipient)
		v.backlog.drop()
	}
}

func (h *host) restarted(peer p2pnet.PeerID) {
	h.dropViewer(peer)
	delete(h.motionReaders, peer)
	delete(h.barrier.loaded, peer)
	if o := h.avatars[peer]; o != nil {
		h.leftovers[peer] = &leftover{avatar: o}
	}
}

// dropPeer disposes of everything that a departed peer had.
func (h *host) dropPeer(peer p2pnet.PeerID) {
	if peer == h.inherited.lastHost {
		defer func() { h.inherited.lastHost = 0 }()
	}
	h.dropViewer(peer)
	delete(h.motionReaders, peer)
	delete(h.leftovers, peer)
	delete(h.barrier.loaded, peer)
	defer h.views.openBequest(peer)()
	h.keeper.putAway(peer)
	for _, o := range h.ownedBy(peer) {
		if o.traits.Avatar || o.traits.Temporary {
			h.despawn(o)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.zones)) {
		h.publishPresence(h.zones[name], peer, 0)
	}
	for _, o := range h.ownedBy(peer) {
		h.alter(o, func(t *traits) { t.Owner = h.self })
	}
	h.quotas.close(peer, h.session.Peers())
}
