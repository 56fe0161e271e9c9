package world

import (
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
)

// items is a list's items back to back, so that a small one takes little more memory than it does on the wire.
type items struct {
	data []byte
	ends []int32
}

// splitList returns the items of a CBOR array, which share its memory.
func splitList(value []byte) (*items, error) {
	if err := checkList(value); err != nil {
		return nil, err
	}
	l, end := &items{ends: make([]int32, 0, mostItems(value))}, 0
	for item := range itemsOf(value) {
		end += len(item)
		l.ends = append(l.ends, int32(end))
	}
	_, _, rest := readHead(value)
	l.data = rest[:end]
	return l, nil
}

// skipped takes any value and keeps nothing, so that items can be counted at no cost in memory.
type skipped struct{}

func (*skipped) UnmarshalCBOR([]byte) error { return nil }

func checkList(value []byte) error {
	var all []skipped
	if major, _, _ := readHead(value); codec.Unmarshal(value, &all) != nil || major != majorArray && value[0] != cborNull {
		return fmt.Errorf("%w edit: the value is not a list", ErrInvalid)
	}
	if len(all) > maxItems {
		return errTooManyItems
	}
	return nil
}

func (l *items) len() int { return len(l.ends) }

func (l *items) start(index int) int {
	if index == 0 {
		return 0
	}
	return int(l.ends[index-1])
}

// at returns an item, which is good until the next edit.
func (l *items) at(index int) []byte { return l.data[l.start(index):l.ends[index]] }

func (l *items) clone() *items { return &items{slices.Clone(l.data), slices.Clone(l.ends)} }

func (l *items) apply(e edit) {
	from := l.start(e.Index)
	if e.Op == Inserted {
		l.ends = slices.Insert(l.ends, e.Index, int32(from))
	}
	to := int(l.ends[e.Index])
	if e.Op == Removed {
		l.ends, e.Data = slices.Delete(l.ends, e.Index, e.Index+1), nil
	}
	l.data = slices.Replace(l.data, from, to, e.Data...)
	if growth := int32(len(e.Data) - (to - from)); growth != 0 {
		for i := e.Index; i < len(l.ends); i++ {
			l.ends[i] += growth
		}
	}
	l.data, l.ends = snug(l.data), snug(l.ends)
}

// snug gives back the room of a slice that has shrunk, since no limit counts that.
func snug[T any](s []T) []T {
	if cap(s) > 2*len(s)+16 {
		return append([]T(nil), s...)
	}
	return s
}
