package value

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file edits a CBOR map key by key. It is held as items, each a key followed by its value, in the order of their bytes.

// The data of a Put is the array [key, value], and that of a Delete is [key].
const (
	putHead    = majorArray<<5 | 2
	deleteHead = majorArray<<5 | 1
)

var (
	errNotMap = fmt.Errorf("%w edit: the value is not a map with strings or integers for keys", ErrInvalid)
	errBadKey = fmt.Errorf("%w edit: a map's key must be a string or an integer", ErrInvalid)
	// ErrTooManyKeys means a map of over MaxItems.
	ErrTooManyKeys = fmt.Errorf("%w: %d entries in a map", p2pnet.ErrLimit, MaxItems)
)

// PutEdit returns the edit that sets a key to a value. Both are CBOR.
func PutEdit(key, value []byte) Edit {
	return Edit{Op: Put, Data: slices.Concat([]byte{putHead}, key, value)}
}

// DeleteEdit returns the edit that removes a key, if it is there.
func DeleteEdit(key []byte) Edit { return Edit{Op: Delete, Data: append([]byte{deleteHead}, key...)} }

// Keyed reports whether e is an edit of a map's entry.
func (e Edit) Keyed() bool { return e.Op == Put || e.Op == Delete }

// SplitEntry returns the key and the value in the data of a keyed edit, or in the entry that it displaces.
func SplitEntry(data []byte) (key, value []byte) {
	if len(data) == 0 {
		return nil, nil
	}
	n := keyLength(data[1:])
	return data[1 : 1+n], data[1+n:]
}

// keyLength returns the size of the key that data starts with. It is 0 unless that is
// a string or an integer in its shortest form, so that equal keys have equal bytes.
func keyLength(data []byte) int {
	major, n, rest := readHead(data)
	head := len(data) - len(rest)
	switch {
	case head == 0 || data[0]&31 > 27 || head != headSize(n) || head > 1 && head != 1+1<<(data[0]&31-24):
		return 0
	case major == majorText && n <= uint64(len(rest)):
		return head + int(n)
	case major == majorUint || major == majorNegint:
		return head
	}
	return 0
}

func headSize(n uint64) int {
	switch {
	case n < 24:
		return 1
	case n < 1<<8:
		return 2
	case n < 1<<16:
		return 3
	case n < 1<<32:
		return 5
	}
	return maxHead
}

func keyOf(item []byte) []byte { return item[:keyLength(item)] }

func compareKeys(a, b []byte) int { return bytes.Compare(keyOf(a), keyOf(b)) }

// splitMap returns the entries of a CBOR map, or of null, in any order of keys.
func splitMap(value []byte) (*items, error) {
	if major, _, _ := readHead(value); codec.Unmarshal(value, new(skipped)) != nil || major != majorMap && value[0] != cborNull {
		return nil, errNotMap
	}
	var entries [][]byte
	for _, _, data := readHead(value); len(data) > 0 && data[0] != cborBreak; {
		if keyLength(data) == 0 {
			return nil, errNotMap
		}
		if len(entries) == MaxItems {
			return nil, ErrTooManyKeys
		}
		rest := skipItem(skipItem(data))
		entries, data = append(entries, data[:len(data)-len(rest)]), rest
	}
	slices.SortFunc(entries, compareKeys)
	l := &items{keyed: true}
	for i, entry := range entries {
		if i > 0 && compareKeys(entries[i-1], entry) == 0 {
			return nil, fmt.Errorf("%w map: a key is there twice", ErrInvalid)
		}
		l.apply(Edit{Op: Insert, Index: i, Data: entry})
	}
	return l, nil
}

// search returns where a key is, or would be, and its item if it is there.
func (l *items) search(key []byte) (index int, item []byte) {
	if l.count == 0 {
		return 0, nil
	}
	last := sort.Search(len(l.blocks)-1, func(i int) bool { return compareKeys(l.blocks[i+1].at(0), key) > 0 })
	for _, b := range l.blocks[:last] {
		index += len(b.ends)
	}
	b := l.blocks[last]
	within, found := sort.Find(len(b.ends), func(i int) int { return compareKeys(key, b.at(i)) })
	if found {
		item = b.at(within)
	}
	return index + within, item
}

// entries returns the map's items. An unset value has none.
func (v *Value) entries() (*items, error) {
	switch {
	case v.Unset():
		return &items{keyed: true}, nil
	case v.items != nil && v.items.keyed:
		return v.items, nil
	case v.edited():
		return nil, errNotMap
	}
	l, err := splitMap(v.data)
	if err == nil {
		v.items = l
	}
	return l, err
}

// CheckMap refuses what cannot be edited key by key.
func CheckMap(value []byte) error {
	_, err := splitMap(value)
	return err
}

// Get returns the value under a key, which is good until the next edit, or nil. A value that is not a map has no keys.
func (v *Value) Get(key []byte) []byte {
	if l, err := v.entries(); err == nil {
		if _, item := l.search(key); item != nil {
			return item[keyLength(item):]
		}
	}
	return nil
}

// Entries returns the number of a map's entries, and their keys and values in the order of the keys' bytes.
func (v *Value) Entries() (int, iter.Seq2[[]byte, []byte]) {
	l, err := v.entries()
	if err != nil {
		l = new(items)
	}
	return l.count, func(yield func(key, value []byte) bool) {
		for item := range l.all() {
			if n := keyLength(item); !yield(item[:n], item[n:]) {
				return
			}
		}
	}
}

// targetEntry returns the entry that a keyed edit would displace, as the data of a Put, or nil.
func (v *Value) targetEntry(e Edit) (old []byte, err error) {
	key, value := SplitEntry(e.Data)
	switch {
	case len(key) == 0:
		return nil, errBadKey
	case e.Op == Put && (e.Data[0] != putHead || !isNumber(value) && codec.Unmarshal(value, new(skipped)) != nil),
		e.Op == Delete && (e.Data[0] != deleteHead || len(value) > 0):
		return nil, fmt.Errorf("%w edit of a map's entry", ErrInvalid)
	}
	l, err := v.entries()
	if err != nil {
		return nil, err
	}
	switch _, item := l.search(key); {
	case item != nil:
		return append([]byte{putHead}, item...), nil
	case e.Op == Put && l.count >= MaxItems:
		return nil, ErrTooManyKeys
	}
	return nil, nil
}

// applyEntry makes a keyed edit that Target has passed.
func (v *Value) applyEntry(e Edit) {
	l, _ := v.entries()
	index, old := l.search(e.Data[1:])
	change := Edit{Op: Update, Index: index, Data: e.Data[1:]}
	switch {
	case e.Op == Delete && old == nil:
		return
	case e.Op == Delete:
		change.Op = Remove
	case old == nil:
		change.Op = Insert
	}
	if !v.edited() { // copies of the value may share its items
		l = l.clone()
		*v = Value{items: l}
	}
	l.apply(change)
}
