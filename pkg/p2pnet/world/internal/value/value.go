// Package value holds the CBOR values of the world's variables, and edits lists and maps without decoding their items.
package value

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Op says what an Edit does.
type Op uint8

// The kinds of edit, as they are numbered on the wire.
const (
	Replace Op = iota
	Insert
	Update
	Remove
	Put
	Delete
)

const (
	// MaxItems bounds a list, and a map.
	MaxItems = 1 << 16
	// MaxSize bounds the encoding of all of an object's values.
	MaxSize = 256 << 10
	// AtEnd is the index of an insertion that goes wherever the end is when the edit is applied.
	AtEnd = -1
)

var (
	// ErrInvalid means a value or an edit that makes no sense.
	ErrInvalid = errors.New("invalid")
	// ErrTooManyItems means a list of over MaxItems.
	ErrTooManyItems = fmt.Errorf("%w: %d items in a list", p2pnet.ErrLimit, MaxItems)
)

// Edit is one write. To a variable it is always Replace.
type Edit struct {
	Op     Op     `cbor:"0,keyasint,omitempty"`
	Index  int    `cbor:"1,keyasint,omitempty"`
	Data   []byte `cbor:"2,keyasint,omitempty"`
	Forced bool   `cbor:"3,keyasint,omitempty"`
}

// Value is a CBOR value, or none. If it is an array or a map it can be edited item by item.
type Value struct {
	data  []byte // never modified, so copies share it; nil if unset, or if items is newer
	items *items // nil until they are asked for
}

// Of returns the value with that encoding, which it keeps. Nil gives the unset value.
func Of(data []byte) Value { return Value{data: data} }

// Unset reports whether there is no value.
func (v *Value) Unset() bool { return v.data == nil && v.items == nil }

func (v *Value) edited() bool { return v.data == nil && v.items != nil }

// Size returns the length of the encoding.
func (v *Value) Size() int {
	if !v.edited() {
		return len(v.data)
	}
	var head [maxHead]byte
	return len(appendHead(head[:0], v.items.major(), v.items.count)) + v.items.size
}

// MostItems returns how many items a list has, or an upper bound if its encoding does not say.
func (v *Value) MostItems() int {
	if v.edited() {
		return v.items.count
	}
	return MostItems(v.data)
}

// Bytes returns the encoding, which must not be modified.
func (v *Value) Bytes() []byte {
	if !v.edited() {
		return v.data
	}
	return v.items.appendTo(appendHead(make([]byte, 0, v.Size()), v.items.major(), v.items.count))
}

// Clone returns a copy that is edited separately.
func (v *Value) Clone() Value {
	if v.edited() {
		return Value{items: v.items.clone()}
	}
	return *v
}

// list returns the items. An unset value has none.
func (v *Value) list() (l *items, err error) {
	if v.Unset() {
		return new(items), nil
	}
	if v.edited() && v.items.keyed {
		return nil, errNotList
	}
	if v.items == nil || v.items.keyed {
		v.items, err = splitList(v.data)
	}
	return v.items, err
}

// Items returns the number of items and their encodings. A value that is not a list has none.
func (v *Value) Items() (int, iter.Seq[[]byte]) {
	l, err := v.list()
	if err != nil {
		l = new(items)
	}
	return l.count, l.all()
}

// Target returns e with AtEnd turned into an index, and the value or item that it would displace.
func (v *Value) Target(e Edit) (Edit, []byte, error) {
	if e.Op == Replace {
		return e, v.Bytes(), nil
	}
	if e.Keyed() {
		old, err := v.targetEntry(e)
		return e, old, err
	}
	l, err := v.list()
	if err != nil {
		return e, nil, err
	}
	if e.Op == Insert && e.Index == AtEnd {
		e.Index = l.count
	}
	switch {
	case e.Op > Remove:
		return e, nil, fmt.Errorf("%w edit of kind %d", ErrInvalid, e.Op)
	case e.Index < 0 || e.Index > l.count || e.Index == l.count && e.Op != Insert:
		return e, nil, fmt.Errorf("%w index %d: the list has %d items", ErrInvalid, e.Index, l.count)
	case e.Op != Insert:
		return e, bytes.Clone(l.at(e.Index)), nil
	case l.count >= MaxItems:
		return e, nil, ErrTooManyItems
	}
	return e, nil, nil
}

// Accepts is Target for an edit from the host, which has checked all that does not endanger this peer.
func (v *Value) Accepts(e Edit) (resolved Edit, old []byte, ok bool) {
	resolved, old, err := v.Target(e)
	return resolved, old, err == nil && (e.Op == Remove || len(e.Data) > 0) && (e.Op == Replace || v.Size() <= 2*MaxSize)
}

// ApplyAll makes the edits of one message, up to the first that does not fit.
func (v *Value) ApplyAll(edits []Edit) {
	for _, e := range edits {
		e, _, ok := v.Accepts(e)
		if !ok {
			return
		}
		v.Apply(e)
	}
}

// Apply makes an edit that Target has passed.
func (v *Value) Apply(e Edit) {
	switch {
	case e.Op == Replace:
		*v = Value{data: e.Data}
		return
	case e.Keyed():
		v.applyEntry(e)
		return
	case v.Unset():
		v.items = new(items)
	case !v.edited():
		*v = Value{items: v.items.clone()}
	}
	v.items.apply(e)
}

// Changes reports whether e, in displacing old, is worth telling anyone.
func (e Edit) Changes(old []byte) bool {
	if e.Op == Delete {
		return old != nil
	}
	return e.Forced || e.Op == Insert || e.Op == Remove || !bytes.Equal(old, e.Data)
}

// Check refuses what is not one CBOR value, or would not get into a snapshot and out of it again.
func Check(value []byte) error {
	if isNumber(value) { // the usual value, which needs no decoder
		return nil
	}
	const depth = 5 // section, objects, record, vars, list
	var nested [1][1][1][1][1]cbor.RawMessage
	if err := codec.Unmarshal(append(bytes.Repeat([]byte{0x81}, depth), value...), &nested); err != nil {
		return fmt.Errorf("%w value: %w", ErrInvalid, err)
	}
	if !bytes.Equal(nested[0][0][0][0][0], value) {
		return fmt.Errorf("%w value: it does not survive decoding", ErrInvalid)
	}
	// The encoder is the stricter of the two: it refuses indefinite lengths, and tags on the wrong type.
	if _, err := codec.Marshal(cbor.RawMessage(value)); err != nil {
		return fmt.Errorf("%w value: %w", ErrInvalid, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}
