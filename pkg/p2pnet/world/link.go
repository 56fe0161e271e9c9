package world

import (
	"errors"
	"iter"
	"math/bits"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// link is the way to one recipient: on the host a client that has taken the snapshot, on a client the host.
type link struct {
	peer p2pnet.PeerID // 0 for the host
	slot int
	full bool // it sees hidden state too

	// backlog holds reliable messages for which the session had no room, such as a large zone's objects.
	backlog      []outgoing
	backlogBytes int

	near objectSet // what it sees, kept only with a radius of interest
	lane
}

type outgoing struct {
	op   op
	data []byte
}

// memory includes the entry in the backlog, which is larger than many a message.
func (m outgoing) memory() int { return len(m.data) + 32 }

func (l *link) hold(m outgoing) {
	l.backlog = append(l.backlog, m)
	l.backlogBytes += m.memory()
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

// broadcast sends m to the clients that have o, or to those of them that wanted accepts.
func (w *World) broadcast(o *Object, m *message, wanted func(*link) bool) {
	var to []*link
	for l := range w.viewersOf(o) {
		if wanted == nil || wanted(l) {
			to = append(to, l)
		}
	}
	w.send(m, to...)
}

// announce sends m to every client.
func (w *World) announce(m *message) { w.send(m, slices.Collect(w.allViewers())...) }

// send hands m to the session at once, so that it keeps its place among the game's own events.
func (w *World) send(m *message, to ...*link) {
	if len(to) == 0 {
		return
	}
	data, err := codec.Marshal(m)
	if err != nil {
		w.session.Logger().Error("world: cannot encode a message", "op", m.Op, "err", err)
		return
	}
	if len(to) > 1 && !slices.ContainsFunc(to, func(l *link) bool { return len(l.backlog) > 0 }) {
		w.recipients = w.recipients[:0]
		for _, l := range to {
			w.recipients = append(w.recipients, l.peer)
		}
		if changeEvent.Raise(w.session, p2pnet.To(w.recipients...), data) == nil {
			return
		}
	}
	for _, l := range to {
		if !w.live || len(l.backlog) > 0 || !w.hand(l, data) {
			l.hold(outgoing{m.Op, data})
		}
	}
}

// hand gives the session one message, and reports false if it should be offered again later.
func (w *World) hand(l *link, data []byte) bool {
	event := requestEvent
	if w.hosting {
		event = changeEvent
	}
	err := event.Raise(w.session, l.target(), data)
	if err != nil && !errors.Is(err, p2pnet.ErrQueueFull) {
		w.session.Logger().Debug("world: a message was not sent", "peer", l.peer, "err", err)
	}
	return !errors.Is(err, p2pnet.ErrQueueFull)
}

func (w *World) drainBacklogs() {
	for l := range w.links() {
		for len(l.backlog) > 0 && w.hand(l, l.backlog[0].data) {
			l.backlogBytes -= l.backlog[0].memory()
			l.backlog[0] = outgoing{}
			l.backlog = l.backlog[1:]
		}
		if w.hosting && l.backlogBytes > w.limits.Snapshot {
			w.dropViewer(l.peer)
			w.expel(l.peer, p2pnet.ReasonTooSlow, errors.New("too far behind the world's changes"))
		}
	}
}
