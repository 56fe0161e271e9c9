package inspect

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// maxRows bounds a tally, since peers choose the names of events and a game can spawn without end.
const maxRows = 100_000

type amount struct {
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

func (a amount) plus(b amount) amount { return amount{a.Count + b.Count, a.Bytes + b.Bytes} }

// A key is what traffic is added up by.
type key[K any] interface {
	comparable
	compare(K) int
}

// A tally adds up traffic. When it is full, its smaller half goes into one row under the zero key, so that the sum stays right.
type tally[K key[K]] map[K]amount

type row[K any] struct {
	key K
	amount
}

func (t tally[K]) add(k K, a amount) {
	t[k] = t[k].plus(a)
	if len(t) <= maxRows {
		return
	}
	var rest K
	for _, r := range t.largestFirst()[maxRows/2:] {
		if r.key != rest {
			t[rest] = t[rest].plus(r.amount)
			delete(t, r.key)
		}
	}
}

func (t tally[K]) largestFirst() []row[K] {
	rows := make([]row[K], 0, len(t))
	for k, a := range t {
		rows = append(rows, row[K]{k, a})
	}
	slices.SortFunc(rows, func(a, b row[K]) int {
		if a.Bytes != b.Bytes {
			return cmp.Compare(b.Bytes, a.Bytes)
		}
		return a.key.compare(b.key)
	})
	return rows
}

// A use is what a link carried.
type use struct {
	kind capturefile.Kind
	name string
}

func (u use) compare(v use) int {
	return cmp.Or(cmp.Compare(u.kind, v.kind), cmp.Compare(u.name, v.name))
}

// A flow is one use of one link, in one direction.
type flow struct {
	use
	peer      p2pnet.PeerID
	direction string
}

func (f flow) compare(g flow) int {
	return cmp.Or(f.use.compare(g.use), cmp.Compare(f.peer, g.peer), cmp.Compare(f.direction, g.direction))
}

func flowOf(t capturefile.Traffic) flow {
	f := flow{use{t.Kind, t.Name}, t.Peer, "in"}
	if t.Out {
		f.direction = "out"
	}
	return f
}

// An object without an id stands for all of its kind.
type object struct {
	id   world.ObjectID
	kind string
}

func (o object) compare(p object) int {
	return cmp.Or(cmp.Compare(o.id, p.id), cmp.Compare(o.kind, p.kind))
}
