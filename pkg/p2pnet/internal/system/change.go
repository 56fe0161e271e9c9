package system

import (
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
)

// Change is an event that was queued by [Commit] or [Stage]. A system has already made the change that it reports,
// so it cannot wait for room, and a queue of its own would let other messages overtake it.
type Change = addon.Change

// Packer shrinks a client's changes on their way to the host.
type Packer = addon.Packer

// Commit is Raise for a reliable event that must not be lost to a full queue. It ignores the event's Filter.
//
// A queue takes changes until it holds Limits.Snapshot more than twice Limits.PeerQueue. Beyond that, the
// host removes the recipient as too slow, and a client gets [p2pnet.ErrQueueFull]. A joiner's changes, and all
// that it raises after them, wait up to two seconds for its first snapshot, unless it has Config.ManualSync.
func Commit[T any](s *p2pnet.Session, e p2pnet.Event[T], to p2pnet.Target, v T) (Change, error) {
	return of(s).Commit(p2pnet.Event[[]byte](e), to, func() ([]byte, bool, error) { return codec.Encode(v) })
}

// Stage is Commit for a change that a later one may replace. It keeps its place in the order, but stays
// on this peer until the end of Update, a Flush or the next reliable message that is not staged.
//
// The session calls value then, on any goroutine and under its own lock, so that must do nothing but
// build the value. A staged change is never refused for lack of room: the caller bounds how much it stages.
func Stage[T any](s *p2pnet.Session, e p2pnet.Event[T], to p2pnet.Target, value func() T) (Change, error) {
	return of(s).Stage(p2pnet.Event[[]byte](e), to, func() ([]byte, bool, error) { return codec.Encode(value()) })
}

// SetPacker gives each link a [Packer] for e. A session has one such event. A client packs once it has
// the snapshot of a host of [Revision] 2, so a host must call this before it serves snapshots.
func SetPacker(s *p2pnet.Session, e p2pnet.Event[[]byte], newPacker func() Packer) {
	of(s).SetPacker(e, newPacker)
}

// Batcher is [Commit] and [Stage] for a host that has many small changes. It collects those that follow
// one another, so that they can be encoded together. A batch ends before any other reliable message of this peer,
// and leaves when its first committed change would have, so the order and the delay are those of single changes.
type Batcher[T any] struct {
	session addon.Batcher
	changes []T // the open batch; it belongs to the session's lock
}

// NewBatcher returns a Batcher whose messages are those of e, which must be reliable and [p2pnet.HostOnly].
//
// The session calls encode with the changes of one batch, in order, on any goroutine and under its own lock. So that
// must do nothing but build payloads and pass them to send, which copies both of its arguments.
func NewBatcher[T any](s *p2pnet.Session, e p2pnet.Event[[]byte], encode func(changes []T, send func(p2pnet.Target, []byte))) (*Batcher[T], error) {
	b := new(Batcher[T])
	add := func(change any) {
		v, _ := change.(T)
		b.changes = append(b.changes, v)
	}
	flush := func(send func(p2pnet.Target, []byte)) {
		encode(b.changes, send)
		clear(b.changes)
		b.changes = b.changes[:0]
	}
	var err error
	if b.session, err = of(s).NewBatcher(e, add, flush); err != nil {
		return nil, err
	}
	return b, nil
}

// Commit adds a change, which the caller must not modify afterwards.
func (b *Batcher[T]) Commit(change T) error { return b.session.Commit(change) }

// Stage adds a change that a later one may replace. Only a successful Cancel makes it safe to modify.
func (b *Batcher[T]) Stage(change T) (Change, error) { return b.session.Stage(change) }
