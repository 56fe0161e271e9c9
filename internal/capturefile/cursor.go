package capturefile

import (
	"errors"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
)

// Entry is one thing in a capture. Which fields are set depends on its kind, and its bytes are valid until the next is read.
type Entry struct {
	Kind    EntryKind
	Time    time.Duration
	State   *State
	Notice  Notice
	Message tap.Message
	Piece   tap.Piece

	payload []byte
	last    bool // of its second
}

// Cursor reads entries in order.
type Cursor struct {
	file   *File
	chunks chunkReader
	head   head
	rest   fields        // of the second
	time   time.Duration // on the session's clock
	entry  Entry
}

// Seek returns a cursor whose first entry is the last state that is not after the given time.
func (f *File) Seek(at time.Duration) *Cursor {
	after := sort.Search(len(f.states), func(i int) bool { return f.states[i].time-f.Clock > at })
	return f.cursorAt(max(after-1, 0))
}

// SeekStart returns a cursor for the whole capture.
func (f *File) SeekStart() *Cursor { return f.cursorAt(0) }

func (f *File) cursorAt(state int) *Cursor {
	return &Cursor{file: f, chunks: chunkReader{from: f.from, offset: f.states[state].offset}}
}

// Next returns io.EOF after the last entry.
func (c *Cursor) Next() (*Entry, error) {
	for {
		if len(c.rest.rest) > 0 {
			if err := c.parseEntry(); err != nil {
				return nil, c.Malformed(err)
			}
			if c.entry.Kind == StateEntry {
				continue
			}
			return &c.entry, nil
		}
		if c.chunks.offset >= c.file.end {
			return nil, io.EOF
		}
		if isState, err := c.nextChunk(); err != nil {
			return nil, err
		} else if isState {
			return &c.entry, nil
		}
	}
}

// Malformed wraps a fault in the last entry.
func (c *Cursor) Malformed(cause error) error { return c.head.malformed(cause) }

func (c *Cursor) nextChunk() (isState bool, err error) {
	c.head, err = c.chunks.nextHead()
	if errors.Is(err, io.EOF) { // the file has shrunk since it was opened
		return false, io.ErrUnexpectedEOF
	}
	if err != nil || c.head.kind != StateChunk && c.head.kind != SecondChunk {
		return false, err
	}
	body, err := c.chunks.read(c.head)
	if err != nil {
		return false, err
	}
	if c.head.kind == SecondChunk {
		c.rest, c.time = fields{rest: body}, 0
		return false, nil
	}
	state, err := parseState(body)
	if err != nil {
		return false, c.Malformed(err)
	}
	c.entry = Entry{Kind: StateEntry, Time: c.head.time - c.file.Clock, State: state}
	return true, nil
}

func (c *Cursor) parseEntry() (err error) {
	f, earliest := &c.rest, c.entry.Time
	kind := EntryKind(f.number(127))
	c.time += time.Duration(f.number(uint64((c.head.time-c.time)/time.Millisecond))) * time.Millisecond
	c.entry = Entry{Kind: kind, Time: c.time - c.file.Clock, payload: f.bytes(), last: len(f.rest) == 0}
	e := &c.entry
	switch {
	case f.bad || e.Time < earliest:
		err = errMalformed
	case kind == NoticeEntry:
		e.Notice, err = parseNotice(e.Time, e.payload)
	case kind == MessageEntry:
		e.Message, err = parseMessage(e.payload)
	case kind == ChangesEntry || kind == MotionEntry:
		e.Piece = tap.Piece{Motion: kind == MotionEntry, Data: slices.Clone(e.payload)} // variables may keep parts of it
	}
	return err
}
