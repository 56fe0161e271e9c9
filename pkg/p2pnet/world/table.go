package world

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/codec"
)

// table is a CBOR map from variables' names to CBOR values, in the order of its encoding.
// A Go map for each object would be most of what a join costs.
type table []entry

type entry struct {
	name  string
	value []byte
}

func (t table) find(name string) (index int, found bool) {
	return slices.BinarySearchFunc(t, name, func(e entry, name string) int {
		return cmp.Or(cmp.Compare(len(e.name), len(name)), strings.Compare(e.name, name))
	})
}

func (t table) get(name string) []byte {
	if i, found := t.find(name); found {
		return t[i].value
	}
	return nil
}

func (t *table) set(name string, value []byte) {
	if i, found := t.find(name); found {
		(*t)[i].value = value
	} else {
		*t = slices.Insert(*t, i, entry{name, value})
	}
}

// IsZero lets the codec leave out an empty table.
func (t table) IsZero() bool { return len(t) == 0 }

func (t table) MarshalCBOR() ([]byte, error) {
	size := maxHead
	for _, e := range t {
		size += 2 + len(e.name) + len(e.value)
	}
	data := appendHead(make([]byte, 0, size), majorMap, len(t))
	for _, e := range t {
		data = append(append(appendHead(data, majorText, len(e.name)), e.name...), e.value...)
	}
	return data, nil
}

func (t *table) UnmarshalCBOR(data []byte) error {
	major, count, _ := readHead(data)
	if *t = nil; major != majorMap && data[0] != cborNull {
		return fmt.Errorf("%w variables: they are not a map", ErrInvalid)
	}
	if major == majorMap && count > 0 && count <= maxCells {
		*t = make(table, 0, count)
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
		if t.set(name, bytes.Clone(item)); len(*t) > maxCells {
			return errTooManyCells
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
