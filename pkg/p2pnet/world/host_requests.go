package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// This file takes the requests of the host's game and of clients, and answers them.

// ask grants the host's own request at once.
func (h *host) ask(m *message, done func(*Object, error)) (*Object, error) {
	h.now = h.session.Now()
	o, err := h.arbiterOf(h.self, m).grant(m)
	if err == nil {
		h.callbacks.finish(done, o, nil)
	}
	return o, err
}

func (h *host) answer(from p2pnet.PeerID, m *message) {
	v := h.interest.viewer(from)
	// A client asks again when it has the snapshot. One that does not number its messages takes no answer before.
	if v == nil || m.Ticket == 0 || v.answered[m.Ticket] || v.catchUp != nil && (m.Seq == 0 || len(v.answered) >= maxRequests) {
		return
	}
	reply := message{Op: opReply, Ticket: m.Ticket}
	if o, err := h.arbiterOf(from, m).grant(m); err != nil {
		reply.Code, reply.Text = refusalCode(err), reason(err)
	} else if m.Op == opObject {
		reply.ID = o.id
	}
	if v.catchUp != nil {
		v.catchUp.repeats = append(v.catchUp.repeats, &reply)
	}
	// A request that the last host had seen counts as older than the snapshot, even if it comes after that was saved.
	older := v.catchUp != nil || m.Seq != 0 && m.Seq <= h.seqs[from]
	if older && v.answered != nil && len(v.answered) < maxRequests {
		v.answered[m.Ticket] = true
	}
	h.send(&reply, v)
}

func (h *host) receive(from p2pnet.PeerID, data []byte) {
	m, err := decodeMessage(data)
	switch {
	case err != nil:
		h.expel(from, err)
	case from == h.self:
		h.takeover.replay(m)
	case m.Op == opWrite && m.Seq != 0 && m.Seq <= h.seqs[from]: // the last host had made it already
	default:
		h.leftovers.used(from, m.ID)
		h.serve(from, m)
		h.noteSeq(from, m.Seq)
	}
}

func (h *host) serve(from p2pnet.PeerID, m *message) {
	switch o := h.subject(m); {
	case m.Op == opObject || m.Op == opDespawn || m.Op == opOwner || m.Op == opAvatar || m.Op == opAttach || m.Op == opGrab || m.Op == opRelease:
		h.answer(from, m)
	case m.Op == opLoaded:
		h.barrier.serveLoaded(from, m)
	case o == nil:
	case m.Op == opWrite:
		h.serveWrite(from, o, m)
	case m.Op == opValue:
		h.varRelay.serveValue(from, o, m)
	case m.Op == opPose:
		h.servePose(from, o, m)
	case m.Op == opEvent:
		h.serveEvent(from, o, m)
	}
}
