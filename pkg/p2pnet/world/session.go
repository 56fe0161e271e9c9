package world

import (
	"fmt"
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// This file takes what the session reports, and passes it to the host or the client.

// handle runs one piece of work for the session, and then the game's callbacks that it has queued.
func (w *World) handle(work func()) {
	r := w.replica
	r.now, r.callbacks.handling = r.session.Now(), true
	work()
	r.callbacks.runUpTo(math.MaxInt)
	r.callbacks.handling = false
}

func (w *World) update() {
	w.handle(func() {}) // what earlier callbacks change is sent in this Update
	w.handle(func() {
		w.role.update(w.sampleMotion)
		w.replica.cues.runDue(func(c cue) bool { return c.due(w.replica.now) })
	})
	if w.closing.Load() {
		w.Flush()
	}
}

func (w *World) onRequest(from p2pnet.PeerID, data []byte) {
	if w.host != nil {
		w.handle(func() { w.host.receive(from, data) })
	}
}

func (w *World) onChange(_ p2pnet.PeerID, data []byte) {
	if w.client != nil {
		w.client.receive(data)
		w.followUnread(w.client)
	}
}

// followUnread runs the game's callbacks after each change of a batch, so that they see the world as that change left it.
func (w *World) followUnread(c *client) {
	defer func() {
		if len(c.unread) > 0 { // a callback has panicked; should the game recover, the rest comes before the next message
			w.replica.session.Later(func() { w.followUnread(c) })
		}
	}()
	for len(c.unread) > 0 {
		w.handle(c.followNext)
	}
}

func (w *World) onMotion(from p2pnet.PeerID, data []byte) {
	w.handle(func() { w.role.receiveMotion(from, data, true) })
}

func (w *World) onReleasedMotion(from p2pnet.PeerID, data []byte) {
	w.handle(func() { w.role.receiveMotion(from, data, false) })
}

func (w *World) onReceipt(from p2pnet.PeerID, data []byte) { w.role.receiveReceipt(from, data) }

func (w *World) save(v p2pnet.Viewer) ([]byte, error) {
	if v.Peer != 0 && w.host != nil {
		return w.host.save(v)
	}
	return w.replica.encodeSection(w.replica.sorted(), &viewer{full: true}, false) // for a file or an heir
}

// have returns this peer's view, most of which the next host's snapshot would repeat.
func (w *World) have() []byte {
	if len(w.replica.objects) == 0 {
		return nil
	}
	r, afterChange := w.replica, w.client != nil && w.client.stage == catchingUp
	data, _ := r.encodeSection(r.sorted(), &viewer{full: true}, afterChange) // without it the host sends everything
	return data
}

func (w *World) load(data []byte, from p2pnet.Source) error {
	s, err := decodeSection(data)
	if err != nil {
		return err
	}
	w.replica.now = w.replica.session.Now()
	switch {
	case from == p2pnet.FromFile:
		if err := w.hostOnly(); err != nil {
			return err
		}
		return restorer{w.host}.restore(s)
	case w.client == nil:
	case from == p2pnet.FromMirror:
		w.client.loadMirror(s)
	case from == p2pnet.FromHandover:
		w.client.loadHandover(s)
	default:
		w.handle(func() {
			w.client.loadSnapshot(s)
			if r := w.replica; len(data) > largeSection && system.Revision(r.session, r.session.HostID()) >= compactRevision {
				w.client.motion.sendReceipt(r.now)
			}
			w.Flush()
		})
	}
	return nil
}

func (w *World) onSync(_ *p2pnet.Snapshot, err error) {
	switch c := w.client; {
	case c == nil || c.stage == live || c.ended != nil:
	case err != nil:
		w.handle(func() { c.end(fmt.Errorf("no world came from the host: %w", err)) })
	default:
		w.handle(func() { c.end(noWorldError{}) })
	}
}

func (w *World) onHostChange(id p2pnet.PeerID) {
	if c := w.client; c != nil {
		w.handle(func() {
			c.restless = findRestless(c.sorted(), c.now)
			last := c.root.traits.Owner
			c.hostChanged()
			if id == w.replica.self {
				w.becomeHost()
				w.host.takeover.begin(last, c.drafts.takeAll(), c.requests, c.spent.items)
			}
		})
	}
}

// onMerge forgets all that this peer meant to tell its side of a split. The other side's snapshot follows.
func (w *World) onMerge() {
	w.handle(func() {
		w.role.end(fmt.Errorf("%w: this side of a split session yielded to the other", p2pnet.ErrNotDelivered))
		for _, o := range w.replica.objects {
			o.settled, o.seenBy, o.waitingAt = true, nil, nil
		}
		w.replica.self = w.replica.session.ID()
		w.becomeClient(merging)
	})
}

func (w *World) onJoin(p p2pnet.Peer) {
	w.replica.absent.keys[p.ID] = identity(p.Key)
	if w.hostOnly() == nil {
		w.handle(func() { w.host.keeper.bringBack(p) })
	}
}

func (w *World) onRestart(p p2pnet.Peer) {
	if w.host != nil {
		w.host.restarted(p.ID)
	}
}

func (w *World) onLeave(peer p2pnet.PeerID) {
	delete(w.replica.seqs, peer)
	if w.hostOnly() == nil && !w.host.playback.recordedPeer(peer) {
		w.handle(func() { w.host.dropPeer(peer) })
	}
}

// onClose may run on any goroutine. A host that hands over has more Updates, and sends its last poses in those.
func (w *World) onClose() {
	w.closing.Store(true)
	w.replica.farewell.send(w.replica.session)
	for _, p := range w.lastPoses.take() {
		p.sample.Rest = true
		_, _ = sendToHost(w.replica.session, p.message()) // Close reports what did not arrive
	}
}
