package world

import (
	"cmp"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// writeRelay passes on writes and objects' events: the host's own, and its clients' once they have been checked.
type writeRelay struct {
	*feed
	quotas  *quotas
	staging staging

	earlyEvents uint64    // how many events have been numbered for players who are catching up
	viewers     []*viewer // scratch
}

func (wr *writeRelay) write(ch cellChange, _ edit) {
	o, c := ch.object, ch.cell
	wr.publishInherited(allSeqs)
	if ch.edit.Op != value.Replace {
		wr.sendListFirst(o, c, &c.Value)
	}
	wr.quotas.charge(c, wr.apply(ch), wr.self)
	next, _ := wr.staging.combine(c, ch.edit, ch.old)
	if next != nil && ch.edit.Op != value.Replace && wr.staging.full(next) { // the whole list is no larger than so many edits
		next, _ = wr.staging.combine(c, edit{Data: c.Bytes()}, nil)
	}
	if next == nil {
		wr.amendHeld(o, c)
		return
	}
	next.message = wr.writeMessage(o, c, wr.self, next.message.Edits)
	wr.viewers = wr.appendReaders(wr.viewers[:0], o, c)
	to := wr.reachable(wr.withRoomFor(&next.message, wr.viewers), len(ch.edit.Data)+len(next.message.whole))
	if len(to) == 0 {
		return
	}
	change, err := wr.changes.Stage(outgoing{&next.message, to})
	if err != nil {
		wr.log.Debug("world: a write was not sent", "err", err)
	}
	wr.staging.add(c, next, change)
}

// serveWrite applies a client's edits up to the first that it may not make, and answers exactly once.
func (wr *writeRelay) serveWrite(from p2pnet.PeerID, o *Object, m *message) {
	if from != o.traits.Owner || m.Term != o.traits.Term { // it learns of the new owner, and expects no answer
		return
	}
	var made []edit
	var written *cell
	budget := 2 * wr.objectLimit // the edits must fit into one message again
	for _, e := range m.Edits {
		if e.Op == value.Remove {
			e.Data = nil
		}
		ch, err := wr.permit(from, o, m.Name, e)
		if err == nil {
			err = wr.quotas.checkWrite(ch)
		}
		budget -= len(e.Data) + editOverhead
		if budget < 0 {
			err = p2pnet.ErrTooLarge
		}
		if err := cmp.Or(err, wr.checkEdit(m.Name, e)); err != nil {
			wr.log.Warn("world: refused a write", "peer", from, "object", o.id, "variable", m.Name, "err", err)
			break
		}
		if written == nil && e.Op != value.Replace {
			wr.sendListFirst(o, ch.cell, &ch.cell.Value)
		}
		wr.quotas.charge(ch.cell, wr.apply(ch), from)
		made, written = append(made, ch.edit), ch.cell
	}
	if written != nil {
		answer := wr.writeMessage(o, written, from, made)
		answer.Seq = m.Seq
		wr.send(&answer, wr.readers(o, written)...)
	} else if v := wr.interest.viewer(from); v != nil {
		wr.send(&message{Op: opUnwrite, ID: o.id, Name: m.Name, Peer: from, Seq: m.Seq}, v)
	}
}

func (wr *writeRelay) raise(o *Object, event *message) error {
	wr.serveEvent(wr.self, o, event)
	return nil
}

func (wr *writeRelay) serveEvent(from p2pnet.PeerID, o *Object, m *message) {
	if from != wr.self && !o.VisibleTo(from) || !wr.mayRaise(from, o, m.Name) ||
		len(m.Data) > wr.objectLimit || checkName("event", m.Name) != nil {
		return
	}
	event := &message{Op: opEvent, ID: o.id, Name: m.Name, Peer: from, Data: m.Data}
	if m.Pose != nil {
		event.Pose = &exactPose{Millis: m.Pose.Millis}
	}
	wr.journal.noteEvent(from, o, m)
	hears := func(peer p2pnet.PeerID) bool { return m.To.includes(peer, from, o.traits.Owner, wr.self) }
	to := wr.interest.viewersWhere(o, func(v *viewer) bool { return hears(v.peer) })
	for _, v := range to {
		if v.catchUp != nil {
			wr.earlyEvents++
			event.Ticket = cmp.Or(event.Ticket, wr.earlyEvents)
			v.catchUp.keep(event, wr.limits.PeerQueue)
		}
	}
	wr.send(event, to...)
	if hears(wr.self) {
		wr.dispatchEvent(from, o, m)
	}
}
