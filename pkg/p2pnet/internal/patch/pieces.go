// Package patch sends a byte string as its differences from a base that the receiver already has, compressed.
//
// A sender that has the base too finds the shared stretches with Diff. Otherwise the receiver describes its base with
// a Summary, and the sender's Matcher asks for more detail where the two differ. Either way Pack makes the blocks
// from which a Builder rebuilds the string. docs/spec/snapshots.md specifies all of it.
package patch

import (
	"hash/maphash"
	"iter"
)

// A piece ends where its last 16 bytes say so, and not at a fixed distance. An insertion thus changes only the pieces around it.
const (
	minPiece = 24
	maxPiece = 256
	cutBelow = 1 << 59 // one place in 32
)

// span is a stretch of a byte string.
type span struct{ start, size int }

func (s span) end() int              { return s.start + s.size }
func (s span) of(data []byte) []byte { return data[s.start:s.end()] }

func pieces(data []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		var rolling uint64
		start := 0
		for i, b := range data {
			rolling = rolling<<4 + (uint64(b)+1)*0x9e3779b97f4a7c15
			size := i + 1 - start
			if size >= minPiece && rolling < cutBelow || size == maxPiece || i == len(data)-1 {
				if !yield(span{start, size}) {
					return
				}
				start = i + 1
			}
		}
	}
}

// Copy says that Size bytes at offset To of the target are at offset From of the base.
type Copy struct{ To, From, Size int }

// Diff returns what target shares with base, in the target's order.
func Diff(base, target []byte) []Copy {
	seed := maphash.MakeSeed()
	index := make(map[uint64]int, len(base)/(2*minPiece))
	for p := range pieces(base) {
		hash := maphash.Bytes(seed, p.of(base))
		if _, seen := index[hash]; !seen { // the first of a run of equal pieces can be extended furthest
			index[hash] = p.start
		}
	}
	var copies []Copy
	covered := 0
	for p := range pieces(target) {
		if p.start < covered {
			continue
		}
		from, found := index[maphash.Bytes(seed, p.of(target))]
		if !found {
			continue
		}
		c := Copy{To: p.start, From: from}
		for c.To > covered && c.From > 0 && target[c.To-1] == base[c.From-1] {
			c.To, c.From = c.To-1, c.From-1
		}
		for c.To+c.Size < len(target) && c.From+c.Size < len(base) && target[c.To+c.Size] == base[c.From+c.Size] {
			c.Size++
		}
		if c.Size >= minPiece {
			copies, covered = append(copies, c), c.To+c.Size
		}
	}
	return copies
}
