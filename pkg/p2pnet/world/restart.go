package world

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A game asks for its avatar as it starts, before it can know that the player has one from an earlier process.
// The host answers that spawn with the old avatar, so that the player keeps its state and leaves no ghost.

// spawnDelay is how long after its snapshot a restarted process's first spawn may still be on its way.
const spawnDelay = 5 * time.Second

// leftover is the avatar of a player's earlier process, until the new process uses it or asks for one.
type leftover struct {
	avatar   *Object
	syncedAt time.Duration
	ticket   uint64 // of the spawn that it was the answer to
}

type leftovers map[p2pnet.PeerID]*leftover

func (ls leftovers) synced(peer p2pnet.PeerID, now time.Duration) {
	if l := ls[peer]; l != nil {
		l.syncedAt = now
	}
}

// used notes a message from peer about an object. A process that acts on its old avatar knows of it.
func (ls leftovers) used(peer p2pnet.PeerID, id ObjectID) {
	if l := ls[peer]; l != nil && l.avatar.id == id && l.ticket == 0 {
		delete(ls, peer)
	}
}

// claim returns the old avatar that a peer's spawn of an avatar is in place of, or nil.
func (ls leftovers) claim(peer p2pnet.PeerID, ticket uint64) *Object {
	l := ls[peer]
	if l == nil {
		return nil
	}
	o := l.avatar
	inUse := l.ticket != 0 || o.latest.Time > l.syncedAt+spawnDelay
	if o.gone || !o.traits.Avatar || o.traits.Owner != peer || inUse && l.ticket != ticket {
		delete(ls, peer)
		return nil
	}
	l.ticket = ticket
	return o
}
