package capturefile

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// EntryKind says what an entry of a second holds.
type EntryKind byte

// The kinds of entry. A reader skips those that it does not know.
const (
	NoticeEntry EntryKind = iota + 1
	MessageEntry
	ChangesEntry
	MotionEntry
	LinksEntry
	CountsEntry
	// StateEntry is not stored: a [Cursor] returns it for a state.
	StateEntry EntryKind = 0
)

var errMalformed = errors.New("an entry is invalid")

// Second collects entries for a chunk.
type Second struct {
	body []byte
	last time.Duration
}

// Add appends an entry. Time never runs backwards, so one that is too early counts as simultaneous with the last.
func (s *Second) Add(kind EntryKind, at time.Duration, payload []byte) {
	at = max(at.Truncate(time.Millisecond), s.last)
	step := at
	if len(s.body) > 0 {
		step -= s.last
	}
	s.body, s.last = appendBytes(binary.AppendUvarint(append(s.body, byte(kind)), uint64(step.Milliseconds())), payload), at
}

// Len returns the bytes so far.
func (s *Second) Len() int { return len(s.body) }

// Cut ends the chunk at that time or with its last entry, and starts the next.
func (s *Second) Cut(at time.Duration) Chunk {
	s.last = max(at.Truncate(time.Millisecond), s.last)
	c := Chunk{SecondChunk, s.last, append([]byte(nil), s.body...)}
	s.body = s.body[:0]
	return c
}

func appendBytes[T string | []byte](b []byte, data T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

// fields reads an entry. After a fault it returns zeros.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number(most uint64) uint64 {
	v, n := binary.Uvarint(f.rest)
	if n <= 0 || v > most {
		f.rest, f.bad = nil, true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

func (f *fields) id() uint32 { return uint32(f.number(math.MaxUint32)) }

func (f *fields) bytes() []byte {
	n := f.number(MaxChunk)
	if n > uint64(len(f.rest)) {
		f.rest, f.bad = nil, true
		return nil
	}
	data := f.rest[:n:n]
	f.rest = f.rest[n:]
	return data
}

func (f *fields) name() string {
	name := string(f.bytes())
	f.bad = f.bad || !validName(name)
	return name
}

func (f *fields) err() error {
	if f.bad {
		return errMalformed
	}
	return nil
}

// NoticeKind is a change in the session.
type NoticeKind string

// The kinds of notice.
const (
	Joined      NoticeKind = "joined"
	Left        NoticeKind = "left"
	Away        NoticeKind = "away"
	Back        NoticeKind = "back"
	Restarted   NoticeKind = "restarted"
	PathChanged NoticeKind = "path"
	HostChanged NoticeKind = "host"
	Merged      NoticeKind = "merged"
	Synced      NoticeKind = "synced"
	Ended       NoticeKind = "ended"
	Dropped     NoticeKind = "dropped" // some events did not fit the recorder's memory
)

// Notice is something that happened to the session or its roster.
type Notice struct {
	Time    time.Duration
	Kind    NoticeKind
	Peer    p2pnet.Peer
	Present bool          // it says how things stood at the start
	Reason  p2pnet.Reason // of Left and Ended
	Message string
	Via     p2pnet.Via // of PathChanged
	Count   int        // of Dropped
}

type storedNotice struct {
	Kind    NoticeKind    `cbor:"kind"`
	Peer    Peer          `cbor:"peer"`
	Reason  p2pnet.Reason `cbor:"reason,omitempty"`
	Message string        `cbor:"message,omitempty"`
	Via     p2pnet.Via    `cbor:"via,omitempty"`
	Count   int           `cbor:"count,omitempty"`
}

// Encode returns the payload of a NoticeEntry.
func (n *Notice) Encode() []byte {
	data, _ := codec.Marshal(storedNotice{n.Kind, Peer(n.Peer), n.Reason, n.Message, n.Via, n.Count}) // it has only plain fields
	return data
}

func parseNotice(at time.Duration, payload []byte) (Notice, error) {
	var n storedNotice
	if err := codec.Unmarshal(payload, &n); err != nil {
		return Notice{}, err
	}
	if !n.Peer.valid() {
		return Notice{}, errMalformed
	}
	return Notice{Time: at, Kind: n.Kind, Peer: p2pnet.Peer(n.Peer), Reason: n.Reason, Message: n.Message, Via: n.Via, Count: n.Count}, nil
}

// Event is an event, a call or an answer.
type Event struct {
	Time time.Duration
	tap.Message
}

func flagsOf(m *tap.Message) [5]*bool {
	return [...]*bool{&m.Typed, &m.Call, &m.Answer, &m.HostOnly, &m.Handled}
}

// AppendMessage appends the payload of a MessageEntry.
func AppendMessage(b []byte, m *tap.Message) []byte {
	var flags byte
	for i, set := range flagsOf(m) {
		if *set {
			flags |= 1 << i
		}
	}
	b = append(appendBytes(b, m.Name), flags, m.Channel, m.Lane, byte(m.To))
	for _, n := range [...]uint64{uint64(m.Stream), uint64(m.From), uint64(len(m.Peers))} {
		b = binary.AppendUvarint(b, n)
	}
	for _, id := range m.Peers {
		b = binary.AppendUvarint(b, uint64(id))
	}
	return append(b, m.Data...)
}

func parseMessage(payload []byte) (tap.Message, error) {
	f := fields{rest: payload}
	m := tap.Message{Name: f.name()}
	flags := f.number(math.MaxInt8)
	for i, set := range flagsOf(&m) {
		*set = flags&(1<<i) != 0
	}
	m.Channel, m.Lane = uint8(f.number(uint64(p2pnet.UnreliableSequenced))), uint8(f.number(uint64(p2pnet.LaneBulk)))
	m.To, m.Stream, m.From = tap.Audience(f.number(uint64(tap.ToMany))), uint16(f.number(math.MaxUint16)), f.id()
	for range f.number(uint64(len(f.rest))) {
		m.Peers = append(m.Peers, f.id())
	}
	m.Data = f.rest
	return m, f.err()
}
