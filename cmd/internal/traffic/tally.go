// Package traffic adds up what links have carried, in bounded memory.
package traffic

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// maxRows bounds a tally, since peers choose the names of events and a game can spawn without end.
const maxRows = 100_000

// An Amount is a number of messages, and their bytes.
type Amount struct {
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

func (a Amount) plus(b Amount) Amount { return Amount{a.Count + b.Count, a.Bytes + b.Bytes} }

// A key is what traffic is added up by.
type key[K any] interface {
	comparable
	compare(K) int
}

// A Tally adds up traffic. When it is full, its smaller half goes into one row under the zero key, so that the sum stays right.
type Tally[K key[K]] map[K]Amount

// A Row is one sum of a Tally.
type Row[K any] struct {
	Key K
	Amount
}

// Add counts an amount under a key.
func (t Tally[K]) Add(k K, a Amount) {
	t[k] = t[k].plus(a)
	if len(t) <= maxRows {
		return
	}
	var rest K
	for _, r := range t.LargestFirst()[maxRows/2:] {
		if r.Key != rest {
			t[rest] = t[rest].plus(r.Amount)
			delete(t, r.Key)
		}
	}
}

// LargestFirst returns the sums by their bytes.
func (t Tally[K]) LargestFirst() []Row[K] {
	rows := make([]Row[K], 0, len(t))
	for k, a := range t {
		rows = append(rows, Row[K]{k, a})
	}
	slices.SortFunc(rows, func(a, b Row[K]) int {
		if a.Bytes != b.Bytes {
			return cmp.Compare(b.Bytes, a.Bytes)
		}
		return a.Key.compare(b.Key)
	})
	return rows
}

// A Use is what a link carried.
type Use struct {
	Kind capturefile.Kind
	Name string
}

func (u Use) compare(v Use) int {
	return cmp.Or(cmp.Compare(u.Kind, v.Kind), cmp.Compare(u.Name, v.Name))
}

// A Flow is one use of one link, in one direction.
type Flow struct {
	Use
	Peer      p2pnet.PeerID
	Direction string
}

func (f Flow) compare(g Flow) int {
	return cmp.Or(f.Use.compare(g.Use), cmp.Compare(f.Peer, g.Peer), cmp.Compare(f.Direction, g.Direction))
}

// FlowOf returns the key of a row of traffic.
func FlowOf(t capturefile.Traffic) Flow {
	f := Flow{Use{t.Kind, t.Name}, t.Peer, "in"}
	if t.Out {
		f.Direction = "out"
	}
	return f
}

// An Object without an id stands for all of its kind.
type Object struct {
	ID   world.ObjectID
	Kind string
}

func (o Object) compare(p Object) int {
	return cmp.Or(cmp.Compare(o.ID, p.ID), cmp.Compare(o.Kind, p.Kind))
}
