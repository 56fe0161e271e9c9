package world

import (
	"errors"
	"iter"
	"math/bits"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// link is the way to one recipient: on the host a client that follows its changes, on a client the host.
type link struct {
	peer p2pnet.PeerID // 0 for the host
	slot int
	full bool // it sees hidden state too

	catchUp *catchUp  // nil once it has this host's snapshot
	near    objectSet // what it sees, kept only with a radius of interest
	lane
}

// slotSet is a set of links, by slot.
type slotSet []uint64

func (s slotSet) has(slot int) bool { return slot>>6 < len(s) && s[slot>>6]&(1<<(slot&63)) != 0 }

func (s slotSet) empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

func (s *slotSet) add(slot int) {
	for len(*s) <= slot>>6 {
		*s = append(*s, 0)
	}
	(*s)[slot>>6] |= 1 << (slot & 63)
}

func (s slotSet) remove(slot int) {
	if slot>>6 < len(s) {
		s[slot>>6] &^= 1 << (slot & 63)
	}
}

// allViewers yields the host's links.
func (w *World) allViewers() iter.Seq[*link] {
	return func(yield func(*link) bool) {
		for _, l := range w.viewers {
			if l != nil && !yield(l) {
				return
			}
		}
	}
}

// viewersOf yields the host's links to the clients that have o.
func (w *World) viewersOf(o *Object) iter.Seq[*link] {
	return func(yield func(*link) bool) {
		for i, word := range o.seenBy {
			for ; word != 0; word &= word - 1 {
				if !yield(w.viewers[i<<6+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

// links yields every link that this peer has.
func (w *World) links() iter.Seq[*link] {
	return func(yield func(*link) bool) {
		if !w.hosting {
			yield(&w.uplink)
			return
		}
		w.allViewers()(yield)
	}
}

func (w *World) viewer(peer p2pnet.PeerID) *link {
	for l := range w.allViewers() {
		if l.peer == peer {
			return l
		}
	}
	return nil
}

func (w *World) addViewer(l *link) {
	if l.slot = slices.Index(w.viewers, nil); l.slot < 0 {
		l.slot = len(w.viewers)
		w.viewers = append(w.viewers, nil)
	}
	w.viewers[l.slot] = l
}

func (w *World) dropViewer(peer p2pnet.PeerID) {
	l := w.viewer(peer)
	if l == nil {
		return
	}
	w.viewers[l.slot] = nil
	for _, o := range w.objects {
		o.seenBy.remove(l.slot)
		o.waitingAt.remove(l.slot)
	}
}

func (l *link) target() p2pnet.Target {
	if l.peer == 0 {
		return p2pnet.ToHost
	}
	return p2pnet.To(l.peer)
}

// viewersWhere returns the clients that have o, or those of them that wanted accepts.
func (w *World) viewersWhere(o *Object, wanted func(*link) bool) []*link {
	var to []*link
	for l := range w.viewersOf(o) {
		if wanted == nil || wanted(l) {
			to = append(to, l)
		}
	}
	return to
}

func (w *World) broadcast(o *Object, m *message, wanted func(*link) bool) {
	w.send(m, w.viewersWhere(o, wanted)...)
}

// announce sends m to every client.
func (w *World) announce(m *message) { w.send(m, slices.Collect(w.allViewers())...) }

// send puts one of the host's messages into the session's queue, which takes it even when it is full.
func (w *World) send(m *message, to ...*link) {
	if len(to) == 0 {
		return
	}
	if !w.replaying || m.Object != nil && w.inherits(m.Object.ID) {
		w.publishInherited(allWrites)
	}
	data := m.encode()
	if _, err := changeEvent.Commit(w.session, p2pnet.To(w.reachable(to, len(data))...), data); err != nil {
		w.session.Logger().Debug("world: a change was not sent", "err", err)
	}
}

// reachable returns the peers that a message of that size goes to. The list is good until the next call.
func (w *World) reachable(to []*link, size int) []p2pnet.PeerID {
	w.recipients = w.recipients[:0]
	for _, l := range to {
		if l.catchUp == nil || l.catchUp.admits(size) {
			w.recipients = append(w.recipients, l.peer)
		}
	}
	return w.recipients
}

// sendToHost fails only for a full queue. The end of the session is reported when Update gets to it.
func (w *World) sendToHost(m *message) (*p2pnet.Change, error) {
	change, err := requestEvent.Commit(w.session, p2pnet.ToHost, m.encode())
	if errors.Is(err, p2pnet.ErrQueueFull) {
		return nil, err
	}
	return change, nil
}
