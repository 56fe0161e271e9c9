package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// identity is a player's key as the world sends and saves it.
type identity [len(p2pnet.Key{})]byte

// storedOverhead is about what a put-away object takes apart from its variables.
const storedOverhead = 512

// absentee is a player who is not in the session, with its Persistent objects.
type absentee struct {
	Key     identity `cbor:"key"`
	Objects []record `cbor:"objects"`

	order, size int
}

// absentees holds the objects that are put away. The host has them all. A client has those that
// it could see, so that as an heir it loses no more of them than of the other objects.
type absentees struct {
	byKey map[identity]*absentee
	keys  map[p2pnet.PeerID]identity // of the players, and of those who left and whose objects are not put away yet
	added int
	size  int
}

func newAbsentees() absentees {
	return absentees{byKey: map[identity]*absentee{}, keys: map[p2pnet.PeerID]identity{}}
}

func (r *record) storedSize() int { return storedOverhead + r.size() }

func (as *absentees) put(key identity, r record) {
	a := as.byKey[key]
	if a == nil {
		as.added++
		a = &absentee{Key: key, order: as.added}
		as.byKey[key] = a
	}
	a.Objects = append(a.Objects, r)
	a.size += r.storedSize()
	as.size += r.storedSize()
}

func (as *absentees) take(key identity) []record {
	a := as.byKey[key]
	if a == nil {
		return nil
	}
	delete(as.byKey, key)
	as.size -= a.size
	return a.Objects
}

func (as *absentees) replace(saved []absentee) {
	clear(as.byKey)
	as.size = 0
	for _, a := range saved {
		for _, r := range a.Objects {
			as.put(a.Key, r)
		}
	}
}

// oldestFirst returns the absentees in the order in which they left.
func (as *absentees) oldestFirst() []*absentee {
	return slices.SortedFunc(maps.Values(as.byKey), func(a, b *absentee) int { return cmp.Compare(a.order, b.order) })
}

// noteKeys learns the players' keys, and forgets those that no Persistent object needs. leaver may be the zero Peer.
func (as *absentees) noteKeys(players []p2pnet.Peer, leaver p2pnet.Peer, objects []*Object) {
	if leaver.ID != 0 {
		as.keys[leaver.ID] = identity(leaver.Key)
	}
	as.keys = as.ownersKeys(objects)
	for _, p := range players {
		as.keys[p.ID] = identity(p.Key)
	}
}

// ownersKeys returns the keys of those who own the Persistent ones among the objects.
func (as *absentees) ownersKeys(objects []*Object) map[p2pnet.PeerID]identity {
	keys := map[p2pnet.PeerID]identity{}
	for _, o := range objects {
		if !o.traits.Persistent {
			continue
		}
		if key, ok := as.keys[o.traits.Owner]; ok {
			keys[o.traits.Owner] = key
		}
	}
	return keys
}

// storedRecord describes o as it is put away.
func (o *Object) storedRecord() record { return o.record(true) }

// recordSet is one absentee's objects by id.
type recordSet map[ObjectID]*record

func setOf(records []record) recordSet {
	set := make(recordSet, len(records))
	for i := range records {
		set[records[i].ID] = &records[i]
	}
	return set
}

// lineage returns r and its ancestors in the set. It stops at maxDepth, since a file may hold a cycle.
func (set recordSet) lineage(r *record) []*record {
	line := []*record{r}
	for r.Attached != nil && set[r.Attached.Parent] != nil && len(line) <= maxDepth {
		r = set[r.Attached.Parent]
		line = append(line, r)
	}
	return line
}

// parentsFirst returns a copy of the records in which each child follows its parent.
func parentsFirst(records []record) []record {
	set := setOf(records)
	return slices.SortedStableFunc(slices.Values(records), func(a, b record) int { return len(set.lineage(&a)) - len(set.lineage(&b)) })
}

