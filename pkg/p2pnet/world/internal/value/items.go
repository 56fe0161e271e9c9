package value

import (
	"fmt"
	"iter"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
)

// blockItems is the most items in a block. An edit moves at most that many, wherever in the list it is.
const blockItems = 256

// items is a list's items in blocks, so that an edit costs about the same in a list of any length.
type items struct {
	blocks []block // none is empty
	count  int
	size   int  // of the items together
	keyed  bool // they are a map's entries
}

var errNotList = fmt.Errorf("%w edit: the value is not a list", ErrInvalid)

func (l *items) major() byte {
	if l.keyed {
		return majorMap
	}
	return majorArray
}

// block is items back to back, so that a small one takes little more memory than it does on the wire.
type block struct {
	data []byte
	ends []int32
}

// splitList returns the items of a CBOR array, which share its memory.
func splitList(value []byte) (*items, error) {
	if err := CheckList(value); err != nil {
		return nil, err
	}
	l := new(items)
	_, _, rest := readHead(value)
	for item := range itemsOf(value) {
		if l.count%blockItems == 0 {
			ends := make([]int32, 0, min(blockItems, MostItems(value)-l.count))
			l.blocks = append(l.blocks, block{rest[l.size:l.size], ends})
		}
		b := &l.blocks[len(l.blocks)-1]
		b.data = b.data[:len(b.data)+len(item)]
		b.ends = append(b.ends, int32(len(b.data)))
		l.count, l.size = l.count+1, l.size+len(item)
	}
	return l, nil
}

// skipped takes any value and keeps nothing, so that items can be counted at no cost in memory.
type skipped struct{}

func (*skipped) UnmarshalCBOR([]byte) error { return nil }

// CheckList refuses what is not an array of at most MaxItems, or null.
func CheckList(value []byte) error {
	var all []skipped
	if major, _, _ := readHead(value); codec.Unmarshal(value, &all) != nil || major != majorArray && value[0] != cborNull {
		return errNotList
	}
	if len(all) > MaxItems {
		return ErrTooManyItems
	}
	return nil
}

// find returns the block that holds an item, and the item's index there. The end of the list is in the last block.
func (l *items) find(index int) (block, within int) {
	for block < len(l.blocks)-1 && index >= len(l.blocks[block].ends) {
		index -= len(l.blocks[block].ends)
		block++
	}
	return block, index
}

// at returns an item, which is good until the next edit.
func (l *items) at(index int) []byte {
	block, within := l.find(index)
	return l.blocks[block].at(within)
}

func (l *items) all() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, b := range l.blocks {
			for i := range b.ends {
				if !yield(b.at(i)) {
					return
				}
			}
		}
	}
}

func (l *items) appendTo(dst []byte) []byte {
	for _, b := range l.blocks {
		dst = append(dst, b.data...)
	}
	return dst
}

func (l *items) clone() *items {
	copied := &items{make([]block, len(l.blocks)), l.count, l.size, l.keyed}
	for i, b := range l.blocks {
		copied.blocks[i] = b.part(0, len(b.ends))
	}
	return copied
}

func (l *items) apply(e Edit) {
	if len(l.blocks) == 0 {
		l.blocks = []block{{}}
	}
	i, within := l.find(e.Index)
	b := &l.blocks[i]
	l.count, l.size = l.count-len(b.ends), l.size-len(b.data)
	b.apply(e.Op, within, e.Data)
	l.count, l.size = l.count+len(b.ends), l.size+len(b.data)
	switch n := len(b.ends); {
	case n == 0:
		l.blocks = slices.Delete(l.blocks, i, i+1)
	case n > blockItems:
		l.blocks = slices.Replace(l.blocks, i, i+1, b.part(0, n/2), b.part(n/2, n))
	default:
		l.mergeIfSmall(i)
	}
	l.mergeIfSmall(i - 1)
	l.blocks = trimmed(l.blocks)
}

// mergeIfSmall joins a block and the next, so that removals cannot leave many blocks of a few items.
func (l *items) mergeIfSmall(i int) {
	if i < 0 || i+1 >= len(l.blocks) || len(l.blocks[i].ends)+len(l.blocks[i+1].ends) > blockItems/2 {
		return
	}
	b, next := &l.blocks[i], &l.blocks[i+1]
	for j := range next.ends {
		b.apply(Insert, len(b.ends), next.at(j))
	}
	l.blocks = slices.Delete(l.blocks, i+1, i+2)
}

func (b block) start(index int) int {
	if index == 0 {
		return 0
	}
	return int(b.ends[index-1])
}

func (b block) at(index int) []byte { return b.data[b.start(index):b.ends[index]] }

// part returns a copy of some of the items.
func (b block) part(from, to int) block {
	part := block{slices.Clone(b.data[b.start(from):b.start(to)]), slices.Clone(b.ends[from:to])}
	for i := range part.ends {
		part.ends[i] -= int32(b.start(from))
	}
	return part
}

func (b *block) apply(op Op, index int, item []byte) {
	from := b.start(index)
	if op == Insert {
		b.ends = slices.Insert(b.ends, index, int32(from))
	}
	to := int(b.ends[index])
	if op == Remove {
		b.ends, item = slices.Delete(b.ends, index, index+1), nil
	}
	b.data = slices.Replace(b.data, from, to, item...)
	growth := int32(len(item) - (to - from))
	for i := index; i < len(b.ends); i++ {
		b.ends[i] += growth
	}
	b.data, b.ends = trimmed(b.data), trimmed(b.ends)
}

// trimmed gives back the room of a slice that has shrunk, since no limit counts that.
func trimmed[T any](s []T) []T {
	if cap(s) > 2*len(s)+16 {
		return append([]T(nil), s...)
	}
	return s
}
