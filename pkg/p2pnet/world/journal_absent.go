package world

import (
	"cmp"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// modelAbsentees keeps a model's Persistent objects with their owners' identities, so that a moment of a capture can be
// restored like a saved game. A journal has only despawns: one whose owner has left the roster is an object being put away.
type modelAbsentees struct {
	keys    map[p2pnet.PeerID]identity
	present map[p2pnet.PeerID]bool

	away      map[ObjectID]awayObject
	awayBytes int
	putAways  int
}

type awayObject struct {
	record
	key   identity
	order int
}

func newModelAbsentees() modelAbsentees {
	return modelAbsentees{keys: map[p2pnet.PeerID]identity{}, present: map[p2pnet.PeerID]bool{}, away: map[ObjectID]awayObject{}}
}

func (as *modelAbsentees) NotePeer(peer uint32, key [32]byte, present bool) {
	id := p2pnet.PeerID(peer)
	if _, known := as.keys[id]; known || len(as.keys) < maxZonePeers {
		as.keys[id], as.present[id] = key, present
	}
}

func (as *modelAbsentees) keyOfLeaver(peer p2pnet.PeerID) (key identity, left bool) {
	present, noted := as.present[peer]
	return as.keys[peer], noted && !present
}

func (as *modelAbsentees) putAway(key identity, r record) {
	as.putAways++
	as.away[r.ID] = awayObject{r, key, as.putAways}
	as.awayBytes += r.storedSize()
}

func (as *modelAbsentees) bringBack(id ObjectID) {
	if o, found := as.away[id]; found {
		as.awayBytes -= o.storedSize()
		delete(as.away, id)
	}
}

func (as *modelAbsentees) loadAbsentees(s *section) {
	for peer, key := range s.Keys { // a client may have saved s between a player's leaving and the despawns
		as.keys[peer], as.present[peer] = key, false
	}
	for _, a := range s.Absent {
		for _, r := range a.Objects {
			as.putAway(a.Key, r)
		}
	}
}

// saveAbsentees completes a section that has its objects.
func (as *modelAbsentees) saveAbsentees(s *section) {
	s.Keys = map[p2pnet.PeerID]identity{}
	for i := range s.Objects {
		r := &s.Objects[i]
		if key, known := as.keys[r.Owner]; known && r.Persistent {
			s.Keys[r.Owner] = key
		}
	}
	all := newAbsentees()
	for _, o := range slices.SortedFunc(maps.Values(as.away), func(a, b awayObject) int { return cmp.Compare(a.order, b.order) }) {
		all.put(o.key, o.record)
	}
	for _, a := range all.oldestFirst() {
		s.Absent = append(s.Absent, *a)
	}
}
