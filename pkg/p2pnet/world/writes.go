package world

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file carries writes between peers: from their writer to the host, and from there to every reader.

// draft holds a client's unanswered writes to one cell. The cell shows the host's version with
// those writes on top, so the client sees its own writes at once and the host's edits as they arrive.
type draft struct {
	object    *Object
	confirmed content
	sent      []*write
}

// writeOverhead is about what a write's message adds to its edits.
const writeOverhead = 64

// sendWrite stages one of this peer's own edits, and makes it.
func (w *World) sendWrite(o *Object, c *cell, e, settled edit, old []byte) {
	if w.hosting {
		w.publishInherited(allWrites)
		w.prime(o, c, e)
		w.edit(o, c, settled, old, w.self)
		next, _ := w.staging.combine(c, settled, old)
		if next != nil && e.Op != Replaced && w.staging.full(next) { // the whole list is no larger than so many edits
			next, _ = w.staging.combine(c, edit{Data: c.bytes()}, nil)
		}
		w.stageForReaders(o, c, next, len(e.Data))
		return
	}
	if c.draft == nil {
		c.draft = &draft{object: o, confirmed: c.clone()}
		w.drafts[c] = struct{}{}
	}
	w.edit(o, c, settled, old, w.self)
	w.stageForHost(o, c, e, old)
}

func (w *World) stageForReaders(o *Object, c *cell, next *write, size int) {
	if next == nil {
		return
	}
	next.message = w.publication(o, c, w.self, next.message.Edits)
	if to := w.reachable(w.readers(o, c), size); len(to) > 0 {
		w.staging.stage(c, next, p2pnet.To(to...))
	}
}

func (w *World) stageForHost(o *Object, c *cell, e edit, old []byte) {
	d := c.draft
	next, cancelled := w.staging.combine(c, e, old)
	w.forgetWrites(d, max(len(d.sent)-cancelled, 0), len(d.sent))
	if next == nil {
		w.rebase(c, w.session.HostID())
		return
	}
	w.lastSeq++
	next.message = message{Op: opWrite, ID: o.id, Name: c.name, Term: o.traits.Term, Seq: w.lastSeq, Edits: next.message.Edits}
	next.counted = next.size + writeOverhead
	d.sent, w.unansweredBytes = append(d.sent, next), w.unansweredBytes+next.counted
	w.staging.stage(c, next, p2pnet.ToHost)
}

func (w *World) forgetWrites(d *draft, from, to int) {
	for _, sent := range d.sent[from:to] {
		w.unansweredBytes -= sent.counted
	}
	if from == 0 {
		clear(d.sent[:to])
		d.sent = d.sent[to:]
	} else {
		d.sent = slices.Delete(d.sent, from, to)
	}
}

// acknowledge forgets the writes up to seq, which the host has dealt with.
func (w *World) acknowledge(d *draft, seq uint64) {
	n := 0
	for n < len(d.sent) && d.sent[n].message.Seq <= seq {
		n++
	}
	w.forgetWrites(d, 0, n)
}

func (w *World) dropDraft(c *cell) {
	if d := c.draft; d != nil {
		w.forgetWrites(d, 0, len(d.sent))
		c.draft = nil
		delete(w.drafts, c)
		delete(w.staging.byCell, c)
	}
}

// rebase shows the host's version of c, with the unanswered writes applied as the host will apply them.
func (w *World) rebase(c *cell, writer p2pnet.PeerID) {
	d := c.draft
	shown := d.confirmed.clone()
	for _, sent := range d.sent {
		shown.applyAll(sent.message.Edits)
	}
	if len(d.sent) == 0 {
		w.dropDraft(c)
	}
	w.assign(d.object, c, shown.bytes(), writer)
}

func (w *World) readers(o *Object, c *cell) []*link {
	private := w.access(c.name, c)&OwnerReads != 0
	return w.viewersWhere(o, func(l *link) bool { return !private || l.readsPrivate(o) })
}

func (w *World) publication(o *Object, c *cell, writer p2pnet.PeerID, edits []edit) message {
	return message{Op: opWrite, ID: o.id, Name: c.name, Edits: edits, Peer: writer, Access: w.access(c.name, c)}
}

