package capturefile

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Kind is a use of bandwidth.
type Kind string

// The kinds of traffic.
const (
	KindEvent    Kind = "event"
	KindVariable Kind = "variable"
	KindMotion   Kind = "motion"
	KindVoice    Kind = "voice"
	KindSnapshot Kind = "snapshot"
	KindTransfer Kind = "transfer"
	KindOverhead Kind = "overhead"
)

// The names of the library's events.
const (
	LibraryPrefix = "p2pnet."
	VoicePrefix   = "p2pnet.voicechat."
	LobbyPrefix   = "p2pnet.lobby"
	PredictPrefix = "p2pnet.predict."
	ChatName      = "p2pnet.console.chat"

	worldPrefix    = "p2pnet.world."
	changeName     = worldPrefix + "change"
	requestName    = worldPrefix + "request"
	varsName       = worldPrefix + "vars"
	receiptName    = worldPrefix + "receipt"
	transferPrefix = "p2pnet.transfer."
)

// MaxCounts bounds the rows of a CountsEntry.
const MaxCounts = 1 << 16

// maxShares bounds the names, and the objects, among which one second's bytes are shared out.
const maxShares = 1 << 16

// Traffic is what one link carried of one thing, in one direction.
type Traffic struct {
	Kind         Kind
	Name         string
	Peer         p2pnet.PeerID // the other end
	Out          bool          // the recording peer sent it
	Count, Bytes uint64        // messages; for a variable its writes, and for overhead packets
}

// ObjectTraffic is about how much all links carried of one object.
type ObjectTraffic struct {
	ID           world.ObjectID
	Kind         string
	Count, Bytes uint64 // its changes and samples, and their bytes
	Mostly       Kind   // motion, variable or event
}

// Counted returns a row as the session counted it. It has no kind until it has been split.
func Counted(c tap.Count) Traffic {
	return Traffic{Name: c.Name, Peer: p2pnet.PeerID(c.Peer), Out: c.Out, Count: c.Count, Bytes: c.Bytes}
}

// AppendCount appends a row to the payload of a CountsEntry. Its name is an event's, and its kind is not stored.
func AppendCount(b []byte, t Traffic) []byte {
	link := uint64(t.Peer) << 1
	if t.Out {
		link++
	}
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(appendBytes(b, t.Name), link), t.Count), t.Bytes)
}

func parseCounts(rows []Traffic, payload []byte) ([]Traffic, error) {
	const most = 1 << 40
	f := fields{rest: payload}
	for len(f.rest) > 0 && !f.bad {
		name, link := f.name(), f.number(1<<33-1)
		rows = append(rows, Traffic{Name: name, Peer: p2pnet.PeerID(link >> 1), Out: link&1 != 0, Count: f.number(most), Bytes: f.number(most)})
		f.bad = f.bad || len(rows) > MaxCounts
	}
	return rows, f.err()
}

// classify gives a counted row its kind.
func classify(t Traffic) Traffic {
	switch name := t.Name; {
	case name == tap.OverheadTraffic:
		t.Kind, t.Name = KindOverhead, ""
	case name == tap.SnapshotTraffic:
		t.Kind, t.Name = KindSnapshot, ""
	case strings.HasPrefix(name, VoicePrefix):
		t.Kind, t.Name = KindVoice, ""
	case strings.HasPrefix(name, transferPrefix):
		t.Kind, t.Name = KindTransfer, ""
	case name == receiptName:
		t.Kind, t.Name = KindMotion, "receipts"
	case name == changeName || name == requestName || name == varsName:
		t.Kind = KindEvent
	case strings.HasPrefix(name, worldPrefix):
		t.Kind, t.Name = KindMotion, ""
	default:
		t.Kind = KindEvent
	}
	return t
}

// share is what one peer did of one thing in the world.
type share struct {
	kind     Kind
	name     string
	by       p2pnet.PeerID
	streamed bool
}

type weight struct{ count, size uint64 }

type objectWeight struct {
	kind             string
	changes, samples weight
	writes, poses    uint64 // of the changes' size
}

// mostly takes the bytes of the object's changes and of its samples.
func (o *objectWeight) mostly(changed, moved uint64) Kind {
	events := o.changes.size - o.writes - o.poses
	switch {
	case moved >= changed || o.poses > max(o.writes, events):
		return KindMotion
	case o.writes >= events:
		return KindVariable
	}
	return KindEvent
}

// A Splitter shares out the bytes of the world's messages, each of which is about many things, in proportion to what the journal has.
type Splitter struct {
	shares  map[share]weight
	objects map[uint64]*objectWeight
	rows    []Traffic
	totals  []ObjectTraffic
}

