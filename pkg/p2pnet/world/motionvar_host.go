package world

import (
	"cmp"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// varRelay checks clients' motion variables on the host, and passes them on with the host's own.
type varRelay struct {
	*feed
	quotas *quotas
}

// stragglerTime is how long a streamed sample is taken to be under way at most.
const stragglerTime = 5 * time.Second

// streamVar offers the latest sample to everyone who follows the object. A peer of the first release gets
// reliable writes, and so needs no repeats.
func (vr *varRelay) streamVar(s *varStream, news bool) {
	o, private := s.object, vr.access(s.cell.name, s.cell)&OwnerReads != 0
	for v := range vr.interest.viewersOf(o) {
		if v.follows(o) && v.catchUp == nil && (news || v.addressee.compact) && (!private || v.readsPrivate(o)) {
			v.vars.offer(s, vr.now)
		}
	}
}

// sendValue sends the exact value to all readers. To the client that set it, that is the answer.
func (vr *varRelay) sendValue(s *varStream, writer p2pnet.PeerID) {
	var current, released []*viewer
	for _, v := range vr.readers(s.object, s.cell) {
		if v.addressee.compact {
			current = append(current, v)
		} else {
			released = append(released, v)
		}
	}
	vr.send(s.exactMessage(writer), current...)
	vr.sendAsWrite(s, writer, released...)
}

// sendLastValues comes before o's despawn, whoever moved it.
func (vr *varRelay) sendLastValues(o *Object) {
	for s := range o.varStreams() {
		if !s.settled {
			s.settled = true
			vr.sendValue(s, vr.self)
		}
	}
}

func (vr *varRelay) sendAsWrite(s *varStream, writer p2pnet.PeerID, to ...*viewer) {
	if len(to) > 0 && !s.cell.Unset() {
		vr.send(new(vr.writeMessage(s.object, s.cell, writer, []edit{{Data: s.cell.Bytes()}})), to...)
	}
}

// sendValueTimes follows o's record. A client that had the object a moment ago may yet get an older
// sample, which it can only recognise by the time of the value that it has.
func (vr *varRelay) sendValueTimes(o *Object, to []*viewer) {
	for s := range o.varStreams() {
		if !s.settled || vr.now-s.changedAt > stragglerTime {
			continue
		}
		for _, v := range to {
			if v.addressee.compact && (vr.access(s.cell.name, s.cell)&OwnerReads == 0 || v.readsPrivate(o)) {
				vr.send(s.exactMessage(vr.self), v)
			}
		}
	}
}

// permitValue checks a client's value as a write is checked.
func (vr *varRelay) permitValue(from p2pnet.PeerID, o *Object, name string, data []byte) (cellChange, error) {
	if o.traits.HostDriven {
		return cellChange{}, ErrDenied
	}
	e := edit{Data: data}
	if err := cmp.Or(checkName("variable", name), vr.checkEdit(name, e)); err != nil {
		return cellChange{}, err
	}
	ch, err := vr.permit(from, o, name, e)
	if err != nil {
		return ch, err
	}
	return ch, vr.quotas.checkWrite(ch)
}

func (vr *varRelay) receiveVars(from p2pnet.PeerID, data []byte) {
	if from == vr.self {
		return
	}
	if err := delta.ReadVars(data, func(sample delta.VarSample) { vr.serveSample(from, sample) }); err != nil {
		vr.expel(from, err)
	}
}

// serveSample drops what it refuses without a word: the reliable value that follows gets the answer.
func (vr *varRelay) serveSample(from p2pnet.PeerID, sample delta.VarSample) {
	o := vr.objects[ObjectID(sample.ID)]
	if o == nil || from != o.traits.Owner {
		return
	}
	ch, err := vr.permitValue(from, o, sample.Name, encodeSample(&sample))
	if err != nil {
		return
	}
	s := o.streamOf(ch.cell)
	sample.Millis = min(sample.Millis, (vr.now + maxAhead).Milliseconds())
	news := sample.Millis > s.sample.Millis
	if !news && (sample.Millis < s.sample.Millis || !s.awaitsExact()) {
		return
	}
	vr.takeStreamed(s, sample, ch.edit.Data, from)
	vr.quotas.charge(ch.cell, vr.apply(ch), from)
	vr.unsettleVar(s)
	vr.streamVar(s, news)
}

// serveValue takes a client's exact value, or tells it the host's. It answers exactly once.
func (vr *varRelay) serveValue(from p2pnet.PeerID, o *Object, m *message) {
	ch, err := vr.permitValue(from, o, m.Name, m.Data)
	if err != nil {
		if from == o.traits.Owner && !o.traits.HostDriven {
			vr.log.Warn("world: refused a write", "peer", from, "object", o.id, "variable", m.Name, "err", err)
		}
		vr.answerValue(from, o, m.Name)
		return
	}
	s := o.streamOf(ch.cell)
	if s.awaitsExact() && s.writer == from && m.Pose.Millis < s.sample.Millis { // its newer samples have overtaken it
		vr.answerValue(from, o, m.Name)
		return
	}
	m.Pose.Millis = min(m.Pose.Millis, (vr.now + maxAhead).Milliseconds())
	vr.takeExact(s, m, from)
	s.own, s.changedAt = false, vr.now
	vr.quotas.charge(ch.cell, vr.apply(ch), from)
	vr.sendValue(s, from)
}

// answerValue tells a client what the host has instead of the value that it sent.
func (vr *varRelay) answerValue(to p2pnet.PeerID, o *Object, name string) {
	v := vr.interest.viewer(to)
	if v == nil || !v.has(o) {
		return
	}
	answer := &message{Op: opValue, ID: o.id, Name: name, Peer: to, Pose: new(exactPose)}
	if c := o.cell(name); c != nil && (vr.access(name, c)&OwnerReads == 0 || v.readsPrivate(o)) {
		answer.Data = c.Bytes()
		if c.stream != nil {
			answer.Pose.Millis = c.stream.sample.Millis
		}
	}
	vr.send(answer, v)
}