// serveWrite applies a client's edits up to the first that it may not make, and answers exactly once.
func (w *World) serveWrite(from p2pnet.PeerID, o *Object, m *message) {
	if from != o.traits.Owner || m.Term != o.traits.Term { // it learns of the new owner, and expects no answer
		return
	}
	var made []edit
	var written *cell
	budget := 2 * w.objectLimit() // the edits must fit into one message again
	for _, e := range m.Edits {
		if e.Op == Removed {
			e.Data = nil
		}
		c, settled, old, err := w.permit(from, o, m.Name, e)
		budget -= len(e.Data) + editOverhead
		if budget < 0 {
			err = p2pnet.ErrTooLarge
		}
		if err := cmp.Or(err, w.checkEdit(m.Name, e)); err != nil {
			w.session.Logger().Warn("world: refused a write", "peer", from, "object", o.id, "variable", m.Name, "err", err)
			break
		}
		if written == nil {
			w.prime(o, c, e)
		}
		w.edit(o, c, settled, old, from)
		made, written = append(made, settled), c
	}
	if written != nil {
		answer := w.publication(o, written, from, made)
		answer.Seq = m.Seq
		w.send(&answer, w.readers(o, written)...)
	} else if l := w.viewer(from); l != nil {
		w.send(&message{Op: opUnwrite, ID: o.id, Name: m.Name, Peer: from, Seq: m.Seq}, l)
	}
}

func (w *World) followWrite(o *Object, m *message) {
	c := o.cellFor(m.Name)
	if c == nil {
		return
	}
	c.access |= m.Access
	d := c.draft
	if d == nil {
		for _, e := range m.Edits {
			e, old, ok := c.accepts(e)
			if !ok {
				break
			}
			w.edit(o, c, e, old, m.Peer)
		}
		return
	}
	d.confirmed.applyAll(m.Edits)
	oldest := &d.sent[0].message
	answers := m.Peer == w.self && oldest.answeredBy(m)
	if answers {
		w.acknowledge(d, oldest.Seq)
	}
	w.acknowledge(d, m.Seq)
	switch {
	case m.Op == opUnwrite:
		w.rebase(c, w.session.HostID())
	case !answers || len(m.Edits) != len(oldest.Edits) || len(d.sent) == 0:
		w.rebase(c, m.Peer)
	}
}

// adoptVars makes o's variables those of r. If this peer is still the owner, its unanswered writes stay on top.
// from is the snapshot that r is part of, if any.
func (w *World) adoptVars(o *Object, r *record, from *section) {
	host := w.session.HostID()
	stillMine := o.Mine() && r.Owner == w.self && r.Term == o.traits.Term
	for _, c := range o.cells {
		value := r.Vars.get(c.name)
		c.access = r.access(c.name)
		switch d := c.draft; {
		case d == nil || !stillMine:
			w.dropDraft(c)
			w.assign(o, c, value, host)
		case from == nil || from.numbersWrites(w.self):
			d.confirmed = content{value: value}
			if from != nil {
				w.acknowledge(d, from.Seqs[w.self])
			}
			w.rebase(c, host)
		default:
			w.repeatWhole(o, c, value)
		}
	}
	for _, v := range r.Vars {
		if c := o.cellFor(v.name); c != nil && c.unset() {
			c.access = r.access(v.name)
			w.assign(o, c, v.value, host)
		}
	}
}

// repeatWhole is for a host that does not say which writes its snapshot holds. Edits
// cannot be repeated to it without the risk of making them twice, but the whole value can.
func (w *World) repeatWhole(o *Object, c *cell, hosts []byte) {
	w.dropDraft(c)
	if !bytes.Equal(hosts, c.bytes()) && !c.unset() {
		c.draft = &draft{object: o, confirmed: content{value: hosts}}
		w.drafts[c] = struct{}{}
		w.stageForHost(o, c, edit{Data: c.bytes()}, nil)
	} else {
		w.assign(o, c, hosts, w.session.HostID())
	}
}
