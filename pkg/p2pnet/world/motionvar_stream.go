package world

import (
	"bytes"
	"iter"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// This file decides when a motion variable is sent. Its latest value is in an ordinary cell, so records and snapshots
// need nothing more. Like a pose, it is streamed while it changes, and sent reliably a little after it has stopped.

var varsEvent = p2pnet.NewEvent[[]byte]("p2pnet.world.vars", p2pnet.Unreliable, p2pnet.LowPriority)

// A value that has stopped changing is repeated for this many intervals, so that one lost packet does not make it late.
const repeatIntervals, settleIntervals = 3, 5

// varStream is the motion of one object's variable.
type varStream struct {
	object *Object
	cell   *cell

	sample   delta.VarSample // the latest; after a reliable one, only its time and rest count
	data     []byte          // the same in CBOR, as it was put into the cell
	writer   p2pnet.PeerID
	timeline timeline // only if this peer has declared the variable

	own        bool // this peer set it
	settled    bool // it has been sent or received reliably
	fresh      bool // it has not been streamed
	stepped    bool // it was set since the last Update
	listed     bool // it is in the unsettled list
	unanswered int  // on a client, reliable values that the host has not answered
	changedAt  time.Duration
	nextSlot   int64
	sentMillis int64
}

// motionVars is a peer's motion variables.
type motionVars struct {
	declared  map[string]bool
	unsettled []*varStream // those that this peer has yet to send reliably
}

func (o *Object) varStreams() iter.Seq[*varStream] {
	return func(yield func(*varStream) bool) {
		for _, c := range o.cells {
			if c.stream != nil && !yield(c.stream) {
				return
			}
		}
	}
}

// streamOf returns c's stream, which it starts if need be.
func (o *Object) streamOf(c *cell) *varStream {
	if c.stream == nil {
		c.stream = &varStream{object: o, cell: c, data: c.Bytes(), settled: true}
	}
	c.stream.followCell()
	return c.stream
}

func (s *varStream) time() time.Duration { return time.Duration(s.sample.Millis) * time.Millisecond }

// current reports whether the cell still holds the stream's value, which a record or an ordinary write may have replaced.
func (s *varStream) current() bool { return bytes.Equal(s.data, s.cell.Bytes()) }

// followCell gives up the stream's value for the cell's, if they differ.
func (s *varStream) followCell() {
	if !s.current() {
		s.settled = s.settled || s.own && !s.object.world.replica.hosting
		s.data, s.timeline, s.own, s.fresh = s.cell.Bytes(), nil, false, false
	}
}

// unsent reports whether this peer has set a value that it has yet to send reliably.
func (s *varStream) unsent() bool { return s.own && !s.settled }

// awaitsExact reports whether the value was streamed to this peer, so that a reliable one which is no older will follow.
func (s *varStream) awaitsExact() bool { return !s.own && !s.settled }

// obsolete reports whether the object or the cell is no more.
func (s *varStream) obsolete() bool {
	return s.object.gone || s.object.cell(s.cell.name) != s.cell
}

func (s *varStream) farewellKey() farewellKey {
	return farewellKey{id: s.object.id, name: s.cell.name, op: opValue}
}

// exactMessage returns the cell's value as a reliable message.
func (s *varStream) exactMessage(writer p2pnet.PeerID) *message {
	return &message{
		Op: opValue, ID: s.object.id, Name: s.cell.name, Peer: writer, Data: s.cell.Bytes(),
		Pose: &exactPose{Millis: s.sample.Millis}, Moving: !s.sample.Rest,
	}
}

// advanceVar is how a motion variable changes on any peer. The caller then puts data into the cell.
func (r *replica) advanceVar(s *varStream, sample delta.VarSample, data []byte, writer p2pnet.PeerID) {
	sample.ID, sample.Millis = uint64(s.object.id), max(sample.Millis, s.sample.Millis)
	before := s.data
	s.sample, s.data, s.writer = sample, data, writer
	if !r.motionVars.declared[s.cell.name] || !s.object.delayed() {
		s.timeline = nil
		return
	}
	if len(s.timeline) == 0 {
		s.timeline = timeline{{time: -1, data: before, rest: true}}
	}
	s.timeline.add(keyframe{s.time(), data, sample.Rest}, s.object.renderTime(), r.interval)
}

// takeStreamed is advanceVar for a sample that has come over the network, and so says how far behind to draw.
func (r *replica) takeStreamed(s *varStream, sample delta.VarSample, data []byte, writer p2pnet.PeerID) {
	o, sampled := s.object, time.Duration(sample.Millis)*time.Millisecond
	if r.motionVars.declared[s.cell.name] && !sample.Rest && sampled > s.time() {
		var gap time.Duration
		if sample.Kind.Quantized() && s.awaitsExact() && !s.sample.Rest {
			gap = sampled - s.time()
		}
		r.startBuffer(o)
		o.buffer.expect(sampled, gap, o.lastChange(), r.now)
	}
	s.own, s.settled, s.fresh = false, false, false
	r.advanceVar(s, sample, data, writer)
}

// takeExact is advanceVar for an opValue.
func (r *replica) takeExact(s *varStream, m *message, writer p2pnet.PeerID) {
	s.own, s.settled, s.fresh = s.own && bytes.Equal(s.data, m.Data), true, false
	r.advanceVar(s, delta.VarSample{Millis: m.Pose.Millis, Rest: !m.Moving}, m.Data, writer)
}

// unsettleVar notes that this peer has to send the value reliably.
func (r *replica) unsettleVar(s *varStream) {
	s.settled, s.changedAt = false, r.now
	if !s.listed {
		s.listed = true
		r.motionVars.unsettled = append(r.motionVars.unsettled, s)
	}
}

// setMotionVar is a change by this peer.
func (w *World) setMotionVar(o *Object, sample delta.VarSample, data []byte) error {
	r := w.replica
	if w.client != nil && w.client.releasedHost {
		return o.write(sample.Name, edit{Data: data})
	}
	writer := r.self
	if o.claimed() { // the host will judge it once it has granted the grab
		writer = o.traits.Owner
	}
	ch, err := r.permit(writer, o, sample.Name, edit{Data: data})
	ch.writer = r.self
	if err != nil || !ch.edit.Changes(ch.old) {
		return err
	}
	if d := ch.cell.draft; d != nil { // ordinary writes, as under a host of the first release, whose answers would undo this
		w.client.drafts.acknowledge(d, allSeqs)
	}
	s := o.streamOf(ch.cell)
	sample.Millis = max(o.sampleTime().Milliseconds(), s.sentMillis+1)
	if !s.own {
		sample.Millis = max(sample.Millis, s.sample.Millis+1)
	}
	r.advanceVar(s, sample, data, r.self)
	r.unsettleVar(s)
	s.own, s.fresh, s.stepped = true, true, true
	if growth := r.apply(ch); w.host != nil {
		w.host.quotas.charge(ch.cell, growth, r.self)
	} else {
		r.farewell.keep(0, s.exactMessage(0), nil)
	}
	return nil
}

// sampleVars streams the motion variables that are due, and settles those that have stopped changing.
func (w *World) sampleVars() {
	r := w.replica
	slot := int64(r.now / r.interval)
	r.motionVars.unsettled = slices.DeleteFunc(r.motionVars.unsettled, func(s *varStream) bool {
		s.followCell()
		if s.stepped { // timed from here, so that a long frame is not taken for a stop
			s.changedAt, s.stepped = r.now, false
		}
		switch still := r.now - s.changedAt; {
		case s.settled || s.obsolete():
		case !s.own:
			if r.hosting && still > max(moverSilence, 8*r.interval) {
				w.settleVar(s)
			}
		case s.fresh && r.moves(s.object):
			if slot+1 >= s.nextSlot { // as for poses, so that the two leave together
				s.nextSlot = max(s.nextSlot, slot) + 1
				w.streamVar(s)
			}
		case still > settleIntervals*r.interval || !r.moves(s.object):
			w.settleVar(s)
		case slot >= s.nextSlot && still < repeatIntervals*r.interval:
			s.nextSlot, s.sample.Rest = slot+1, still > r.interval*13/10
			w.streamVar(s)
		}
		s.listed = !s.settled && !s.obsolete() && (s.own || r.hosting)
		if !s.listed && w.host == nil {
			r.farewell.forget(s.farewellKey())
		}
		return !s.listed
	})
}

func (w *World) streamVar(s *varStream) {
	if w.host != nil {
		w.host.varRelay.streamVar(s, s.fresh)
	} else if w.client.uplink.compact() {
		w.client.uplink.vars.offer(s, w.replica.now)
	}
	s.fresh, s.sentMillis = false, s.sample.Millis
}

func (w *World) settleVar(s *varStream) {
	r := w.replica
	s.sample.Rest = s.sample.Rest || r.now-s.changedAt > r.interval*13/10
	s.settled, s.fresh, s.sentMillis = true, false, s.sample.Millis
	if w.host != nil {
		w.host.varRelay.sendValue(s, r.self)
	} else {
		r.farewell.forget(s.farewellKey())
		w.client.sendValue(s)
	}
}

// flushVar sends a value that this peer has set at once, and reliably.
func (w *World) flushVar(s *varStream) {
	s.followCell()
	if s.unsent() && !s.obsolete() {
		w.settleVar(s)
	}
}

func (w *World) flushVars() {
	for _, s := range w.replica.motionVars.unsettled {
		w.flushVar(s)
	}
}
