package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// keeper puts a player's Persistent objects away when it leaves, and brings them back when its identity returns.
type keeper struct {
	*host
	limit int // bytes that may be put away
}

// returnedTicket, with an object's id, stands for the spawn of a client's object that has come back. It keeps
// the object on that client's account, and is above any ticket that a client gives out.
const returnedTicket = 1 << 62

func (k *keeper) putAway(peer p2pnet.PeerID) {
	key, known := k.absent.keys[peer]
	if !known {
		return
	}
	lasting := slices.DeleteFunc(k.ownedBy(peer), func(o *Object) bool { return !o.traits.Persistent })
	for _, o := range lasting {
		k.absent.put(key, o.storedRecord())
	}
	// A despawn detaches the children, and clients keep each object as it is when it goes. So children go first.
	slices.SortStableFunc(lasting, func(a, b *Object) int { return b.depth() - a.depth() })
	for _, o := range lasting {
		k.despawnFor(o, key[:])
	}
	if a := k.absent.byKey[key]; a != nil {
		k.makeRoomFor(a)
	}
}

// makeRoomFor forgets those who have been away longest, unless the newest would not fit even alone.
func (k *keeper) makeRoomFor(newest *absentee) {
	if k.absent.size <= k.limit {
		return
	}
	candidates := []*absentee{newest}
	if newest.size <= k.limit {
		candidates = k.absent.oldestFirst()
	}
	for _, a := range candidates {
		if k.absent.size > k.limit {
			k.log.Warn("world: forgot an absent player's objects, to stay within Limits.PutAway", "key", p2pnet.Key(a.Key), "bytes", a.size, "limit", k.limit)
			k.absent.take(a.Key)
			k.announce(&message{Op: opForget, Data: a.Key[:]})
		}
	}
}

// bringBack gives a player the objects that were put away for its identity, under their old ids.
func (k *keeper) bringBack(p p2pnet.Peer) {
	key := identity(p.Key)
	a := k.absent.byKey[key]
	if a == nil {
		return
	}
	if most := k.cfg.Limits.Objects; len(k.objects)+len(a.Objects) > most {
		k.log.Warn("world: a player's objects stay put away, since the world is full", "peer", p.ID, "limit", most)
		return
	}
	records := k.absent.take(key)
	for _, r := range parentsFirst(records) { // who sees a child depends on its ancestors
		if k.objects[r.ID] != nil { // the last host brought it back, and crashed before it had finished
			continue
		}
		r.Owner, r.Avatar, r.Pose.Millis = p.ID, r.Avatar && k.avatars[p.ID] == nil, k.now.Milliseconds()
		r.Held, r.Attached = false, r.Attached.among(records, r.Pose.Millis)
		r.Term++
		r.Epoch++
		if r.Ticket != 0 {
			r.Spawner, r.Ticket = p.ID, returnedTicket|uint64(r.ID)
		}
		if k.zones[r.Zone] == nil {
			r.Zone = ""
		}
		k.place(&r)
	}
	k.announce(&message{Op: opForget, Data: key[:]})
}

func (k *keeper) bringAllBack() {
	if len(k.absent.byKey) > 0 {
		k.needCurrentHeir()
	}
	for _, p := range k.session.Peers() {
		k.bringBack(p)
	}
}
