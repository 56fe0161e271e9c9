package world

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// notedMotion is what the journal keeps for each object.
type notedMotion struct {
	waiting  int32 // 1 plus the index of its sample among those waiting, or 0
	sampled  bool  // it has had a sample
	behind   bool  // it has moved since the last
	reframed bool  // it has another parent, which only an exact pose can say
}

// journalMotion collects samples, at most one of each object, for the next piece.
type journalMotion struct {
	waiting []waitingSample
	order   []int // scratch space: indexes are quicker to sort than samples
}

type waitingSample struct {
	object *Object // nil if the sample has been withdrawn
	notedSample
}

func (m *journalMotion) add(o *Object, s delta.Sample) {
	m.waiting = append(m.waiting, waitingSample{o, notedSample{id: o.id, Sample: s}})
	o.noted.waiting, o.noted.sampled, o.noted.behind = int32(len(m.waiting)), true, false
}

func (m *journalMotion) withdraw(o *Object) {
	if i := o.noted.waiting; i > 0 {
		m.waiting[i-1].object, o.noted.waiting = nil, 0
	}
}

func (m *journalMotion) forget(o *Object) {
	m.withdraw(o)
	if o.noted.sampled {
		m.waiting = append(m.waiting, waitingSample{o, notedSample{id: o.id, gone: true}})
	}
	o.noted = notedMotion{}
}

// appendTo empties the list.
func (m *journalMotion) appendTo(b []byte) []byte {
	m.order = m.order[:0]
	for i := range m.waiting {
		m.order = append(m.order, i)
	}
	slices.SortFunc(m.order, func(i, k int) int { return cmp.Or(cmp.Compare(m.waiting[i].id, m.waiting[k].id), i-k) })
	for _, i := range m.order {
		if s := &m.waiting[i]; s.object != nil {
			b, s.object.noted.waiting = s.appendTo(b), 0
		}
	}
	clear(m.waiting)
	m.waiting = m.waiting[:0]
	return b
}

// noteAdvance comes after o's latest sample has changed. What this peer will stream waits for that, so the
// journal has the samples that the other peers had.
func (j *journal) noteAdvance(o *Object) {
	if !j.has(o) {
		return
	}
	switch s, r := &o.latest, j.replica; {
	case s.Cut || o.noted.reframed || s.Rest && streamedOf(0, streamed{Sample: *s}.rounded()).Pose != s.Pose:
		j.noteExact(o)
	case s.Rest || !r.hosting && !r.moves(o):
		j.noteSample(o, streamed{Sample: *s}.rounded())
	default:
		o.noted.behind = true
	}
}

func (j *journal) noteStream(o *Object, s delta.Sample) {
	if j != nil && o.noted.behind {
		j.noteSample(o, s)
	}
}

func (j *journal) noteSample(o *Object, s delta.Sample) {
	if o.noted.waiting > 0 { // samples have come in a bunch
		j.flush()
	}
	j.motion.add(o, s)
}

func (j *journal) noteParent(o *Object) {
	if j.has(o) {
		o.noted.reframed = true
	}
}

// noteExact takes the place of a sample that is waiting. In a journal, cuts is 1 for a teleport.
func (j *journal) noteExact(o *Object) {
	j.motion.withdraw(o)
	p := o.placement()
	o.noted.behind, o.noted.reframed, p.cuts = false, false, 0
	if p.sample.Cut {
		p.cuts = 1
	}
	j.note(p.message(opPose, o.id, 0))
}
