package patch

import (
	"encoding/binary"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	nodesInPart = 1024
	lastPart    = 0x80 // a flag beside the level
	maxAsked    = 8192 // nodes in one question
)

// Summary describes a base to a sender's Matcher, a level at a time.
type Summary struct {
	tree    *tree
	level   int
	offered []node // in the last answer
}

// Summarize returns the summary of base, and the parts of its first answer.
func Summarize(salt uint64, base []byte) (*Summary, [][]byte) {
	t := newTree(salt, base)
	s := &Summary{tree: t, level: t.top(), offered: t.levels[t.top()]}
	return s, s.parts()
}

// Answer describes the children of the nodes that a question marks.
func (s *Summary) Answer(question []byte) ([][]byte, error) {
	if s.level == 0 || len(question) != (len(s.offered)+7)/8 {
		return nil, wire.ErrMalformed
	}
	var children []node
	asked := 0
	for i, n := range s.offered {
		if question[i/8]&(1<<(i%8)) != 0 {
			children, asked = s.tree.appendChildren(children, s.level, n), asked+1
		}
	}
	if asked > maxAsked {
		return nil, wire.ErrMalformed
	}
	s.level, s.offered = s.level-1, children
	return s.parts(), nil
}

func (s *Summary) parts() (parts [][]byte) {
	for nodes := range slices.Chunk(s.offered, nodesInPart) {
		part := []byte{byte(s.level)}
		for _, n := range nodes {
			part = binary.BigEndian.AppendUint64(binary.AppendUvarint(part, uint64(n.size)), n.hash)
		}
		parts = append(parts, part)
	}
	if parts == nil {
		parts = [][]byte{{byte(s.level)}}
	}
	parts[len(parts)-1][0] |= lastPart
	return parts
}
