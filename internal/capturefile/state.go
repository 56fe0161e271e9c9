package capturefile

import (
	"errors"
	"fmt"
	"hash/fnv"
	"time"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxPeers    = 1024 // in a roster, or with a link
	maxSections = 4096
	maxColumns  = 1024
)

// Header is what holds for the whole of a capture.
type Header struct {
	Game  string        `cbor:"game"`
	Self  p2pnet.PeerID `cbor:"self"` // who recorded it
	Voice bool          `cbor:"voice"`
	Epoch int64         `cbor:"epoch"` // the Unix time, in milliseconds, at which the session's clock read 0

	// The session's limits, which a replay needs too.
	Message   int `cbor:"message"`
	PeerQueue int `cbor:"peer_queue"`

	Columns []string `cbor:"columns"` // the numbers in a sample of a link; the writer fills it in
}

func (h *Header) chunk() Chunk {
	full := *h
	full.Columns = columnNames()
	body, _ := codec.Marshal(&full) // it has only plain fields
	return Chunk{Kind: headerChunk, Body: body}
}

func (h *Header) parse(kind ChunkKind, body []byte) error {
	if err := codec.Unmarshal(body, h); err != nil {
		return err
	}
	if kind != headerChunk || h.Self == 0 || len(h.Columns) > maxColumns || h.Game != "" && !validName(h.Game) {
		return errors.New("it is no header")
	}
	return nil
}

func validName(name string) bool {
	return name != "" && len(name) <= p2pnet.MaxName && utf8.ValidString(name)
}

// State is all that is needed to start reading at one point.
type State struct {
	Host     p2pnet.PeerID `cbor:"host"`
	Peers    []Peer        `cbor:"peers"`
	Synced   bool          `cbor:"synced"` // the recording peer had the host's snapshot
	Sections []Section     `cbor:"sections"`
}

// Peer is a p2pnet.Peer as it is stored.
type Peer struct {
	ID        p2pnet.PeerID `cbor:"id"`
	Name      string        `cbor:"name,omitempty"`
	Key       p2pnet.Key    `cbor:"key,omitzero"`
	Away      bool          `cbor:"away,omitempty"`
	Dedicated bool          `cbor:"dedicated,omitempty"`
}

func (p *Peer) valid() bool { return p.ID != 0 && (p.Name == "" || validName(p.Name)) }

// Section is what one provider saved.
type Section struct {
	Name string `cbor:"name"`
	Data []byte `cbor:"data"`
}

// Chunk encodes the state.
func (s *State) Chunk(at time.Duration) (Chunk, error) {
	body, err := codec.Marshal(s)
	if len(body) > MaxChunk {
		err = fmt.Errorf("%w: the session's state has %d bytes, and a capture takes %d", p2pnet.ErrTooLarge, len(body), MaxChunk)
	}
	return Chunk{StateChunk, at, body}, err
}

func parseState(body []byte) (*State, error) {
	var s State
	if err := codec.Unmarshal(body, &s); err != nil {
		return nil, err
	}
	valid := s.Host != 0 && len(s.Peers) <= maxPeers && len(s.Sections) <= maxSections
	for i := range s.Peers {
		valid = valid && s.Peers[i].valid()
	}
	for _, section := range s.Sections {
		valid = valid && validName(section.Name)
	}
	if !valid {
		return nil, errors.New("a peer or a section is invalid")
	}
	return &s, nil
}

// Section returns a provider's data.
func (s *State) Section(name string) ([]byte, bool) {
	for _, section := range s.Sections {
		if section.Name == name {
			return section.Data, true
		}
	}
	return nil, false
}

// Snapshot returns the sections.
func (s *State) Snapshot() *p2pnet.Snapshot {
	snapshot := new(p2pnet.Snapshot)
	for _, section := range s.Sections {
		hash := fnv.New32a()
		hash.Write([]byte(section.Name))
		snapshot.Sections = append(snapshot.Sections, p2pnet.Section{ID: hash.Sum32(), Name: section.Name, Data: section.Data})
	}
	return snapshot
}
