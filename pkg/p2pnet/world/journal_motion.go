package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// maxJournalMessage bounds one piece of motion.
const maxJournalMessage = 32 << 10

// notedMotion is what the journal keeps for an object that has moved.
type notedMotion struct {
	trail    delta.Trail
	era      int  // the last in which it was sampled
	due      bool // its trail's newest sample has yet to be written
	behind   bool // it has moved since that sample
	reframed bool // it has another parent, which only an exact pose can say
}

// journalMotion writes samples in the compact encoding, as if to a receiver that gets and acknowledges each message at once.
type journalMotion struct {
	source  delta.Source
	encoder *delta.Encoder
	waiting []*Object
	due     delta.Due
	era     int // counts the restarts
	sampled int // objects, in this era
}

func (m *journalMotion) restart() {
	m.encoder, m.era, m.sampled = delta.NewEncoder(0), m.era+1, 0
}

func (m *journalMotion) add(o *Object) {
	n := o.noted
	m.source.Add(&n.trail, streamed{id: o.id, Sample: o.latest}.rounded())
	if n.era != m.era {
		n.era, m.sampled = m.era, m.sampled+1
	}
	n.due, n.behind, m.waiting = true, false, append(m.waiting, o)
}

func (m *journalMotion) forget(o *Object) {
	if n := o.noted; n != nil {
		n.trail.Release()
		o.noted = nil
	}
}

func (m *journalMotion) write(emit func([]byte)) {
	if len(m.waiting) == 0 {
		return
	}
	slices.SortFunc(m.waiting, byID)
	m.due.Reset(&m.source)
	for _, o := range m.waiting {
		if n := o.noted; n != nil && n.due {
			n.due = false
			m.due.Add(uint64(o.id), &n.trail)
		}
	}
	for from, count := 0, 0; from < m.due.Len(); from += count {
		var data []byte
		if m.sampled > maxFromHost { // the reader keeps no baselines for so many
			_ = m.encoder.Acknowledge(nil)
		}
		data, count = m.encoder.Write(&m.due, from, maxJournalMessage)
		emit(data)
		_ = m.encoder.Acknowledge([]byte{data[0], data[1], 0}) // its number, and that none is missing
	}
	clear(m.waiting)
	m.waiting = m.waiting[:0]
}

func (o *Object) notedMotion() *notedMotion {
	if o.noted == nil {
		o.noted = new(notedMotion)
	}
	return o.noted
}

// noteAdvance comes after o's latest sample has changed. What this peer will stream waits for that, so the
// journal has the samples that the other peers had.
func (j *journal) noteAdvance(o *Object) {
	if !j.has(o) {
		return
	}
	switch n, s, r := o.notedMotion(), &o.latest, j.replica; {
	case s.Cut || n.reframed || s.Rest && streamedOf(0, streamed{Sample: *s}.rounded()).Pose != s.Pose:
		j.noteExact(o)
	case s.Rest || !r.hosting && !r.moves(o):
		j.noteSample(o)
	default:
		n.behind = true
	}
}

func (j *journal) noteStream(o *Object) {
	if j != nil && o.noted != nil && o.noted.behind {
		j.noteSample(o)
	}
}

func (j *journal) noteSample(o *Object) {
	if o.noted.due { // samples have come in a bunch
		j.flush()
	}
	j.motion.add(o)
}

func (j *journal) noteParent(o *Object) {
	if j.has(o) {
		o.notedMotion().reframed = true
	}
}

// noteExact takes the place of a sample that is waiting. In a journal, cuts is 1 for a teleport.
func (j *journal) noteExact(o *Object) {
	n, p := o.notedMotion(), o.placement()
	n.due, n.behind, n.reframed, p.cuts = false, false, false, 0
	if p.sample.Cut {
		p.cuts = 1
	}
	j.note(p.message(opPose, o.id, 0))
}
