package world

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file puts a player's Persistent objects away when it leaves, and brings them back when its identity returns.

// returnedTicket, with an object's id, stands for the spawn of a client's object that has come back. It keeps
// the object on that client's account, and is above any ticket that a client gives out.
const returnedTicket = 1 << 62

func (h *host) putAwayLimit() int { return cmp.Or(h.cfg.Limits.PutAway, h.limits.Snapshot/4) }

func (h *host) putAway(peer p2pnet.PeerID) {
	key, known := h.absent.keys[peer]
	if !known {
		return
	}
	lasting := slices.DeleteFunc(h.ownedBy(peer), func(o *Object) bool { return !o.traits.Persistent })
	for _, o := range lasting {
		h.absent.put(key, o.storedRecord())
	}
	// A despawn detaches the children, and clients keep each object as it is when it goes. So children go first.
	slices.SortStableFunc(lasting, func(a, b *Object) int { return b.depth() - a.depth() })
	for _, o := range lasting {
		h.despawnFor(o, key[:])
	}
	if a := h.absent.byKey[key]; a != nil {
		h.makeRoomFor(a)
	}
}

// makeRoomFor forgets those who have been away longest, unless the newest would not fit even alone.
func (h *host) makeRoomFor(newest *absentee) {
	limit := h.putAwayLimit()
	if h.absent.size <= limit {
		return
	}
	candidates := []*absentee{newest}
	if newest.size <= limit {
		candidates = h.absent.oldestFirst()
	}
	for _, a := range candidates {
		if h.absent.size > limit {
			h.log.Warn("world: forgot an absent player's objects, to stay within Limits.PutAway", "key", p2pnet.Key(a.Key), "bytes", a.size, "limit", limit)
			h.absent.take(a.Key)
			h.announce(&message{Op: opForget, Data: a.Key[:]})
		}
	}
}

// bringBack gives a player the objects that were put away for its identity, under their old ids.
func (h *host) bringBack(p p2pnet.Peer) {
	key := identity(p.Key)
	a := h.absent.byKey[key]
	if a == nil {
		return
	}
	if most := h.cfg.Limits.Objects; len(h.objects)+len(a.Objects) > most {
		h.log.Warn("world: a player's objects stay put away, since the world is full", "peer", p.ID, "limit", most)
		return
	}
	records := h.absent.take(key)
	for _, r := range parentsFirst(records) { // who sees a child depends on its ancestors
		if h.objects[r.ID] != nil { // the last host brought it back, and crashed before it had finished
			continue
		}
		r.Owner, r.Avatar, r.Pose.Millis = p.ID, r.Avatar && h.avatars[p.ID] == nil, h.now.Milliseconds()
		r.Held, r.Attached = false, r.Attached.among(records, r.Pose.Millis)
		r.Term++
		r.Epoch++
		if r.Ticket != 0 {
			r.Spawner, r.Ticket = p.ID, returnedTicket|uint64(r.ID)
		}
		if h.zones[r.Zone] == nil {
			r.Zone = ""
		}
		h.place(&r)
	}
	h.announce(&message{Op: opForget, Data: key[:]})
}

func (h *host) bringAllBack() {
	if len(h.absent.byKey) > 0 {
		h.needCurrentHeir()
	}
	for _, p := range h.session.Peers() {
		h.bringBack(p)
	}
}

// putAwaySaved moves a saved world's Persistent objects to its absentees, since its peer ids mean nothing here.
func (h *host) putAwaySaved(s *section) error {
	size := 0
	for _, a := range s.Absent {
		for i := range a.Objects {
			if err := h.checkRestored(&a.Objects[i]); err != nil {
				return fmt.Errorf("put-away object %d: %w", a.Objects[i].ID, err)
			}
			size += a.Objects[i].storedSize()
		}
	}
	if limit := h.putAwayLimit(); size > limit {
		return fmt.Errorf("%w: the saved world has %d bytes put away, and Limits.PutAway is %d", p2pnet.ErrLimit, size, limit)
	}
	var failed error
	moved := map[ObjectID]bool{}
	s.Objects = slices.DeleteFunc(s.Objects, func(r record) bool {
		key, known := s.Keys[r.Owner]
		if !known || !r.Persistent || r.Name != "" {
			return false
		}
		if err := h.checkRestored(&r); err != nil {
			failed = fmt.Errorf("object %d: %w", r.ID, err)
		}
		s.Absent = append(s.Absent, absentee{Key: key, Objects: []record{r}})
		moved[r.ID] = true
		return true
	})
	for i := range s.Objects {
		if r := &s.Objects[i]; r.Attached != nil && moved[r.Attached.Parent] { // as when that player leaves
			r.Attached = nil
		}
	}
	for _, a := range s.Absent {
		for i := range a.Objects {
			if r, o := &a.Objects[i], h.objects[a.Objects[i].ID]; o != nil { // as for the other objects of a saved world
				r.Term, r.Epoch = o.traits.Term, o.traits.Epoch
			}
		}
	}
	return failed
}

func (h *host) restoreAbsentees(saved []absentee) {
	if len(h.absent.byKey) > 0 {
		h.announce(&message{Op: opForget})
	}
	h.absent.replace(saved)
	h.bringAllBack()
}
