package world

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// This file keeps a variable that is written faster than a link carries from filling that link's queue. Its writes wait
// here instead, where the next one replaces them. That lets other messages overtake them, so it is a last resort.

const (
	// A link is behind when it has more to send than it can in queueTime, and at least minQueue bytes.
	queueTime = 30 * time.Millisecond
	minQueue  = 1 << 10

	// Writes are held back once the link has been behind for overloadTime, during which variables were written again
	// with overloadBytes in all. That ends when none has had to wait for recoveryTime.
	overloadTime  = 500 * time.Millisecond
	overloadBytes = 16 << 10
	recoveryTime  = time.Second

	rewriteTime  = time.Second            // a write this soon after the last counts as written again
	pollInterval = 100 * time.Millisecond // while the link keeps up
	writeHead    = 2                      // about what a batch adds to a value
)

// backlog watches one link, and holds the writes that it has no room for.
type backlog struct {
	replica *replica
	peer    p2pnet.PeerID  // 0 for the host
	send    func(*message) // a write that was held
	atClose func(*message) // the same on any goroutine; nil sends it to the host

	polledAt  time.Duration
	*overload // nil while the link keeps up
}

// overload is one spell of a link's being behind.
type overload struct {
	since, lastHeld time.Duration
	behind, holding bool
	drainTime       time.Duration // of what the link has yet to send
	rewritten       int           // bytes

	written  map[ObjectID][]*rewrite
	held     fifo[*rewrite] // oldest first; some may have been sent since
	prunedAt time.Duration
}

// rewrite is a variable that was written during an overload.
type rewrite struct {
	name string
	at   time.Duration
	held *message
}

// update looks at the link, and sends as many held writes as it has room for.
func (b *backlog) update(compact bool) {
	s, now := b.replica.session, b.replica.now
	if b.overload == nil && now-b.polledAt < pollInterval {
		return
	}
	peer := cmp.Or(b.peer, s.HostID())
	queued := system.Backlog(s, peer)
	b.polledAt = now
	if b.overload == nil && queued <= minQueue {
		return
	}
	rate := float64(max(s.SendBudget(peer), 1))
	room := max(int(rate*queueTime.Seconds()), minQueue) - queued
	if b.overload == nil {
		b.overload = &overload{since: now, written: map[ObjectID][]*rewrite{}}
	}
	b.behind, b.drainTime = room < 0, time.Duration(min(float64(queued)/rate, time.Minute.Seconds())*float64(time.Second))
	b.holding = b.holding || b.behind && now-b.since >= overloadTime && b.rewritten >= overloadBytes
	if b.held.len() > 0 {
		b.lastHeld = now
	}
	for room > 0 && b.held.len() > 0 {
		if m := b.release(b.held.pop()); m != nil && compact {
			room -= len(m.Edits[0].Data) + writeHead
		} else if m != nil {
			room -= len(m.Edits[0].Data) + writeBytes
		}
	}
	if !b.behind && (!b.holding || now-b.lastHeld > recoveryTime) {
		b.overload = nil
	} else if now-b.prunedAt > rewriteTime {
		b.prune(now)
	}
}

// recently reports whether a variable's last write may still be waiting in the link.
func (o *overload) recently(w *rewrite, now time.Duration) bool {
	return w.held != nil || now-w.at <= max(rewriteTime, o.drainTime)
}

func (o *overload) prune(now time.Duration) {
	o.prunedAt = now
	maps.DeleteFunc(o.written, func(_ ObjectID, all []*rewrite) bool {
		return !slices.ContainsFunc(all, func(w *rewrite) bool { return o.recently(w, now) })
	})
}

// holds reports whether m is to wait. If not, it first sends the held writes that m must not overtake.
func (b *backlog) holds(m *message) bool {
	if b.overload == nil {
		return false
	}
	if m.Op != opWrite {
		b.flushFor(m)
		return false
	}
	now, w := b.replica.now, b.find(m.ID, m.Name)
	if w == nil {
		b.written[m.ID] = append(b.written[m.ID], &rewrite{name: m.Name, at: now})
		return false
	}
	again := b.recently(w, now) && b.replaceable(m)
	w.at = now
	if again {
		b.rewritten += len(m.Edits[0].Data) + writeHead
	}
	if !again || !b.holding || !b.behind && b.held.len() == 0 {
		b.release(w)
		return false
	}
	b.hold(w, *m, m.Edits[0].Data)
	return true
}

// replaceable reports whether a later write can stand for m. A client that does not number its writes needs an answer to each.
func (b *backlog) replaceable(m *message) bool {
	return len(m.Edits) == 1 && m.Edits[0].Op == value.Replace && !m.Edits[0].Forced && (b.peer == 0 || m.Peer != b.peer || m.Seq != 0)
}

