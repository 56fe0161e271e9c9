package world

import (
	"bytes"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// write is one message's worth of this peer's edits to one cell.
type write struct {
	message message
	change  system.Change // nil if the session has ended
	size    int
	counted int // in the client's total of unanswered bytes

	// before is the value that the write replaces, so that a later one that restores it can cancel both.
	before   []byte
	replaces bool // the write replaces the whole value, so before is set
}

func (w *write) cancel() bool { return w.change != nil && w.change.Cancel() }

func (w *write) add(e edit) {
	w.message.Edits = append(w.message.Edits, e)
	w.size += len(e.Data) + editOverhead
}

// updates reports whether the write's last edit sets the same item as e.
func (w *write) updates(e edit) bool {
	last := w.message.Edits[len(w.message.Edits)-1]
	if e.Keyed() && last.Keyed() {
		key, _ := value.SplitEntry(e.Data)
		lastKey, _ := value.SplitEntry(last.Data)
		return bytes.Equal(key, lastKey)
	}
	return e.Op == value.Update && last.Op == value.Update && last.Index == e.Index
}

// staging combines the writes of one frame. Each write waits in the session's queue at the place where it was
// made, and a later one may cancel it as long as only other writes have followed.
type staging struct {
	maxSize int // of a message's edits
	byCell  map[*cell][]*write
	last    *write
}

func newStaging(maxSize int) staging {
	return staging{maxSize: maxSize, byCell: map[*cell][]*write{}}
}

// reset forgets the writes of a frame that is over.
func (s *staging) reset() {
	clear(s.byCell)
	s.last = nil
}

// combine returns the write to stage for e, which displaced old, or nil if the cell is back to what the others have.
// It also returns how many of the cell's newest writes it has cancelled in favour of that one.
func (s *staging) combine(c *cell, e edit, old []byte) (next *write, cancelled int) {
	staged := s.byCell[c]
	next = &write{before: old, replaces: e.Op == value.Replace}
	for len(staged) > 0 {
		last := staged[len(staged)-1]
		joins := last == s.last && !s.full(last) || len(last.message.Edits) == 1 && last.updates(e)
		if e.Op != value.Replace && !joins {
			break
		}
		if !last.cancel() {
			staged = nil
			break
		}
		staged, cancelled = staged[:len(staged)-1], cancelled+1
		if e.Op != value.Replace {
			next = last
			break
		}
		next.before, next.replaces = last.before, last.replaces
		e.Forced = e.Forced || last.message.Edits[0].Forced
	}
	s.byCell[c] = staged
	switch edits := next.message.Edits; {
	case e.Op == value.Replace && next.replaces && !e.Forced && bytes.Equal(e.Data, next.before):
		return nil, cancelled
	case len(edits) > 0 && next.updates(e):
		next.size -= len(edits[len(edits)-1].Data) + editOverhead
		next.message.Edits = edits[:len(edits)-1]
	}
	next.add(e)
	return next, cancelled
}

func (s *staging) full(w *write) bool { return len(w.message.Edits) >= maxEdits || w.size > s.maxSize }

// add notes that a write is at the end of the session's queue. From then on only a successful cancel makes it safe to change.
func (s *staging) add(c *cell, w *write, change system.Change) {
	w.change = change
	s.byCell[c], s.last = append(s.byCell[c], w), w
}
