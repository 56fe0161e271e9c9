// Package columns reorders the bytes of a CBOR value so that those of each field stand together.
//
// When one field changes in every record, as the owner does at a change of host, the other columns then stay as
// they were, and need not be sent again. Columns also compress better. docs/spec/snapshots.md specifies the order.
package columns

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	maxColumns = 128
	maxDepth   = 32
	// A longer array is taken for a list of like items, and a larger map for a table whose keys are data.
	maxTuple  = 8
	maxRecord = 32
	// Less data than this is not worth reordering.
	minSize = 4 << 10
)

// CBOR's major types.
const (
	majorBytes = 2
	majorText  = 3
	majorArray = 4
	majorMap   = 5
	majorTag   = 6
)

// Split returns data's bytes column after column, and the size of each column. If data is small,
// or is not one CBOR item with definite lengths, it returns data itself and no sizes.
func Split(data []byte) (split []byte, sizes []int) {
	if len(data) < minSize {
		return data, nil
	}
	w := walker{whole: data}
	if !w.item(w.addColumn(), 0) || len(w.whole) > 0 || len(w.columns) == 1 {
		return data, nil
	}
	split = make([]byte, 0, len(data))
	for _, c := range w.columns {
		split, sizes = append(split, c.data...), append(sizes, len(c.data))
	}
	return split, sizes
}

// Join undoes a Split that returned sizes. Its result is as long as split.
func Join(split []byte, sizes []int) ([]byte, error) {
	if len(sizes) > maxColumns {
		return nil, wire.ErrMalformed
	}
	w := walker{joining: true, whole: make([]byte, 0, len(split))}
	rest := split
	for _, size := range sizes {
		if size < 0 || size > len(rest) {
			return nil, wire.ErrMalformed
		}
		w.unused, rest = append(w.unused, rest[:size]), rest[size:]
	}
	if !w.item(w.addColumn(), 0) || len(w.whole) != len(split) {
		return nil, wire.ErrMalformed
	}
	return w.whole, nil
}

type column struct {
	data     []byte
	children map[string]*column // by a map's key or a tuple's index, or "" for the items of a list or table
}

// walker visits an item's bytes in their own order, and moves each between the whole and its column.
// A byte's column follows from the bytes before it, so the same walk serves both directions.
type walker struct {
	joining bool
	whole   []byte // what is left to split, or has been joined
	columns []*column
	unused  [][]byte // when joining, the data of the columns that the walk has yet to reach
}

func (w *walker) addColumn() *column {
	c := &column{children: map[string]*column{}}
	if len(w.unused) > 0 {
		c.data, w.unused = w.unused[0], w.unused[1:]
	}
	w.columns = append(w.columns, c)
	return c
}

func (w *walker) child(parent *column, key []byte) *column {
	if c := parent.children[string(key)]; c != nil {
		return c
	}
	if len(w.columns) == maxColumns {
		return parent
	}
	c := w.addColumn()
	parent.children[string(key)] = c
	return c
}

// move moves the next n bytes, which belong to c, and returns them.
func (w *walker) move(c *column, n uint64) (moved []byte, ok bool) {
	from, to := &w.whole, &c.data
	if w.joining {
		from, to = to, from
	}
	if n > uint64(len(*from)) {
		return nil, false
	}
	moved, *from = (*from)[:n], (*from)[n:]
	if len(*to)+len(moved) > cap(*to) {
		*to = slices.Grow(*to, len(*to)+len(moved)) // doubling copies less than append would
	}
	*to = append(*to, moved...)
	return moved, true
}

// head moves an item's head, and a string's content with it.
func (w *walker) head(c *column) (major byte, n uint64, ok bool) {
	first, ok := w.move(c, 1)
	if !ok {
		return 0, 0, false
	}
	major, n = first[0]>>5, uint64(first[0]&31)
	if n >= 24 {
		argument, ok := w.move(c, 1<<(n-24))
		if !ok || n > 27 {
			return 0, 0, false
		}
		n = 0
		for _, b := range argument {
			n = n<<8 | uint64(b)
		}
	}
	if major == majorBytes || major == majorText {
		_, ok = w.move(c, n)
	}
	return major, n, ok
}

func nests(major byte) bool { return major == majorArray || major == majorMap || major == majorTag }

func (w *walker) item(c *column, depth int) bool {
	major, n, ok := w.head(c)
	return ok && (!nests(major) || w.content(c, major, n, depth+1))
}

// content moves what follows the head of an array, a map or a tag.
func (w *walker) content(c *column, major byte, n uint64, depth int) bool {
	switch {
	case depth > maxDepth:
		return false
	case major == majorTag:
		return w.item(c, depth)
	case major == majorMap:
		return w.pairs(c, n, depth)
	case n <= maxTuple:
		return w.tuple(c, n, depth)
	}
	items := w.child(c, nil)
	for range n {
		if !w.item(items, depth) {
			return false
		}
	}
	return true
}

// tuple keeps its plain values together, and the tuples in it too, since the parts of a vector or a pose change together.
func (w *walker) tuple(c *column, n uint64, depth int) bool {
	for i := range byte(n) {
		major, size, ok := w.head(c)
		name := i
		if major == majorArray && size <= maxTuple {
			name = maxTuple
		}
		if !ok || nests(major) && !w.content(w.child(c, []byte{name}), major, size, depth+1) {
			return false
		}
	}
	return true
}

func (w *walker) pairs(c *column, n uint64, depth int) bool {
	for range n {
		written := &c.data
		if w.joining {
			written = &w.whole
		}
		start := len(*written)
		if major, _, ok := w.head(c); !ok || nests(major) {
			return false
		}
		key := (*written)[start:]
		if n > maxRecord {
			key = nil
		}
		if !w.item(w.child(c, key), depth) {
			return false
		}
	}
	return true
}
