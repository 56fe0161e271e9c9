package world

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// ListOp says what a change did to a list.
type ListOp uint8

const (
	// Replaced means that the whole list is new.
	Replaced ListOp = iota
	// Inserted means that an item was put before the one at Index, or at the end.
	Inserted
	// Updated means that the item at Index has a new value.
	Updated
	// Removed means that the item at Index was taken out.
	Removed
)

const (
	maxItems = 1 << 16
	atEnd    = -1 // as the index of an insertion, wherever the end is when the host applies it
)

var errTooManyItems = fmt.Errorf("%w: %d items in a list", p2pnet.ErrLimit, maxItems)

// edit is one write. To a variable it is always Replaced.
type edit struct {
	Op     ListOp `cbor:"0,keyasint,omitempty"`
	Index  int    `cbor:"1,keyasint,omitempty"`
	Data   []byte `cbor:"2,keyasint,omitempty"`
	Forced bool   `cbor:"3,keyasint,omitempty"`
}

// content is a CBOR value, or none. If it is an array it can be edited item by item.
type content struct {
	value []byte // never modified, so copies share it; nil if unset, or if items is newer
	items *items // nil until they are asked for
}

func (c *content) unset() bool { return c.value == nil && c.items == nil }

func (c *content) edited() bool { return c.value == nil && c.items != nil }

func (c *content) size() int {
	if !c.edited() {
		return len(c.value)
	}
	var head [maxHead]byte
	return len(appendHead(head[:0], majorArray, c.items.len())) + c.items.size
}

func (c *content) mostItems() int {
	if c.edited() {
		return c.items.len()
	}
	return mostItems(c.value)
}

func (c *content) bytes() []byte {
	if !c.edited() {
		return c.value
	}
	return c.items.appendTo(appendHead(make([]byte, 0, c.size()), majorArray, c.items.len()))
}

func (c *content) clone() content {
	if c.edited() {
		return content{items: c.items.clone()}
	}
	return *c
}

// list returns the items. Unset content has none.
func (c *content) list() (l *items, err error) {
	if c.unset() {
		return new(items), nil
	}
	if c.items == nil {
		c.items, err = splitList(c.value)
	}
	return c.items, err
}

// target returns e with its index settled, and the value or item that it would displace.
func (c *content) target(e edit) (edit, []byte, error) {
	if e.Op == Replaced {
		return e, c.bytes(), nil
	}
	l, err := c.list()
	if err != nil {
		return e, nil, err
	}
	if e.Op == Inserted && e.Index == atEnd {
		e.Index = l.len()
	}
	switch {
	case e.Op > Removed:
		return e, nil, fmt.Errorf("%w edit of kind %d", ErrInvalid, e.Op)
	case e.Index < 0 || e.Index > l.len() || e.Index == l.len() && e.Op != Inserted:
		return e, nil, fmt.Errorf("%w index %d: the list has %d items", ErrInvalid, e.Index, l.len())
	case e.Op != Inserted:
		return e, bytes.Clone(l.at(e.Index)), nil
	case l.len() >= maxItems:
		return e, nil, errTooManyItems
	}
	return e, nil, nil
}

// accepts is target for an edit from the host, which has checked all that does not endanger this peer.
func (c *content) accepts(e edit) (settled edit, old []byte, ok bool) {
	settled, old, err := c.target(e)
	return settled, old, err == nil && (e.Op == Removed || len(e.Data) > 0) && (e.Op == Replaced || c.size() <= 2*maxObjectSize)
}

// applyAll makes the edits of one message, up to the first that does not fit.
func (c *content) applyAll(edits []edit) {
	for _, e := range edits {
		e, _, ok := c.accepts(e)
		if !ok {
			return
		}
		c.apply(e)
	}
}

// apply makes an edit that target has passed.
func (c *content) apply(e edit) {
	switch {
	case e.Op == Replaced:
		*c = content{value: e.Data}
		return
	case c.unset():
		c.items = new(items)
	case !c.edited():
		*c = content{items: c.items.clone()}
	}
	c.items.apply(e)
}

// changes reports whether e, in displacing old, is worth telling anyone.
func (e edit) changes(old []byte) bool {
	return e.Forced || e.Op == Inserted || e.Op == Removed || !bytes.Equal(old, e.Data)
}

// checkValue refuses what is not one CBOR value, or would not get into a snapshot and out of it again.
func checkValue(value []byte) error {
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
