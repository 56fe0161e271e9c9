package stream

import (
	"slices"
	"sort"
)

// A Span is the stream offsets from Start up to End.
type Span struct {
	Start, End uint64
	Resends    uint8 // how often these bytes were resent after a loss, up to MaxResends
}

// Len returns the number of bytes.
func (s Span) Len() int { return int(s.End - s.Start) }

// A spanSet is sorted and free of overlaps.
type spanSet []Span

// search returns the index of the first span that ends above offset.
func (set spanSet) search(offset uint64) int {
	return sort.Search(len(set), func(i int) bool { return set[i].End > offset })
}

// merging returns the spans set[i:j] that s would absorb: those that it
// overlaps, and its neighbours if they were resent equally often.
func (set spanSet) merging(s Span) (i, j int) {
	i = set.search(s.Start)
	if i > 0 && set[i-1].End == s.Start && set[i-1].Resends == s.Resends {
		i--
	}
	for j = i; j < len(set); j++ {
		if next := set[j]; next.Start > s.End || next.Start == s.End && next.Resends != s.Resends {
			break
		}
	}
	return i, j
}

func (set spanSet) joins(s Span) bool {
	i, j := set.merging(s)
	return i < j
}

func (set *spanSet) add(s Span) {
	i, j := set.merging(s)
	for _, old := range (*set)[i:j] {
		s = Span{min(s.Start, old.Start), max(s.End, old.End), max(s.Resends, old.Resends)}
	}
	*set = slices.Replace(*set, i, j, s)
}

// dropBelow removes everything under offset.
func (set *spanSet) dropBelow(offset uint64) {
	if len(*set) == 0 || (*set)[0].Start >= offset {
		return
	}
	*set = slices.Delete(*set, 0, set.search(offset))
	if len(*set) > 0 {
		(*set)[0].Start = max((*set)[0].Start, offset)
	}
}

// shrink gives back the memory of a set that was once large, and is empty.
func (set *spanSet) shrink() {
	if len(*set) == 0 && cap(*set) > 32 {
		*set = nil
	}
}

// coverage is the part of a stream that has arrived.
type coverage struct {
	prefix  uint64  // everything below has
	islands spanSet // above prefix, each behind a gap
}

func (c *coverage) add(start, end uint64) {
	if start > c.prefix {
		c.islands.add(Span{Start: start, End: end})
		return
	}
	c.prefix = max(c.prefix, end)
	for _, island := range c.islands {
		if island.Start > c.prefix {
			break
		}
		c.prefix = max(c.prefix, island.End)
	}
	c.islands.dropBelow(c.prefix)
}

// firstMissing returns the first stretch of s that has not arrived, if any.
func (c *coverage) firstMissing(s Span) (Span, bool) {
	s.Start = max(s.Start, c.prefix)
	if len(c.islands) == 0 {
		return s, s.Start < s.End
	}
	for _, island := range c.islands[c.islands.search(s.Start):] {
		if island.Start > s.Start {
			s.End = min(s.End, island.Start)
			break
		}
		s.Start = island.End
	}
	return s, s.Start < s.End
}

func (c *coverage) covers(s Span) bool {
	_, missing := c.firstMissing(s)
	return !missing
}
