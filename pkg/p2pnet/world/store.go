package world

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type objectSet = map[*Object]struct{}

// spawnKey names a client's request for a spawn, so that asking twice spawns once.
type spawnKey struct {
	peer   p2pnet.PeerID
	ticket uint64
}

// store holds the objects and the ways of finding them. An object's traits change only between unindex and index.
type store struct {
	objects map[ObjectID]*Object
	root    *Object // not among them
	order   order
	named   map[string]*Object // level objects, and those that were registered here even if gone
	avatars map[p2pnet.PeerID]*Object
	tickets map[spawnKey]*Object
	inZone  groups[string]
	byKind  groups[ownedKind] // nil until the first Unique spawn
	orphans groups[ObjectID]  // by the id of the parent that they are not bound to
	grid    grid

	encoded, memory int // bytes of all variables

	journal *journal // while the world is being captured
}

func newStore(reach float64) *store {
	return &store{
		objects: map[ObjectID]*Object{}, named: map[string]*Object{}, avatars: map[p2pnet.PeerID]*Object{},
		tickets: map[spawnKey]*Object{}, inZone: groups[string]{}, orphans: groups[ObjectID]{},
		grid: grid{size: reach, squares: groups[square]{}},
	}
}

func (s *store) insert(o *Object) {
	s.objects[o.id] = o
	s.order.added = append(s.order.added, o)
	s.noteChange()
	s.index(o)
	s.count(o, 1)
	s.bind(o)
	s.grid.add(o)
	s.bindOrphans(o.id)
	if o.traits.Name != "" {
		s.named[o.traits.Name] = o
	}
	s.journal.noteSpawn(o)
}

func (s *store) remove(o *Object) {
	s.journal.noteDespawn(o)
	delete(s.objects, o.id)
	o.ordered, s.order.removed = false, true
	s.order.changes += o.size / 256 // the old list keeps it in memory, so a large one hastens the next list
	s.noteChange()
	s.unindex(o)
	s.count(o, -1)
	s.grid.remove(o)
	s.leaveFamily(o)
	if !o.registered {
		delete(s.named, o.traits.Name)
	}
}

func (s *store) index(o *Object) {
	t := &o.traits
	if t.Avatar {
		s.avatars[t.Owner] = o
	}
	if t.Zone != "" {
		s.inZone.add(t.Zone, o)
	}
	if s.byKind != nil {
		s.byKind.add(ownedKind{t.Owner, t.Kind}, o)
	}
	if t.Ticket != 0 {
		s.tickets[spawnKey{t.Spawner, t.Ticket}] = o
	}
}

func (s *store) unindex(o *Object) {
	t := &o.traits
	if s.avatars[t.Owner] == o {
		delete(s.avatars, t.Owner)
	}
	s.inZone.remove(t.Zone, o)
	if s.byKind != nil {
		s.byKind.remove(ownedKind{t.Owner, t.Kind}, o)
	}
	if t.Ticket != 0 {
		delete(s.tickets, spawnKey{t.Spawner, t.Ticket})
	}
}

// count adds o's variables to the totals, or with a sign of -1 takes them off.
func (s *store) count(o *Object, sign int) {
	s.encoded += sign * o.size
	for _, c := range o.cells {
		s.memory += sign * c.memory()
	}
}

// order is the objects by id. It is brought up to date when it is asked for, without sorting it all again.
type order struct {
	list    []*Object
	added   []*Object
	changes int // since list was made
	removed bool
}

// noteChange keeps the order from holding on to many objects that are gone, if nobody asks for it.
func (s *store) noteChange() {
	s.order.changes++
	if s.order.changes > 2*len(s.objects)+1024 {
		s.sorted()
	}
}

// sorted returns the objects by id. The slice stays as it is when objects come and go.
func (s *store) sorted() []*Object {
	if s.order.changes == 0 {
		return s.order.list
	}
	added := slices.DeleteFunc(s.order.added, func(o *Object) bool { return s.objects[o.id] != o })
	slices.SortFunc(added, byID)
	added = slices.Compact(added)
	// A new object usually has the highest id, and then the old list is the start of the new one.
	list, old, rest := s.order.list, []*Object(nil), added
	if s.order.removed || len(list) > 0 && added[0].id < list[len(list)-1].id {
		list, old = make([]*Object, 0, len(s.objects)), list
	}
	for _, o := range old {
		if !o.ordered {
			continue
		}
		for ; len(rest) > 0 && rest[0].id < o.id; rest = rest[1:] {
			list = append(list, rest[0])
		}
		list = append(list, o)
	}
	for _, o := range added {
		o.ordered = true
	}
	s.order = order{list: append(list, rest...)}
	return s.order.list
}

// ownedBy returns a peer's objects by id. Only a departure asks, which is too rare to keep an index for.
func (s *store) ownedBy(peer p2pnet.PeerID) []*Object {
	var owned []*Object
	for _, o := range s.objects {
		if o.traits.Owner == peer {
			owned = append(owned, o)
		}
	}
	slices.SortFunc(owned, byID)
	return owned
}

func byID(a, b *Object) int { return cmp.Compare(a.id, b.id) }

func inOrder(set objectSet) []*Object { return slices.SortedFunc(maps.Keys(set), byID) }

func tally(counts map[p2pnet.PeerID]int, peer p2pnet.PeerID, change int) {
	counts[peer] += change
	if counts[peer] == 0 {
		delete(counts, peer)
	}
}

// groups sorts objects by a key, and keeps no empty groups.
type groups[K comparable] map[K]objectSet

func (g groups[K]) add(key K, o *Object) {
	if g[key] == nil {
		g[key] = objectSet{}
	}
	g[key][o] = struct{}{}
}

func (g groups[K]) remove(key K, o *Object) {
	delete(g[key], o)
	if len(g[key]) == 0 {
		delete(g, key)
	}
}

// grid finds the objects near a point. With a size of 0 it holds nothing.
type grid struct {
	size    float64
	squares groups[square]
}

type square [3]int64

func (g *grid) squareAt(p geom.Vec3) square {
	return square{int64(math.Floor(p.X / g.size)), int64(math.Floor(p.Y / g.size)), int64(math.Floor(p.Z / g.size))}
}

func (g *grid) add(o *Object) {
	if g.size > 0 {
		o.square = g.squareAt(o.position())
		g.squares.add(o.square, o)
	}
}

func (g *grid) remove(o *Object) { g.squares.remove(o.square, o) }

func (g *grid) relocate(o *Object) {
	if g.size > 0 && o.square != g.squareAt(o.position()) {
		g.remove(o)
		g.add(o)
	}
}

// around visits at least every object within the grid's size of p.
func (g *grid) around(p geom.Vec3, visit func(*Object)) {
	centre := g.squareAt(p)
	for i := range int64(27) {
		for o := range g.squares[square{centre[0] + i%3 - 1, centre[1] + i/3%3 - 1, centre[2] + i/9 - 1}] {
			visit(o)
		}
	}
}
