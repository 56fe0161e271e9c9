package value

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// MaxEntries bounds a Table.
const MaxEntries = 256

// ErrTooManyEntries means a Table of over MaxEntries.
var ErrTooManyEntries = fmt.Errorf("%w: %d variables on one object", p2pnet.ErrLimit, MaxEntries)

// Table is a CBOR map from variables' names to CBOR values, in the order of its encoding.
// A Go map for each object would be most of what a join costs.
type Table []Entry

// Entry is one variable of a Table.
type Entry struct {
	Name string
	Data []byte
}

func (t Table) find(name string) (index int, found bool) {
	return slices.BinarySearchFunc(t, name, func(e Entry, name string) int {
		return cmp.Or(cmp.Compare(len(e.Name), len(name)), strings.Compare(e.Name, name))
	})
}

// Get returns the value with that name, or nil.
func (t Table) Get(name string) []byte {
	if i, found := t.find(name); found {
		return t[i].Data
	}
	return nil
}

// Set adds or replaces a value.
func (t *Table) Set(name string, value []byte) {
	if i, found := t.find(name); found {
		(*t)[i].Data = value
	} else {
		*t = slices.Insert(*t, i, Entry{name, value})
	}
}

// IsZero lets the codec leave out an empty table.
func (t Table) IsZero() bool { return len(t) == 0 }

// MarshalCBOR encodes the map without decoding its values.
func (t Table) MarshalCBOR() ([]byte, error) {
	size := maxHead
	for _, e := range t {
		size += 2 + len(e.Name) + len(e.Data)
	}
	data := appendHead(make([]byte, 0, size), majorMap, len(t))
	for _, e := range t {
		data = append(append(appendHead(data, majorText, len(e.Name)), e.Name...), e.Data...)
	}
	return data, nil
}

// UnmarshalCBOR takes a map that the codec has found well formed.
func (t *Table) UnmarshalCBOR(data []byte) error {
	major, count, _ := readHead(data)
	*t = nil
	if major != majorMap && data[0] != cborNull {
		return fmt.Errorf("%w variables: they are not a map", ErrInvalid)
	}
	if major == majorMap && count > 0 && count <= MaxEntries {
		*t = make(Table, 0, count)
	}
	var key []byte
	for item := range itemsOf(data) {
		if key == nil {
			key = item
			continue
		}
		name, err := textOf(key)
		if err != nil {
			return err
		}
		// Each value has its own memory, or a small one would keep a large one that has been replaced.
		t.Set(name, bytes.Clone(item))
		if len(*t) > MaxEntries {
			return ErrTooManyEntries
		}
		key = nil
	}
	return nil
}

func textOf(item []byte) (string, error) {
	if major, n, text := readHead(item); major == majorText && n != unknownLength {
		return string(text), nil
	}
	var text string
	err := codec.Unmarshal(item, &text)
	return text, err
}