// NewSplitter returns a Splitter that has seen nothing.
func NewSplitter() *Splitter {
	return &Splitter{shares: map[share]weight{}, objects: map[uint64]*objectWeight{}}
}

func (s *Splitter) object(id uint64, kind string) *objectWeight {
	o := s.objects[id]
	if o == nil {
		o = &objectWeight{kind: kind}
		if len(s.objects) < maxShares {
			s.objects[id] = o
		}
	}
	return o
}

// NoteSample is for a tap.Watcher.
func (s *Splitter) NoteSample(id uint64, kind string, _ uint32) {
	o := s.object(id, kind)
	o.samples = weight{o.samples.count + 1, o.samples.size + 1}
}

// NoteChange takes a change that a tap.Watcher got.
func (s *Splitter) NoteChange(c *tap.Change) {
	key := share{KindEvent, worldPrefix + string(c.Op), p2pnet.PeerID(c.Peer), c.Streamed}
	switch c.Op {
	case tap.Write:
		key.kind, key.name = KindVariable, c.Name
	case tap.ObjectEvent:
		key.name = c.Name
	case tap.Pose:
		key.kind, key.name = KindMotion, ""
	default:
	}
	if w, known := s.shares[key]; known || len(s.shares) < maxShares {
		s.shares[key] = weight{w.count + 1, w.size + uint64(c.Size)}
	}
	if c.Kind != "" {
		o := s.object(c.ID, c.Kind)
		o.changes = weight{o.changes.count + 1, o.changes.size + uint64(c.Size)}
		switch key.kind {
		case KindVariable:
			o.writes += uint64(c.Size)
		case KindMotion:
			o.poses += uint64(c.Size)
		default:
		}
	}
}

// portions hands out a total in proportion to sizes, so that the parts add up to it.
type portions struct{ total, sizes uint64 }

func (p *portions) take(size uint64) uint64 {
	if size == 0 {
		return 0
	}
	high, low := bits.Mul64(p.total, size)
	part, _ := bits.Div64(high, low, p.sizes)
	p.total, p.sizes = p.total-part, p.sizes-size
	return part
}

// Split returns a second's traffic by thing and by object, and starts the next.
func (s *Splitter) Split(counted []Traffic, self p2pnet.PeerID) ([]Traffic, []ObjectTraffic) {
	keys := slices.SortedFunc(maps.Keys(s.shares), func(a, b share) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.by, b.by), cmp.Compare(s.shares[a].size, s.shares[b].size))
	})
	var changes, samples portions
	s.rows, s.totals = s.rows[:0], s.totals[:0]
	for _, t := range counted {
		switch row := classify(t); {
		case t.Name == changeName || t.Name == requestName || t.Name == varsName:
			changes.total += t.Bytes
			if len(s.rows)+len(keys) > 4*MaxCounts || !s.splitRow(t, keys, self) {
				s.rows = append(s.rows, row)
			}
		case row.Kind == KindMotion && row.Name == "":
			samples.total += t.Bytes
			fallthrough
		default:
			s.rows = append(s.rows, row)
		}
	}
	for _, o := range s.objects {
		changes.sizes, samples.sizes = changes.sizes+o.changes.size, samples.sizes+o.samples.size
	}
	for _, id := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[id]
		changed, moved := changes.take(o.changes.size), samples.take(o.samples.size)
		s.totals = append(s.totals, ObjectTraffic{world.ObjectID(id), o.kind, o.changes.count + o.samples.count, changed + moved, o.mostly(changed, moved)})
	}
	clear(s.shares)
	clear(s.objects)
	return s.rows, s.totals
}

// splitRow reports false if nothing in the journal explains the row.
func (s *Splitter) splitRow(t Traffic, keys []share, self p2pnet.PeerID) bool {
	sender := t.Peer
	if t.Out {
		sender = self
	}
	fits := func(key share) bool {
		return key.streamed == (t.Name == varsName) && (t.Name != requestName || key.by == sender)
	}
	all := portions{total: t.Bytes}
	for _, key := range keys {
		if fits(key) {
			all.sizes += s.shares[key].size
		}
	}
	first := len(s.rows)
	for _, key := range keys {
		if !fits(key) {
			continue
		}
		if last := len(s.rows) - 1; last < first || s.rows[last].Kind != key.kind || s.rows[last].Name != key.name {
			s.rows = append(s.rows, Traffic{Kind: key.kind, Name: key.name, Peer: t.Peer, Out: t.Out})
		}
		row, w := &s.rows[len(s.rows)-1], s.shares[key]
		row.Count, row.Bytes = row.Count+w.count, row.Bytes+all.take(w.size)
	}
	return len(s.rows) > first
}
