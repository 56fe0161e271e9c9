package p2pnet

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/patch"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	snapshotChunk = 32 << 10
	// A state of fewer bytes than minCompared arrives sooner than the peer could say what it has.
	minCompared = 4 << 10
	// A peer describes its state from Update, which a game that is loading does not call. It gets answerPatience
	// for each part of an answer, and longestComparison for all. Then it is sent whatever it is not known to have.
	answerPatience    = 2 * time.Second
	longestComparison = 15 * time.Second
)

// parcel is a saved state on its way to one peer: a joiner's snapshot, a mirror or a handover.
// It is made under the lock, prepared outside it where that is possible, and then sent.
type parcel struct {
	link    *link
	purpose Source
	packed  bool   // the peer reads blocks, unlike one of the first release
	salt    uint64 // not 0 if the peer is to be asked what it has
	base    []byte // what it is known to have without asking

	abandoned bool // the peer has been told to ask again

	state   savedState
	columns map[int][]int // see savedState.inColumns
	blocks  [][]byte

	// While the peer is being asked:
	matcher          *patch.Matcher
	question         conn.Offsets // it has the last question once the link is acknowledged up to here
	answerBy, lastBy time.Time

	end uint64 // in its lane, once it has been queued
}

// newParcel begins a parcel for l. With compare, the peer may have some of the state already.
func newParcel(l *link, purpose Source, compare bool) *parcel {
	p := &parcel{link: l, purpose: purpose, packed: l.features.Has(wire.Patches)}
	if p.packed && compare {
		var salt [8]byte
		_, _ = l.env.random.Read(salt[:]) // neither crypto/rand nor a seeded source fails
		p.salt = binary.BigEndian.Uint64(salt[:]) | 1
	}
	return p
}

// prepare does the hashing or the compressing, and needs no lock.
func (p *parcel) prepare(state savedState) {
	if !p.packed {
		p.state = state
		return
	}
	state, p.columns = state.inColumns()
	p.state = state
	switch {
	case p.base != nil:
		p.blocks = patch.Pack(state.data, patch.Diff(p.base, state.data), state.ends)
	case p.salt != 0 && len(state.data) >= minCompared:
		p.matcher = patch.NewMatcher(p.salt, state.data)
	default:
		p.blocks = patch.Pack(state.data, nil, state.ends)
	}
	p.base = nil
}

// lane is the bulk lane for a mirror, which must not hold up events.
func (p *parcel) lane() *linkLane {
	if p.purpose == FromMirror && p.packed {
		return p.link.lane(LaneBulk)
	}
	return p.link.lane(0)
}

// send queues the state, or first asks the peer what it has. It replaces an earlier parcel with the same purpose that is still asking.
func (p *parcel) send() {
	l := p.link
	// The peer takes a mirror to be older than all that it has seen, so one must not overtake the first lane.
	l.fence(p.lane(), conn.Offsets{l.lane(0).Written()})
	if p.matcher == nil {
		p.queue()
		return
	}
	l.comparing[p.purpose], p.lastBy = p, l.env.now.Add(longestComparison+l.slack())
	if p.purpose == FromHandover { // a mirror that is under way will be the best base
		p.question = l.conn.Ends()
		l.fence(p.lane(), p.question)
	}
	p.ask(nil)
}

func (p *parcel) ask(question []byte) {
	l, n := p.link, p.lane()
	l.sendOn(n, wire.Comparison{For: uint8(p.purpose), Salt: p.salt}.Head(wire.KindCompare), question)
	p.question[n.number] = n.Written()
	p.extend()
}

func (p *parcel) extend() { p.answerBy = p.link.env.now.Add(answerPatience + p.link.slack()) }

// onHashes takes a part of a peer's description of what it has.
func (l *link) onHashes(body []byte) error {
	about, part, err := wire.ParseComparison(body)
	if err != nil || int(about.For) >= len(l.comparing) {
		return wire.ErrMalformed
	}
	p := l.comparing[about.For]
	if p == nil || p.salt != about.Salt { // it comes too late
		return nil
	}
	question, done, err := p.matcher.Take(part)
	switch {
	case err != nil:
		return err
	case done:
		p.finish()
	case question != nil:
		p.ask(question)
	default:
		p.extend()
	}
	return nil
}

// tick gives up on an answer that is overdue. The time for which a question waits behind other data does not count.
func (p *parcel) tick() {
	l := p.link
	if !l.conn.Delivered(p.question) && !l.stalled(slowAfter) {
		p.extend()
		if p.purpose != FromHost { // only that one keeps others waiting
			p.lastBy = l.env.now.Add(longestComparison + l.slack())
		}
	}
	if l.env.now.After(earlier(p.answerBy, p.lastBy)) {
		p.finish()
	}
}

// finish ends the questions, and sends all that the peer is not known to have.
func (p *parcel) finish() {
	p.blocks = patch.Pack(p.state.data, p.matcher.Copies(), p.state.ends)
	p.queue()
}

func (p *parcel) queue() {
	l, n, data := p.link, p.lane(), p.state.data
	header := wire.SnapshotHeader{For: uint8(p.purpose), Size: len(data)}
	if p.packed {
		header.Blocks, header.Checksum, header.Columns = len(p.blocks), crc32.ChecksumIEEE(data), p.columns
	} else {
		p.blocks = slices.Collect(slices.Chunk(data, snapshotChunk))
	}
	start := n.Written()
	l.sendOn(n, wire.Control(wire.KindSnapshot, header), nil)
	for _, block := range p.blocks {
		n.charge(nil, l.sendOn(n, wire.KindSnapshotData.With(), block))
	}
	l.comparing[p.purpose] = nil
	p.end, p.state, p.blocks, p.matcher = n.Written(), savedState{}, nil, nil
	if n.number == 0 && p.end-start > snapshotChunk {
		l.member.snapshotEnd = p.end
	}
	if p.purpose == FromHost {
		l.member.sendHeld()
	}
}

// delivered reports whether the peer has acknowledged all of it.
func (p *parcel) delivered() bool { return p.end > 0 && p.lane().Acked() >= p.end }
