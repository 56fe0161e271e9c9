// Package world keeps a set of objects the same on every peer of a session: their existence, owner,
// variables and motion. The host decides; clients ask, and see what the host lets them see.
//
// Every peer calls New before its first Update, and then declares the same variables, lists, events and
// level objects. A peer that joins late, resumes or outlives a host gets the world as it is now, with one
// callback for each difference from what it had.
//
// A World and its objects belong to the goroutine that calls the session's Update. Callbacks run inside
// Update, in order, for a peer's own changes as for the others'.
//
// Spawn, Despawn, Take, Give and MakeAvatar take a function, done, which may be nil. Unless the call itself
// returns an error, done runs exactly once, with the host's answer, even if the host changes or the
// session ends in the meantime.
package world

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// World is one peer's view of the shared objects. The host's view is complete.
type World struct {
	replica *replica
	role    role  // the host or the client, whichever this peer is now
	host    *host // nil on a client
	client  *client

	// Close may run on any goroutine, and touches only these.
	lastPoses lastPoses
	closing   atomic.Bool
}

// role is what differs between the host and a client when the game acts on the world, and when time passes.
type role interface {
	usable() error // why this peer can change nothing, if that is so
	write(change cellChange, asked edit)
	ask(m *message, done func(*Object, error)) (*Object, error)
	raise(o *Object, event *message) error
	moved(o *Object)
	stream(o *Object)
	sendExact(o *Object)
	advanceScene()

	receiveMotion(from p2pnet.PeerID, data []byte, compact bool)
	receiveReceipt(from p2pnet.PeerID, data []byte)
	update(sampleMotion func())
	end(why error)
}

// New gives a session its world. On a client it must come before the snapshot is asked for,
// which is at the first Update unless the session has ManualSync.
func New(s *p2pnet.Session, cfg Config) (*World, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	if !s.IsHost() && s.Synced() {
		return nil, fmt.Errorf("%w: the world must be made before the session takes its snapshot", p2pnet.ErrBadConfig)
	}
	w := new(World)
	w.replica = newReplica(s, cfg, Object{world: w})
	w.replica.absent.noteKeys(s.Peers(), p2pnet.Peer{}, nil)
	if s.IsHost() {
		w.becomeHost()
	} else {
		w.becomeClient(joining)
	}
	limit := w.replica.limits.Message
	system.SetPacker(s, requestEvent, func() system.Packer { return newRequestPacker(limit) })
	if err := s.Provide(Section, p2pnet.Provider{Save: w.save, Load: w.load, Have: w.have, Mirror: cfg.Mirror}); err != nil {
		return nil, err
	}
	err = errors.Join(changeEvent.On(s, w.onChange), requestEvent.On(s, w.onRequest),
		motionEvent.On(s, w.onReleasedMotion), deltaEvent.On(s, w.onMotion), receiptEvent.On(s, w.onReceipt))
	if err := errors.Join(err, varsEvent.On(s, w.onVars)); err != nil {
		return nil, err
	}
	s.OnUpdate(w.update)
	s.OnSync(w.onSync)
	s.OnHostChange(w.onHostChange)
	s.OnMerge(w.onMerge)
	s.OnRestart(w.onRestart)
	s.OnJoin(w.onJoin)
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) {
		w.replica.absent.noteKeys(s.Peers(), p, w.replica.sorted())
		w.onLeave(p.ID)
	})
	s.OnToolLeave(w.onLeave)
	system.OnClose(s, w.onClose)
	s.OnDisconnect(func(why p2pnet.DisconnectError) {
		w.handle(func() {
			w.role.end(fmt.Errorf("%w: %w", p2pnet.ErrClosed, &why))
			w.replica.cues.finishAll()
		})
	})
	return w, nil
}

// Session returns the session that the world belongs to.
func (w *World) Session() *p2pnet.Session { return w.replica.session }

// Object returns the object with that id, or nil if this peer has none.
func (w *World) Object(id ObjectID) *Object { return w.replica.objects[id] }

// Objects returns the objects that this peer has, sorted by id.
func (w *World) Objects() []*Object {
	return w.replica.cues.withLingering(slices.Clone(w.replica.sorted()))
}

// Avatar returns a peer's avatar, or nil if it has none or it is hidden from this peer.
func (w *World) Avatar(peer p2pnet.PeerID) *Object { return w.replica.avatars[peer] }

func (w *World) becomeHost() {
	w.lastPoses.take()
	w.replica.farewell.take()
	w.replica.hosting = true
	w.host, w.client = newHost(w.replica), nil
	w.role = w.host
}

func (w *World) becomeClient(stage stage) {
	w.lastPoses.take()
	w.replica.farewell.take()
	w.replica.hosting = false
	w.host, w.client = nil, newClient(w.replica, &w.lastPoses, stage)
	w.role = w.client
}

func (w *World) hostOnly() error {
	if w.host == nil {
		return p2pnet.ErrNotHost
	}
	return w.host.usable()
}
