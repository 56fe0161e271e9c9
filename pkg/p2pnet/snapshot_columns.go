package p2pnet

import (
	"bytes"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/columns"
)

// maxSplitSections keeps the columns' sizes within a control message.
const maxSplitSections = 64

// inColumns returns the state with its CBOR sections split into columns, and their sizes by the section's place.
func (s savedState) inColumns() (savedState, map[int][]int) {
	split, all := s, map[int][]int{}
	for i := 0; i < len(s.ends) && len(all) < maxSplitSections; i++ {
		data, sizes := columns.Split(s.data[s.starts[i]:s.ends[i]])
		if sizes == nil {
			continue
		}
		if len(all) == 0 { // a handover may need the original for the next heir
			split.data = bytes.Clone(s.data)
		}
		copy(split.data[s.starts[i]:], data)
		all[i] = sizes
	}
	return split, all
}

// joinColumns undoes inColumns.
func (s *Snapshot) joinColumns(all map[int][]int) error {
	for i, sizes := range all {
		if i < 0 || i >= len(s.Sections) {
			return errBadSections
		}
		data, err := columns.Join(s.Sections[i].Data, sizes)
		if err != nil {
			return errBadSections
		}
		s.Sections[i].Data = data
	}
	return nil
}
