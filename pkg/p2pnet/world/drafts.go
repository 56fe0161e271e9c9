package world

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// draft holds a client's unanswered writes to one cell. The cell shows the host's version with
// those writes on top, so the client sees its own writes at once and the host's edits as they arrive.
type draft struct {
	object    *Object
	cell      *cell
	confirmed value.Value
	sent      []*write // oldest first; the last may still be staged
}

// writeOverhead is about what a write's message adds to its edits.
const writeOverhead = 64

// shown returns the host's version with the unanswered writes applied, as the host will apply them.
func (d *draft) shown() []byte {
	shown := d.confirmed.Clone()
	for _, sent := range d.sent {
		shown.ApplyAll(sent.message.Edits)
	}
	return shown.Bytes()
}

// drafts sends a client's writes, and holds them until the host has answered. No draft is empty.
type drafts struct {
	session *p2pnet.Session
	staging staging
	all     map[*draft]struct{}
	bytes   int    // of the unanswered writes
	lastSeq uint64 // of the client's writes and requests
}

func (ds *drafts) nextSeq() uint64 {
	ds.lastSeq++
	return ds.lastSeq
}

// open returns c's draft, which it starts if need be. Call it before a write changes c.
func (ds *drafts) open(o *Object, c *cell) *draft {
	if c.draft == nil {
		c.draft = &draft{object: o, cell: c, confirmed: c.Clone()}
		ds.all[c.draft] = struct{}{}
	}
	return c.draft
}

// send stages an edit that displaced old. It reports false if that only undoes writes that had not left.
func (ds *drafts) send(d *draft, e edit, old []byte) bool {
	next, cancelled := ds.staging.combine(d.cell, e, old)
	kept := max(len(d.sent)-cancelled, 0)
	ds.release(d.sent[kept:])
	d.sent = d.sent[:kept]
	if next == nil {
		ds.acknowledge(d, 0)
		return false
	}
	o := d.object
	next.message = message{Op: opWrite, ID: o.id, Name: d.cell.name, Term: o.traits.Term, Seq: ds.nextSeq(), Edits: next.message.Edits}
	next.counted = next.size + writeOverhead
	d.sent, ds.bytes = append(d.sent, next), ds.bytes+next.counted
	change, err := system.Stage(ds.session, requestEvent, p2pnet.ToHost, next.message.encode)
	if err != nil {
		ds.session.Logger().Debug("world: a write was not sent", "err", err)
	}
	ds.staging.add(d.cell, next, change)
	return true
}

func (ds *drafts) release(writes []*write) {
	for _, w := range writes {
		ds.bytes -= w.counted
	}
	clear(writes)
}

// acknowledge forgets the writes up to seq, which the host has dealt with, and closes a draft that has no others.
func (ds *drafts) acknowledge(d *draft, seq uint64) {
	n := 0
	for n < len(d.sent) && d.sent[n].message.Seq <= seq {
		n++
	}
	ds.release(d.sent[:n])
	d.sent = d.sent[n:]
	if len(d.sent) == 0 {
		d.cell.draft = nil
		delete(ds.all, d)
		delete(ds.staging.byCell, d.cell)
	}
}

// applyHostWrite takes an opWrite or opUnwrite from the host, and reports whether the cell may have to show something else.
func (ds *drafts) applyHostWrite(d *draft, m *message, self p2pnet.PeerID) bool {
	d.confirmed.ApplyAll(m.Edits)
	oldest := &d.sent[0].message
	if m.Peer != self || !oldest.answeredBy(m) {
		ds.acknowledge(d, m.Seq)
		return true
	}
	ds.acknowledge(d, oldest.Seq)
	return len(m.Edits) != len(oldest.Edits) || len(d.sent) == 0
}

// drop forgets the writes to an object.
func (ds *drafts) drop(o *Object) {
	for _, c := range o.cells {
		if c.draft != nil {
			ds.acknowledge(c.draft, allSeqs)
		}
	}
}

// rebase puts d's unanswered writes on top of r, the host's record of its object, which holds the writes up to seq.
// If r is nil or the object has changed hands, they are dropped.
//
// A host that does not number writes cannot say which it holds. Edits that were repeated
// to it might be made twice, so it is sent the whole value.
func (ds *drafts) rebase(d *draft, r *record, seq uint64, numbered bool) {
	o, c := d.object, d.cell
	otherTerm := func(w *write) bool { return w.message.Term != r.Term } // the host ignores such a write
	if r == nil || !o.is(r) || !o.Mine() || r.Owner != o.traits.Owner || r.Term != o.traits.Term || slices.ContainsFunc(d.sent, otherTerm) {
		ds.acknowledge(d, allSeqs)
		return
	}
	if !numbered {
		ds.acknowledge(d, allSeqs)
		if c.Unset() || bytes.Equal(r.Vars.Get(c.name), c.Bytes()) {
			return
		}
		d = ds.open(o, c)
		ds.send(d, edit{Data: c.Bytes()}, nil)
	}
	d.confirmed = value.Of(r.Vars.Get(c.name))
	ds.acknowledge(d, seq)
	if shown := d.shown(); shown != nil {
		r.Vars.Set(c.name, shown)
	}
}

// sorted returns the drafts in the order of their oldest writes.
func (ds *drafts) sorted() []*draft {
	return slices.SortedFunc(maps.Keys(ds.all), func(a, b *draft) int { return cmp.Compare(a.sent[0].message.Seq, b.sent[0].message.Seq) })
}

// resend repeats all writes. The session restores their order.
func (ds *drafts) resend() {
	for d := range ds.all {
		for _, sent := range d.sent {
			if sent.change != nil {
				sent.change.Resend()
			}
		}
	}
}

// takeAll detaches the drafts from their cells, for a client that stops being one.
func (ds *drafts) takeAll() []*draft {
	all := ds.sorted()
	for _, d := range all {
		d.cell.draft = nil
	}
	clear(ds.all)
	ds.bytes = 0
	return all
}
