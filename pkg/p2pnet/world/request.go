package world

import (
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const maxRequests = 1 << 16

// request is something that a client has asked for and the host has not answered. Asking twice does no harm,
// so it is simply asked again when the host may have missed it.
type request struct {
	message *message
	change  *p2pnet.Change
	done    func(*Object, error)
}

// ask is the one way to a spawn, a despawn or a new owner. The host grants its own wish at once.
func (w *World) ask(m *message, done func(*Object, error)) (*Object, error) {
	if w.hosting {
		w.now = w.session.Now()
		o, err := w.grant(w.self, m)
		if err == nil {
			w.finish(done, o, nil)
		}
		return o, err
	}
	if len(w.requests) >= maxRequests || w.requestBytes > w.limits.Snapshot {
		return nil, fmt.Errorf("%w: %d requests of %d bytes are waiting for the host", p2pnet.ErrLimit, len(w.requests), w.requestBytes)
	}
	w.nextTicket++
	w.lastSeq++
	m.Ticket, m.Seq = w.nextTicket, w.lastSeq
	change, err := w.sendToHost(m)
	if err != nil {
		return nil, err
	}
	w.requestBytes += m.spawnMemory()
	w.requests[m.Ticket] = request{m, change, done}
	return nil, nil
}

func (m *message) spawnMemory() int {
	if m.Object == nil {
		return 0
	}
	return m.Object.memory()
}

// ask makes a request about o.
func (o *Object) ask(m *message, done func(error)) error {
	if err := o.usable(); err != nil {
		return err
	}
	m.ID = o.id
	_, err := o.world.ask(m, func(_ *Object, err error) {
		if done != nil {
			done(err)
		}
	})
	return err
}

func (w *World) finish(done func(*Object, error), o *Object, err error) {
	if done != nil {
		w.later(func() { done(o, err) })
	}
}

func (w *World) answer(from p2pnet.PeerID, m *message) {
	l := w.viewer(from)
	if l == nil || m.Ticket == 0 || l.catchUp != nil && m.Seq == 0 { // it will ask again when it has the snapshot
		return
	}
	reply := message{Op: opReply, Ticket: m.Ticket}
	if o, err := w.grant(from, m); err != nil {
		reply.Code, reply.Text = refusalCode(err), reason(err)
	} else if m.Op == opObject {
		reply.ID = o.id
	}
	w.send(&reply, l)
}

// asker is who a request is from.
type asker struct {
	peer   p2pnet.PeerID
	client bool // the rules for clients apply, as they do to what an heir asked before it was the host
}

func (w *World) grant(peer p2pnet.PeerID, m *message) (*Object, error) {
	if !w.isPlayer(peer) {
		return nil, fmt.Errorf("%w: a tool owns nothing", ErrDenied)
	}
	from := asker{peer, m.Ticket != 0}
	if m.Op == opObject {
		return w.grantSpawn(from, m)
	}
	o := w.objects[m.ID]
	if o == nil && m.Op == opDespawn {
		return nil, nil
	}
	if o == nil || from.client && !o.VisibleTo(peer) {
		return nil, errGone(m.ID)
	}
	switch m.Op {
	case opDespawn:
		return o, w.grantDespawn(from, o)
	case opOwner:
		return o, w.grantOwner(from, o, m.Peer)
	default:
		return o, w.grantAvatar(from, o)
	}
}

func (w *World) takeRequest(ticket uint64) (request, bool) {
	r, ok := w.requests[ticket]
	if ok {
		delete(w.requests, ticket)
		w.requestBytes -= r.message.spawnMemory()
	}
	return r, ok
}

// showsResult reports whether this peer's world has the result of a request that the host has granted.
func (w *World) showsResult(asked, reply *message) bool {
	o := w.objects[asked.ID]
	switch asked.Op {
	case opObject:
		return w.objects[reply.ID] != nil
	case opOwner:
		return o == nil || o.traits.Owner == asked.Peer
	case opAvatar:
		return o == nil || o.traits.Avatar
	}
	return o == nil
}

func (w *World) followReply(m *message) {
	r, ok := w.requests[m.Ticket]
	// A host that crashed may have told its heir of the result, and not this peer. The snapshot then brings it.
	if !ok || !w.live && m.Code == 0 && !w.showsResult(r.message, m) {
		return
	}
	w.takeRequest(m.Ticket)
	o := w.objects[m.ID]
	switch {
	case m.Code != 0:
		w.finish(r.done, nil, refusal(m.Code, m.Text))
	case r.message.Op == opObject && o == nil:
		w.finish(r.done, nil, errGone(m.ID))
	default:
		w.finish(r.done, o, nil)
	}
}

// pendingRequests returns the unanswered requests in the order they were made.
func (w *World) pendingRequests() []request {
	var pending []request
	for _, ticket := range slices.Sorted(maps.Keys(w.requests)) {
		pending = append(pending, w.requests[ticket])
	}
	return pending
}

func (w *World) failRequests(why error) {
	for _, r := range w.pendingRequests() {
		w.finish(r.done, nil, why)
	}
	clear(w.requests)
	w.requestBytes = 0
}

// end fails what is waiting for the host, and whatever is asked from now on.
func (w *World) end(why error) {
	w.ended, w.live = why, false
	w.failRequests(why)
	w.runCallbacks()
}
