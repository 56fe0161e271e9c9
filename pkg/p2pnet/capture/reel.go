package capture

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
)

const (
	// fullSecond is the size at which a busy second goes on in another chunk.
	fullSecond    = 1 << 20
	chunkOverhead = 64 // bytes of memory
)

// reel is the recent part of a capture. It starts with a state, and passes each chunk on to the disk.
type reel struct {
	keep   time.Duration
	memory int
	disk   *disk // nil without a file

	// A second's entries wait for its end, since packing all its motion at once is much quicker.
	packMotion  func(noted []byte, emit func([]byte))
	waiting     []waitingEntry
	waitingData []byte
	otherBytes  int // of those that are not motion

	second    capturefile.Second
	takes     []take
	bytes     int
	stateSize int   // of the last
	broken    error // why nothing more can be recorded
}

// take is a state, and the seconds that follow it.
type take struct {
	chunks []capturefile.Chunk
	bytes  int
}

type waitingEntry struct {
	kind capturefile.EntryKind
	at   time.Duration
	size int
}

func (r *reel) add(kind capturefile.EntryKind, at time.Duration, payload []byte) {
	r.waiting, r.waitingData = append(r.waiting, waitingEntry{kind, at, len(payload)}), append(r.waitingData, payload...)
	if kind != capturefile.MotionEntry {
		r.otherBytes += len(payload)
	}
	if len(r.waitingData) >= fullSecond {
		r.cut(at)
	}
}

func (r *reel) cut(at time.Duration) {
	data := r.waitingData
	for _, e := range r.waiting {
		if e.kind == capturefile.MotionEntry {
			r.packMotion(data[:e.size], func(packed []byte) { r.second.Add(e.kind, e.at, packed) })
		} else {
			r.second.Add(e.kind, e.at, data[:e.size])
		}
		data = data[e.size:]
	}
	r.waiting, r.waitingData, r.otherBytes = r.waiting[:0], r.waitingData[:0], 0
	r.push(r.second.Cut(at))
}

// addState comes right after a cut, or first of all.
func (r *reel) addState(state *capturefile.State, at time.Duration) {
	chunk, err := state.Chunk(r.second.Cut(at).Time)
	r.broken = cmp.Or(r.broken, err)
	if r.broken == nil {
		r.takes, r.stateSize = append(r.takes, take{}), len(chunk.Body)
		r.push(chunk)
	} else {
		r.disk.fail(r.broken)
	}
}

func (r *reel) push(c capturefile.Chunk) {
	if r.broken != nil {
		return
	}
	last, size := &r.takes[len(r.takes)-1], len(c.Body)+chunkOverhead
	last.chunks, last.bytes, r.bytes = append(last.chunks, c), last.bytes+size, r.bytes+size
	r.disk.write(c)
	for len(r.takes) > 1 && (r.bytes > r.memory || c.Time-r.takes[1].chunks[0].Time >= r.keep) {
		r.bytes -= r.takes[0].bytes
		r.takes = slices.Delete(r.takes, 0, 1)
	}
}

// sinceState returns how many bytes follow the last state.
func (r *reel) sinceState() int {
	if r.broken != nil {
		return 0
	}
	return r.takes[len(r.takes)-1].bytes - r.stateSize + r.otherBytes
}

func (r *reel) recent() (chunks []capturefile.Chunk, err error) {
	if len(r.waiting) > 0 {
		r.cut(0)
	}
	for _, t := range r.takes {
		chunks = append(chunks, t.chunks...)
	}
	return chunks, r.broken
}

func (r *reel) failure() error { return cmp.Or(r.broken, r.disk.err()) }