func (b *backlog) find(id ObjectID, name string) *rewrite {
	for _, w := range b.written[id] {
		if w.name == name {
			return w
		}
	}
	return nil
}

func (b *backlog) hold(w *rewrite, m message, data []byte) {
	if w.held == nil {
		b.held.push(w)
	} else {
		m.Seq = cmp.Or(m.Seq, w.held.Seq) // it answers the write that it replaces too
	}
	m.Edits = []edit{{Data: data}}
	w.held = &m
	b.replica.farewell.keep(b.peer, w.held, b.atClose)
}

// amend gives a held write the variable's present value, for writes that were taken back before they left.
func (b *backlog) amend(o *Object, c *cell) {
	if b.overload == nil {
		return
	}
	if w := b.find(o.id, c.name); w != nil && w.held != nil {
		b.hold(w, *w.held, c.Bytes())
	}
}

// release sends w's held write and returns it, if there is one.
func (b *backlog) release(w *rewrite) *message {
	m := b.forget(w)
	if m != nil {
		b.send(m)
	}
	return m
}

func (b *backlog) forget(w *rewrite) *message {
	m := w.held
	if m != nil {
		w.held = nil
		b.replica.farewell.forget(farewellKey{b.peer, m.ID, m.Name, m.Op})
	}
	return m
}

// flushFor sends the held writes to the object that m is about. A pose need not wait for them.
func (b *backlog) flushFor(m *message) {
	if b.overload == nil || m.Op == opPose {
		return
	}
	if m.Op == opScene {
		b.flush()
	}
	id := m.ID
	if m.Object != nil {
		id = m.Object.ID
	}
	for _, w := range b.written[id] {
		b.release(w)
	}
}

// flush sends all held writes.
func (b *backlog) flush() {
	for b.overload != nil && b.held.len() > 0 {
		b.release(b.held.pop())
	}
}

// drop forgets the held writes, for a peer that has left or gets a snapshot.
func (b *backlog) drop() {
	for b.overload != nil && b.held.len() > 0 {
		b.forget(b.held.pop())
	}
}

// watchBacklog starts watching the link to a viewer that has its snapshot.
func (f *feed) watchBacklog(v *viewer) {
	to, changes := []*addressee{v.addressee}, f.changes
	send := func(m *message) { _ = changes.Commit(outgoing{m, to}) } // it fails only once the session is over
	v.backlog = backlog{replica: f.replica, peer: v.peer, send: send, atClose: send}
}

func (f *feed) updateBacklogs() {
	f.overloaded = false
	for v := range f.interest.all() {
		if v.catchUp == nil {
			v.backlog.update(v.addressee.compact)
			f.overloaded = f.overloaded || v.backlog.overload != nil
		}
	}
}

// withRoomFor returns the viewers that m goes to now.
func (f *feed) withRoomFor(m *message, to []*viewer) []*viewer {
	if !f.overloaded {
		return to
	}
	return slices.DeleteFunc(slices.Clone(to), func(v *viewer) bool { return v.backlog.holds(m) })
}

func (f *feed) amendHeld(o *Object, c *cell) {
	if f.overloaded {
		for v := range f.interest.viewersOf(o) {
			v.backlog.amend(o, c)
		}
	}
}

// heldSeq stands for the number of a client's held write, which gets its own when it leaves.
const heldSeq = allSeqs - 1

// holdsWrite reports whether a client's edit is to wait. It is then its draft's last write, so that the cell goes on showing it.
func (c *client) holdsWrite(d *draft, e edit) bool {
	if c.backlog.overload == nil {
		return false
	}
	m := message{Op: opWrite, ID: d.object.id, Name: d.cell.name, Term: d.object.traits.Term, Edits: []edit{e}}
	if !c.backlog.holds(&m) {
		return false
	}
	m.Seq = heldSeq
	d.takeHeld()
	d.sent = append(d.sent, &write{message: m})
	delete(c.drafts.staging.byCell, d.cell)
	return true
}

// takeHeld removes the draft's held write, and reports whether it had one.
func (d *draft) takeHeld() bool {
	held := len(d.sent) > 0 && d.sent[len(d.sent)-1].message.Seq == heldSeq
	if held {
		d.sent = d.sent[:len(d.sent)-1]
	}
	return held
}

// sendHeld sends a write that was held, unless its draft has been dropped since.
func (c *client) sendHeld(m *message) {
	if cell := c.objects[m.ID].cell(m.Name); cell != nil && cell.draft != nil && cell.draft.takeHeld() {
		c.drafts.send(cell.draft, m.Edits[0], nil)
	}
}

// flushWrites sends the writes that wait for room.
func (w *World) flushWrites() {
	if w.client != nil {
		w.client.backlog.flush()
		return
	}
	for v := range w.host.interest.all() {
		v.backlog.flush()
	}
}
