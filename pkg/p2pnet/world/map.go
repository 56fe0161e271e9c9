package world

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// MapKey is what a Map's keys can be.
type MapKey interface {
	~string | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Map is a named dictionary, which any object can hold. It behaves like a Var, but sends only its edits.
//
// If the host and the owner edit one map at the same time, their changes to different keys both stand. Of two changes
// to one key, the one that reaches the host later does. To a peer of the first release a map is a Var of map[K]V,
// and under such a host each edit replaces the whole map.
type Map[K MapKey, V any] struct{ decl *varDecl }

// MapChange is one change to a map.
type MapChange[K MapKey, V any] struct {
	Key            K
	Old, New       V    // the zero value where there is no such entry
	Added, Deleted bool // neither, if the key only has another value
}

// NewMap declares a map. It shares its names with variables; a bad or repeated one is reported by each write.
func NewMap[K MapKey, V any](w *World, name string, access ...Access) *Map[K, V] {
	return &Map[K, V]{w.replica.declare(name, false, access, func(e edit) error {
		switch key, item := value.SplitEntry(e.Data); e.Op {
		case value.Replace:
			return cmp.Or(value.CheckMap(e.Data), decodes[map[K]V](e.Data))
		case value.Put:
			return cmp.Or(decodes[K](key), decodes[V](item))
		case value.Delete:
			return nil
		default:
			return fmt.Errorf("%q is not a list", name)
		}
	})}
}

func (m *Map[K, V]) value(o *Object) *value.Value {
	if c := o.cell(m.decl.name); c != nil {
		return &c.Value
	}
	return new(value.Value)
}

// Get returns the value under a key of o's map, and whether there is one that this peer may read.
func (m *Map[K, V]) Get(o *Object, key K) (V, bool) {
	var data []byte
	if k, err := codec.Marshal(key); err == nil {
		data = m.value(o).Get(k)
	}
	return decode[V](data), data != nil
}

// Len returns the number of entries in o's map.
func (m *Map[K, V]) Len(o *Object) int {
	count, _ := m.value(o).Entries()
	return count
}

// All yields a copy of o's map, sorted by key. The map may be edited meanwhile.
func (m *Map[K, V]) All(o *Object) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		entries := encodedEntries[K](m.value(o))
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if !yield(key, decode[V](entries[key])) {
				return
			}
		}
	}
}

// encodedEntries leaves out another build's keys of another type.
func encodedEntries[K MapKey](v *value.Value) map[K][]byte {
	count, all := v.Entries()
	entries := make(map[K][]byte, count)
	for encoded, item := range all {
		var key K
		if codec.Unmarshal(encoded, &key) == nil {
			entries[key] = bytes.Clone(item)
		}
	}
	return entries
}

// Put sets the value under a key.
func (m *Map[K, V]) Put(o *Object, key K, v V) error {
	k, keyErr := m.decl.encode(key)
	data, err := m.decl.encode(v)
	e := value.PutEdit(k, data)
	if err := cmp.Or(keyErr, err, value.Check(e.Data)); err != nil {
		return err
	}
	return o.write(m.decl.name, e)
}

// Delete removes a key, if it is there.
func (m *Map[K, V]) Delete(o *Object, key K) error {
	k, err := m.decl.encode(key)
	if err != nil {
		return err
	}
	return o.write(m.decl.name, value.DeleteEdit(k))
}

// Initial returns entries as a first value for Spec.Vars.
func (m *Map[K, V]) Initial(entries map[K]V) Initial {
	if entries == nil { // CBOR would write null
		entries = map[K]V{}
	}
	initial := m.decl.initial(entries)
	initial.err = cmp.Or(initial.err, value.CheckMap(initial.value))
	return initial
}

// OnChange calls f for each key that changes on any object, as Var.OnChange does. When a whole map arrives,
// as after a change of host, f gets the keys that differ, in order.
func (m *Map[K, V]) OnChange(f func(o *Object, change MapChange[K, V], writer p2pnet.PeerID)) (remove func()) {
	return m.decl.changed.add(func(c cellChange) {
		report := func(key K, before, after []byte) {
			if !bytes.Equal(before, after) {
				f(c.object, MapChange[K, V]{key, decode[V](before), decode[V](after), len(before) == 0, len(after) == 0}, c.writer)
			}
		}
		switch {
		case c.edit.Keyed():
			key, after := value.SplitEntry(c.edit.Data)
			if _, before := value.SplitEntry(c.old); decodes[K](key) == nil {
				report(decode[K](key), before, after)
			}
		case c.edit.Op == value.Replace:
			before, after := encodedEntries[K](new(value.Of(c.old))), encodedEntries[K](new(value.Of(c.edit.Data)))
			keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				report(key, before[key], after[key])
			}
		}
	})
}

// PutEntry is SetVar for one entry of a map. The key is a CBOR string or integer.
func (o *Object) PutEntry(name string, key, item []byte) error {
	if err := value.Check(key); err != nil {
		return err
	}
	return o.writeUntyped(name, value.PutEdit(key, item))
}

// DeleteEntry removes what PutEntry has put.
func (o *Object) DeleteEntry(name string, key []byte) error {
	return o.writeUntyped(name, value.DeleteEdit(key))
}

// wholeMap returns c's value if a client of the first release may have to be sent that in place of the edits.
func (f *feed) wholeMap(c *cell, edits []edit) []byte {
	if !slices.ContainsFunc(edits, edit.Keyed) {
		return nil
	}
	for v := range f.interest.all() {
		if !v.addressee.compact {
			return c.Bytes()
		}
	}
	return nil
}

// writeWholeMap makes an edit of a map as a replacement, which is all that a host of the first release takes.
func (c *client) writeWholeMap(ch cellChange) {
	edited := ch.cell.Clone()
	edited.Apply(ch.edit)
	ch.edit, ch.old = edit{Data: edited.Bytes()}, ch.cell.Bytes()
	c.write(ch, ch.edit)
}
