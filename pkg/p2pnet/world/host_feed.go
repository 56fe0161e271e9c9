package world

import (
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// feed sends the host's reliable messages, in one order, to the clients that are to get them.
type feed struct {
	*replica
	interest  interest
	changes   *system.Batcher[outgoing]
	inherited inheritance

	overloaded bool         // some viewer's link is behind
	recipients []*addressee // of the last message, which the next one shares if it can
	addressees []*addressee // scratch
}

func newFeed(r *replica) *feed {
	f := &feed{replica: r, interest: interest{store: r.store, zones: r.zones, radius: r.cfg.Radius, margin: r.cfg.Margin}}
	// This cannot fail, since New has registered the event.
	f.changes, _ = system.NewBatcher(r.session, changeEvent, newPacker(r.self, r.limits.Message).pack)
	return f
}

// announce sends m to every client.
func (f *feed) announce(m *message) { f.send(m, slices.Collect(f.interest.all())...) }

// send puts one of the host's messages into the session's queue, which takes it even when it is full.
// It is encoded later, so what it points to must not be modified.
func (f *feed) send(m *message, to ...*viewer) {
	if len(to) == 0 {
		return
	}
	if len(f.inherited.writes) > 0 {
		f.sendInheritedBefore(m, to)
	}
	if to = f.withRoomFor(m, to); len(to) == 0 {
		return
	}
	if err := f.changes.Commit(outgoing{new(*m), f.reachable(to, m.size())}); err != nil {
		f.log.Debug("world: a change was not sent", "err", err)
	}
}

// reachable returns those whom a message of that size goes to. The list is never modified.
func (f *feed) reachable(to []*viewer, size int) []*addressee {
	f.addressees = f.addressees[:0]
	for _, v := range to {
		if v.catchUp == nil || v.catchUp.admits(size) {
			f.addressees = append(f.addressees, v.addressee)
		}
	}
	if !slices.Equal(f.addressees, f.recipients) {
		f.recipients = slices.Clone(f.addressees)
	}
	return f.recipients
}

func (f *feed) readers(o *Object, c *cell) []*viewer {
	return f.appendReaders(make([]*viewer, 0, o.seenBy.count()), o, c)
}

func (f *feed) appendReaders(to []*viewer, o *Object, c *cell) []*viewer {
	if f.access(c.name, c)&OwnerReads == 0 {
		return f.interest.appendViewers(to, o, nil)
	}
	return f.interest.appendViewers(to, o, func(v *viewer) bool { return v.readsPrivate(o) })
}

func (f *feed) writeMessage(o *Object, c *cell, writer p2pnet.PeerID, edits []edit) message {
	return message{Op: opWrite, ID: o.id, Name: c.name, Edits: edits, Peer: writer, Access: f.access(c.name, c), whole: f.wholeMap(c, edits)}
}

// released reports whether a player runs the first release.
func (f *feed) released(peer p2pnet.PeerID) bool {
	if v := f.interest.viewer(peer); v != nil {
		return !v.addressee.compact
	}
	return peer != f.self && f.isPlayer(peer) && system.Revision(f.session, peer) < compactRevision
}

// checkRider says why that player cannot own a child of parent, if it cannot.
func (f *feed) checkRider(owner p2pnet.PeerID, parent *Object) error {
	switch {
	case parent == nil || owner == f.self || owner == f.inherited.lastHost:
	case f.released(owner):
		return errReleased(fmt.Sprint("the object's owner, peer ", owner, ","), "parents")
	case f.interest.shutOut(parent, owner):
		return fmt.Errorf("%w: a zone hides object %d from peer %d", ErrDenied, parent.id, owner)
	}
	return nil
}

func (f *feed) expel(peer p2pnet.PeerID, cause error) {
	if err := f.session.Expel(peer, p2pnet.ReasonProtocol, reason(cause)); err != nil {
		f.log.Debug("world: the peer to expel is gone", "peer", peer, "err", err)
	}
}
