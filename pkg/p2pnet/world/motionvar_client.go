package world

import (
	"bytes"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// This file exchanges motion variables with the host, on a client.

func (w *World) onVars(from p2pnet.PeerID, data []byte) {
	w.handle(func() {
		if w.host == nil {
			w.client.receiveVars(from, data)
		} else if w.host.ended == nil {
			w.host.varRelay.receiveVars(from, data)
		}
	})
}

// receiveVars ignores a malformed sample and those after it.
func (c *client) receiveVars(from p2pnet.PeerID, data []byte) {
	if c.stage != live || c.ended != nil || from != c.session.HostID() {
		return
	}
	_ = delta.ReadVars(data, func(sample delta.VarSample) {
		o := c.objects[ObjectID(sample.ID)]
		if o == nil || c.moves(o) || checkName("variable", sample.Name) != nil {
			return
		}
		cell := o.cellFor(sample.Name)
		if cell == nil {
			return
		}
		s := o.streamOf(cell)
		if sample.Millis < s.sample.Millis || sample.Millis == s.sample.Millis && !s.awaitsExact() {
			return
		}
		writer := o.traits.Owner
		if o.traits.HostDriven {
			writer = from
		}
		c.takeStreamed(s, sample, encodeSample(&sample), writer)
		c.assign(o, cell, s.data, writer)
	})
	if c.now-c.motion.lastSent > time.Second { // the host may be waiting to hear that the snapshot has loaded
		c.motion.sendReceipt(c.now)
	}
}

func (c *client) followValue(o *Object, m *message) {
	cell := o.cellFor(m.Name)
	if cell == nil {
		return
	}
	s := o.streamOf(cell)
	if m.Peer == c.self && s.unanswered > 0 {
		s.unanswered--
	}
	// In each of these cases a newer value will follow.
	if s.unsent() || s.unanswered > 0 || s.awaitsExact() && m.Pose.Millis < s.sample.Millis {
		return
	}
	if len(m.Data) == 0 {
		m.Data = nil
	}
	c.takeExact(s, m, m.Peer)
	c.assign(o, cell, m.Data, m.Peer)
}

// sendValue sends a value reliably, even if this peer is no longer the mover: the answer then puts it right.
func (c *client) sendValue(s *varStream) {
	switch {
	case c.stage < catchingUp || s.cell.Unset():
	case c.releasedHost: // it was set under an earlier host
		_ = s.object.write(s.cell.name, edit{Data: s.data, Forced: true})
	default:
		if change, _ := sendToHost(c.session, s.exactMessage(0)); change != nil { // a host that takes nothing settles it by itself
			s.unanswered++
		}
	}
}

// rebaseVars comes before a section replaces the world. It keeps the values that this peer has set
// on the objects that it still moves, and has those that the section lacks sent again.
func (c *client) rebaseVars(from *section) {
	for _, o := range c.sorted() {
		for s := range o.varStreams() {
			s.followCell()
			rec := from.record(o.id)
			s.own = s.own && c.stage != merging && c.moves(o) &&
				rec != nil && o.is(rec) && rec.Owner == o.traits.Owner && rec.Term == o.traits.Term && !rec.HostDriven
			if s.own && (!s.settled || !bytes.Equal(rec.Vars.Get(s.cell.name), s.data)) {
				rec.Vars.Set(s.cell.name, s.data)
				c.unsettleVar(s)
				s.changedAt -= repeatIntervals * c.interval // its sample may be spent, so it only goes reliably
			} else {
				s.settled, s.fresh = true, false
			}
			s.unanswered = 0
		}
	}
}

// keepClaimedVars keeps what this peer set while its grab was under way, when the record that grants it comes.
func (c *client) keepClaimedVars(o *Object, granted *record) {
	if !o.claimed() || granted.Owner != c.self {
		return
	}
	for s := range o.varStreams() {
		if s.current() && (s.unsent() || s.own && s.unanswered > 0) {
			granted.Vars.Set(s.cell.name, s.data)
		}
	}
}
