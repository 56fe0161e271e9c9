package patch

import (
	"cmp"
	"math"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// A question costs a round trip, and about answerCost bytes for each node that it marks.
	// It is not asked unless it could save clearly more than that.
	worthARound = 2 << 10
	answerCost  = 70
	// If none of this many groups of pieces match, most of the pieces differ too.
	hopelessGroups = 128
)

// Matcher finds what a target shares with a base that it knows only from a Summary.
type Matcher struct {
	tree   *tree
	copies []Copy

	started bool
	level   int    // of the answer that is awaited
	open    []node // the target's nodes of that level that no copy covers
	asked   []span // the stretches of the base that the answer has yet to describe
	room    int    // how many more nodes it may have
	offered []node // what it has described
}

// NewMatcher hashes the target, which is most of a matcher's work.
func NewMatcher(salt uint64, target []byte) *Matcher {
	return &Matcher{tree: newTree(salt, target), asked: []span{{0, math.MaxInt32}}, room: maxTop}
}

// Take reads one part of an answer. After the last it returns the next question, or reports that it has no more.
func (m *Matcher) Take(part []byte) (question []byte, done bool, err error) {
	r := wire.Reader{Rest: part}
	head := r.Byte()
	level := int(head &^ lastPart)
	if r.Err() != nil || level > maxLevel || m.started && level != m.level {
		return nil, false, wire.ErrMalformed
	}
	if !m.started {
		for m.tree.top() < level {
			m.tree.grow()
		}
		m.started, m.level, m.open = true, level, m.tree.levels[level]
	}
	if err := m.readNodes(&r); err != nil || head&lastPart == 0 {
		return nil, false, err
	}
	question = m.ask(m.match())
	return question, question == nil, nil
}

func (m *Matcher) readNodes(r *wire.Reader) error {
	for len(r.Rest) > 0 {
		if len(m.asked) == 0 || m.room == 0 {
			return wire.ErrMalformed
		}
		rest := &m.asked[0]
		size := int(r.Uvarint(uint64(rest.size)))
		hash := r.Uint64()
		if r.Err() != nil || size == 0 {
			return wire.ErrMalformed
		}
		m.offered, m.room = append(m.offered, node{span: span{rest.start, size}, hash: hash}), m.room-1
		rest.start, rest.size = rest.start+size, rest.size-size
		if rest.size == 0 {
			m.asked = m.asked[1:]
		}
	}
	return nil
}

// match turns the open nodes that were offered into copies, and returns their hashes.
func (m *Matcher) match() (matched map[uint64]bool) {
	index := make(map[uint64]span, len(m.offered))
	for _, n := range m.offered {
		index[n.hash] = n.span
	}
	matched = map[uint64]bool{}
	var open []node
	for _, n := range m.open {
		if in := index[n.hash]; in.size == n.size {
			m.copies, matched[n.hash] = append(m.copies, Copy{n.start, in.start, n.size}), true
		} else {
			open = append(open, n)
		}
	}
	m.open = open
	return matched
}

// ask marks the offered nodes that did not match, or returns nil if their children are not worth knowing.
func (m *Matcher) ask(matched map[uint64]bool) []byte {
	offered := m.offered
	m.offered, m.asked = nil, nil
	if m.level == 0 || m.level == 1 && len(matched) == 0 && len(m.open) >= hopelessGroups {
		return nil
	}
	question := make([]byte, (len(offered)+7)/8)
	var asked []span
	missing, unused := 0, 0
	for i, n := range offered {
		if !matched[n.hash] && len(asked) < maxAsked {
			matched[n.hash] = true // its repeats have the same children
			question[i/8] |= 1 << (i % 8)
			asked, unused = append(asked, n.span), unused+n.size
		}
	}
	var children []node
	for _, n := range m.open {
		children = m.tree.appendChildren(children, m.level, n)
	}
	counted := map[uint64]bool{}
	for _, n := range children {
		if !counted[n.hash] { // repeats compress to almost nothing
			counted[n.hash], missing = true, missing+n.size
		}
	}
	if min(missing, unused) < max(worthARound, 2*answerCost*len(asked)) {
		return nil
	}
	m.level, m.open, m.asked, m.room = m.level-1, children, asked, maxGroup*len(asked)
	return question
}

// Copies returns what is known to be shared, in the target's order. It may be called before the answers are complete.
func (m *Matcher) Copies() []Copy {
	m.match()
	slices.SortFunc(m.copies, func(a, b Copy) int { return cmp.Compare(a.To, b.To) })
	var joined []Copy
	for _, c := range m.copies {
		if last := len(joined) - 1; last >= 0 && c.follows(joined[last]) {
			joined[last].Size += c.Size
		} else {
			joined = append(joined, c)
		}
	}
	return joined
}

func (c Copy) follows(earlier Copy) bool {
	return c.To == earlier.To+earlier.Size && c.From == earlier.From+earlier.Size
}
