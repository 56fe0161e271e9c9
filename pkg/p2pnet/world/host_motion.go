package world

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file passes on motion: the host's own, and its clients' once they have been checked.

// moved does what follows from o's having moved. It comes before the new pose is sent,
// so that nobody learns where an object went out of their reach.
func (h *host) moved(o *Object) {
	if len(h.inherited.writes) > 0 { // a predictor catches up as its peer takes over, and moves have no place in the order
		defer h.inherited.keepTurns()()
	}
	if len(h.cfg.Rules) > 0 {
		o.noteWake(h.now)
	}
	h.relocated(o)
	if o.link != nil {
		o.eachDescendant(h.relocated)
		if o.latest.Cut {
			h.carried.cutDescendants(o)
		}
	}
}

func (h *host) relocated(o *Object) {
	if h.cfg.Radius > 0 {
		h.views.hideWhereOutOfView(o, 0)
	}
	if o.traits.Avatar {
		h.followAvatar(o.traits.Owner)
	}
}

// stream offers o's latest sample to everyone who follows it.
func (h *host) stream(o *Object) {
	sample := h.scheduler.pack(o)
	h.journal.noteStream(o, sample)
	if o.link != nil {
		h.carried.streamCarried(o)
	}
	if o.relayed {
		h.draw(o, o.latest)
	}
	if h.moves(o) && h.scheduler.common.offer(o, h.now) { // every viewer follows what the host moves
		return
	}
	for v := range h.interest.viewersOf(o) {
		if v.follows(o) && v.catchUp == nil {
			v.offer(o, h.now)
		}
	}
}

func (h *host) sendExact(o *Object) {
	h.send(o.exactMessage(), h.interest.viewersWhere(o, func(v *viewer) bool { return v.follows(o) && (o.link == nil || v.addressee.compact) })...)
	if o.link != nil {
		h.carried.sendCarried(o, 0)
		h.carried.sendDescendants(o)
	}
}

func (h *host) receiveMotion(from p2pnet.PeerID, data []byte, compact bool) {
	if from == h.self || h.ended != nil {
		return
	}
	take := func(arrived streamed) {
		if o, s, ok := h.streamedSample(arrived); ok && from == o.traits.Owner && h.accept(o, s) {
			h.scheduler.flushBefore(o, h.now)
			h.unsettle(o)
			h.stream(o)
		}
	}
	var err error
	if !compact {
		err = readSamples(data, take)
	} else if h.interest.viewer(from) != nil { // a peer that has left gets no new reader
		err = h.motionFrom(from).read(data, h.now, take)
	}
	if err != nil {
		h.expel(from, err)
	}
}

func (h *host) motionFrom(peer p2pnet.PeerID) *compactReader {
	if h.motionReaders[peer] == nil {
		h.motionReaders[peer] = newCompactReader(h.session, peer, maxFromClient)
	}
	return h.motionReaders[peer]
}

func (h *host) receiveReceipt(from p2pnet.PeerID, data []byte) {
	if v := h.interest.viewer(from); v != nil {
		if err := v.takeReceipt(data); err != nil {
			h.expel(from, err)
		}
	}
}

func (h *host) servePose(from p2pnet.PeerID, o *Object, m *message) {
	if m.placement().parent != o.parentID() {
		_ = h.arbiterOf(from, m).grantAttach(o, m) // a refusal reaches the mover as a correction
		return
	}
	s, ok := h.exactSample(o, m)
	if from != o.traits.Owner || !ok || !h.accept(o, s) {
		return
	}
	o.cuts = m.Cuts
	h.unsettle(o)
	o.settled = s.Rest
	h.sendExact(o)
}

// latestTime returns the latest that a client's sample may be.
func (h *host) latestTime() time.Duration { return (h.now + maxAhead).Truncate(time.Millisecond) }

// accept takes a client's sample, or refuses it and snaps the client back.
func (h *host) accept(o *Object, s Sample) bool {
	s.Time = max(min(s.Time, h.latestTime()), o.latest.Time)
	epoch := o.traits.Epoch
	if len(h.cfg.Rules) > 0 && s.Pose != o.latest.Pose {
		err := h.judge.check(o, s)
		if o.gone || o.traits.Epoch != epoch { // a rule dealt with it in its own way
			return false
		}
		if err != nil {
			if v := h.interest.viewer(o.traits.Owner); v != nil {
				v.stats.Refused++
			}
			h.overrule(o, reason(err))
			return false
		}
	}
	h.advance(o, s)
	h.moved(o)
	return o.traits.Epoch == epoch
}

// overrule makes the host's latest pose that of every peer, the mover included.
func (h *host) overrule(o *Object, why string) {
	next := o.traits
	next.Epoch++
	h.publishTraits(o, next, why)
}
