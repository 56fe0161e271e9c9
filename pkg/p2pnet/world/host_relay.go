package world

import (
	"cmp"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// This file passes on writes, events and motion: the host's own, and its clients' once they have been checked.

func (h *host) write(ch cellChange, _ edit) {
	o, c := ch.object, ch.cell
	h.publishInherited(allSeqs)
	if ch.edit.Op != value.Replace {
		h.sendListFirst(o, c, &c.Value)
	}
	h.quotas.charge(c, h.apply(ch), h.self)
	next, _ := h.staging.combine(c, ch.edit, ch.old)
	if next != nil && ch.edit.Op != value.Replace && h.staging.full(next) { // the whole list is no larger than so many edits
		next, _ = h.staging.combine(c, edit{Data: c.Bytes()}, nil)
	}
	if next == nil {
		h.amendHeld(o, c)
		return
	}
	next.message = h.writeMessage(o, c, h.self, next.message.Edits)
	h.viewers = h.appendReaders(h.viewers[:0], o, c)
	to := h.reachable(h.withRoomFor(&next.message, h.viewers), len(ch.edit.Data)+len(next.message.whole))
	if len(to) == 0 {
		return
	}
	change, err := h.changes.Stage(outgoing{&next.message, to})
	if err != nil {
		h.log.Debug("world: a write was not sent", "err", err)
	}
	h.staging.add(c, next, change)
}

func (h *host) readers(o *Object, c *cell) []*viewer {
	return h.appendReaders(make([]*viewer, 0, o.seenBy.count()), o, c)
}

func (h *host) appendReaders(to []*viewer, o *Object, c *cell) []*viewer {
	if h.access(c.name, c)&OwnerReads == 0 {
		return h.interest.appendViewers(to, o, nil)
	}
	return h.interest.appendViewers(to, o, func(v *viewer) bool { return v.readsPrivate(o) })
}

func (h *host) writeMessage(o *Object, c *cell, writer p2pnet.PeerID, edits []edit) message {
	return message{Op: opWrite, ID: o.id, Name: c.name, Edits: edits, Peer: writer, Access: h.access(c.name, c), whole: h.wholeMap(c, edits)}
}

// serveWrite applies a client's edits up to the first that it may not make, and answers exactly once.
func (h *host) serveWrite(from p2pnet.PeerID, o *Object, m *message) {
	if from != o.traits.Owner || m.Term != o.traits.Term { // it learns of the new owner, and expects no answer
		return
	}
	var made []edit
	var written *cell
	budget := 2 * h.objectLimit() // the edits must fit into one message again
	for _, e := range m.Edits {
		if e.Op == value.Remove {
			e.Data = nil
		}
		ch, err := h.permit(from, o, m.Name, e)
		if err == nil {
			err = h.quotas.checkWrite(ch)
		}
		budget -= len(e.Data) + editOverhead
		if budget < 0 {
			err = p2pnet.ErrTooLarge
		}
		if err := cmp.Or(err, h.checkEdit(m.Name, e)); err != nil {
			h.log.Warn("world: refused a write", "peer", from, "object", o.id, "variable", m.Name, "err", err)
			break
		}
		if written == nil && e.Op != value.Replace {
			h.sendListFirst(o, ch.cell, &ch.cell.Value)
		}
		h.quotas.charge(ch.cell, h.apply(ch), from)
		made, written = append(made, ch.edit), ch.cell
	}
	if written != nil {
		answer := h.writeMessage(o, written, from, made)
		answer.Seq = m.Seq
		h.send(&answer, h.readers(o, written)...)
	} else if v := h.interest.viewer(from); v != nil {
		h.send(&message{Op: opUnwrite, ID: o.id, Name: m.Name, Peer: from, Seq: m.Seq}, v)
	}
}

func (h *host) raise(o *Object, event *message) error {
	h.serveEvent(h.self, o, event)
	return nil
}

func (h *host) serveEvent(from p2pnet.PeerID, o *Object, m *message) {
	if from != h.self && !o.VisibleTo(from) || !h.mayRaise(from, o, m.Name) ||
		len(m.Data) > h.objectLimit() || checkName("event", m.Name) != nil {
		return
	}
	event := &message{Op: opEvent, ID: o.id, Name: m.Name, Peer: from, Data: m.Data}
	if m.Pose != nil {
		event.Pose = &exactPose{Millis: m.Pose.Millis}
	}
	h.journal.noteEvent(from, o, m)
	hears := func(peer p2pnet.PeerID) bool { return m.To.includes(peer, from, o.traits.Owner, h.self) }
	to := h.interest.viewersWhere(o, func(v *viewer) bool { return hears(v.peer) })
	for _, v := range to {
		if v.catchUp != nil {
			h.earlyEvents++
			event.Ticket = cmp.Or(event.Ticket, h.earlyEvents)
			v.catchUp.keep(event, h.limits.PeerQueue)
		}
	}
	h.send(event, to...)
	if hears(h.self) {
		h.dispatchEvent(from, o, m)
	}
}

// moved does what follows from o's having moved. It comes before the new pose is sent,
// so that nobody learns where an object went out of their reach.
func (h *host) moved(o *Object) {
	if len(h.cfg.Rules) > 0 {
		o.noteWake(h.now)
	}
	h.relocated(o)
	if o.link != nil {
		o.eachDescendant(h.relocated)
		if o.latest.Cut {
			h.cutDescendants(o)
		}
	}
}

func (h *host) relocated(o *Object) {
	if h.cfg.Radius > 0 {
		h.hideWhereOutOfView(o, 0)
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
		h.streamCarried(o)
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
		h.sendCarried(o, 0)
		h.sendDescendants(o)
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
		_ = h.grantAttach(from, o, m) // a refusal reaches the mover as a correction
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