// absenteesFor returns what a reader may know of the objects that are put away. Only a possible heir needs any.
func (r *replica) absenteesFor(reader *viewer) (list []absentee) {
	if len(r.absent.byKey) == 0 || !reader.full && !slices.Contains(r.session.Succession(), reader.peer) {
		return nil
	}
	inAZone := func(rec *record) bool { return rec.Zone != "" }
	for _, a := range r.absent.oldestFirst() {
		shown, set := absentee{Key: a.Key}, setOf(a.Objects)
		for _, rec := range a.Objects {
			if reader.full {
				shown.Objects = append(shown.Objects, rec)
			} else if !slices.ContainsFunc(set.lineage(&rec), inAZone) && (r.cfg.Radius == 0 || rec.Global) {
				shown.Objects = append(shown.Objects, r.publicPart(rec))
			}
		}
		if len(shown.Objects) > 0 {
			list = append(list, shown)
		}
	}
	return list
}

func (r *replica) publicPart(rec record) record {
	whole := rec
	private := func(e value.Entry) bool { return (whole.access(e.Name)|r.access(e.Name, nil))&OwnerReads != 0 }
	rec.Vars, rec.Access = slices.DeleteFunc(slices.Clone(rec.Vars), private), slices.DeleteFunc(slices.Clone(rec.Access), private)
	return rec
}

// checkAbsentees checks a section whose objects are sorted.
func (s *section) checkAbsentees() error {
	seen := map[ObjectID]bool{0: true}
	for _, a := range s.Absent {
		for i := range a.Objects {
			r := &a.Objects[i]
			if err := r.check(); err != nil {
				return fmt.Errorf("%w world: put-away object %d: %w", ErrInvalid, r.ID, err)
			}
			if seen[r.ID] || s.record(r.ID) != nil || r.ID >= s.Next || r.Name != "" || !r.Persistent {
				return fmt.Errorf("%w world: put-away object %d has a wrong id or name, or is not persistent", ErrInvalid, r.ID)
			}
			seen[r.ID] = true
		}
	}
	return nil
}

// keepPutAway remembers an object that the host is putting away for the player with that key.
func (c *client) keepPutAway(o *Object, key []byte) bool {
	if len(key) != len(identity{}) || !o.traits.Persistent || c.absent.size > c.limits.Snapshot {
		return false
	}
	c.absent.put(identity(key), o.storedRecord())
	return true
}

// followForget drops what was put away for one key, or without a key for all.
func (c *client) followForget(key []byte) {
	if len(key) == len(identity{}) {
		c.absent.take(identity(key))
	} else {
		c.absent.replace(nil)
	}
}

// recoverAbsentees adds what the crashed host's last mirror knows of Persistent objects, which may have been put away
// or brought back since. It takes those that are put away now out of the mirror's objects.
func (c *client) recoverAbsentees(mirror *section) {
	mirrored := map[ObjectID]*record{}
	for i := range mirror.Objects {
		if r := &mirror.Objects[i]; r.Persistent {
			mirrored[r.ID] = r
		}
	}
	for _, a := range mirror.Absent {
		for i := range a.Objects {
			mirrored[a.Objects[i].ID] = &a.Objects[i]
		}
	}
	putAway := map[ObjectID]bool{}
	for _, a := range c.absent.oldestFirst() {
		for _, r := range c.absent.take(a.Key) {
			if old := mirrored[r.ID]; old != nil {
				r.fillPrivate(old)
			}
			c.absent.put(a.Key, r)
			putAway[r.ID] = true
		}
	}
	mirror.Objects = slices.DeleteFunc(mirror.Objects, func(r record) bool { return putAway[r.ID] })
	for _, d := range c.despawned.items {
		if d.ended(mirrored[d.id]) {
			delete(mirrored, d.id)
		}
	}
	for _, a := range mirror.Absent {
		for _, r := range a.Objects {
			if o := c.objects[r.ID]; o != nil {
				c.fillUnset(o, &r, OwnerReads, c.self)
			} else if mirrored[r.ID] != nil && !putAway[r.ID] {
				c.absent.put(a.Key, r)
			}
		}
	}
	maps.Copy(c.absent.keys, mirror.Keys)
}

// fillPrivate gives r those of an older record's private variables that it lacks.
func (r *record) fillPrivate(old *record) {
	for _, v := range old.Vars {
		if old.access(v.Name)&OwnerReads != 0 && r.Vars.Get(v.Name) == nil && len(r.Vars) < value.MaxEntries {
			r.Vars.Set(v.Name, v.Data)
			r.Access.Set(v.Name, old.Access.Get(v.Name))
		}
	}
}
