package patch

import (
	"crypto/sha256"
	"encoding/binary"
)

// Like pieces, groups end where their content says so.
const (
	minGroup = 4
	maxGroup = 32
	maxTop   = 512 // nodes in the first description
	maxLevel = 16
)

// node is a piece, or a group of nodes of the level below.
type node struct {
	span
	hash     uint64
	children span
}

// tree has the hashes of a byte string. Level 0 is its pieces.
type tree struct {
	salt   uint64 // unknown in advance, so that nobody can prepare two values with one hash
	levels [][]node
}

func newTree(salt uint64, data []byte) *tree {
	t := &tree{salt: salt}
	level := make([]node, 0, len(data)/(2*minPiece))
	input := t.newInput()
	for p := range pieces(data) {
		level = append(level, node{span: p, hash: hashOf(append(input, p.of(data)...))})
	}
	t.levels = [][]node{level}
	for len(t.levels[t.top()]) > maxTop {
		t.grow()
	}
	return t
}

func (t *tree) top() int { return len(t.levels) - 1 }

// newInput returns the salt, with room behind it for a piece or for a group's hashes.
func (t *tree) newInput() []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8+max(maxPiece, 8*maxGroup)), t.salt)
}

func hashOf(input []byte) uint64 {
	sum := sha256.Sum256(input)
	return binary.BigEndian.Uint64(sum[:])
}

// grow adds a level.
func (t *tree) grow() {
	below, salt := t.levels[t.top()], t.newInput()
	var level []node
	first, input := 0, salt
	for i, child := range below {
		input = binary.BigEndian.AppendUint64(input, child.hash)
		count := i + 1 - first
		if count >= minGroup && child.hash&3 == 0 || count == maxGroup || i == len(below)-1 {
			start := below[first].start
			level = append(level, node{span{start, child.end() - start}, hashOf(input), span{first, count}})
			first, input = i+1, salt
		}
	}
	t.levels = append(t.levels, level)
}

// appendChildren appends those of a node of the given level.
func (t *tree) appendChildren(to []node, level int, n node) []node {
	return append(to, t.levels[level-1][n.children.start:n.children.end()]...)
}
