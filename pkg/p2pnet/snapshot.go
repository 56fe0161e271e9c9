package p2pnet

import (
	"encoding/binary"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Snapshot is the state of a session's providers at one point.
type Snapshot struct {
	Sections []Section
}

// Section is one provider's part of a snapshot.
type Section struct {
	ID   uint32 // FNV-1a of the name
	Name string
	Data []byte
	Err  error // why its Save or its Load failed
}

// Section looks up a provider's part.
func (s *Snapshot) Section(name string) (Section, bool) {
	if section := s.find(name); section != nil {
		return *section, true
	}
	return Section{}, false
}

func (s *Snapshot) find(name string) *Section {
	for i := range s.Sections {
		if s.Sections[i].Name == name {
			return &s.Sections[i]
		}
	}
	return nil
}

const (
	sectionSaved  = 0
	sectionFailed = 1
)

// savedState is a snapshot's sections, encoded.
type savedState struct {
	data         []byte
	starts, ends []int // of each section's Data
}

func (s *Snapshot) encode() savedState { return s.encodeAfter(nil) }

// encodeAfter appends the sections to b.
func (s *Snapshot) encodeAfter(b []byte) savedState {
	var starts, ends []int
	b = binary.AppendUvarint(b, uint64(len(s.Sections)))
	for _, section := range s.Sections {
		b = wire.AppendBytes(binary.BigEndian.AppendUint32(b, wire.Hash(section.Name)), section.Name)
		// Data that only failed to load here is still worth keeping.
		if section.Err != nil && section.Data == nil {
			b = wire.AppendBytes(append(b, sectionFailed), clip(section.Err.Error()))
		} else {
			b = wire.AppendBytes(append(b, sectionSaved), section.Data)
		}
		starts, ends = append(starts, len(b)-len(section.Data)), append(ends, len(b))
	}
	return savedState{b, starts, ends}
}

var errBadSections = fmt.Errorf("%w: its sections are malformed", ErrBadSnapshot)

// parseSections returns sections that point into data.
func parseSections(data []byte) (*Snapshot, error) {
	r := wire.Reader{Rest: data}
	snapshot := &Snapshot{}
	for range r.Uvarint(maxNames) {
		section := Section{ID: r.Uint32(), Name: string(r.Bytes(MaxName))}
		status, body := r.Byte(), r.Bytes(mostSnapshot)
		if status == sectionSaved {
			section.Data = body
		} else {
			section.Err = &RemoteError{clip(string(body))}
		}
		if checkName(section.Name) != nil || section.ID != wire.Hash(section.Name) {
			return nil, errBadSections
		}
		snapshot.Sections = append(snapshot.Sections, section)
	}
	if r.Err() != nil || len(r.Rest) > 0 {
		return nil, errBadSections
	}
	return snapshot, nil
}
