package delta

// Source is what one sender's trails and encoders share. The zero value is ready to use.
type Source struct {
	round  uint32 // counts the times that there were new samples to send, and so names them
	hasNew bool   // a sample has been added in this round
	ages   ageTally

	predictor predictor // of the last sample that was coded

	places uint32      // how many have been given out
	free   []sampleRef // the places of released trails, each with the serial to go on from
}

// sampleRef names a sample among all of a source's. Encoders keep these, so that an
// acknowledgement touches one small array and not every object.
type sampleRef struct {
	place  uint32 // of the trail
	serial uint32 // counts the samples in that place
}

// Add makes s the sample of t that encoders send. A round lasts until the next [Due.Reset],
// and a second sample in one round replaces the first.
func (src *Source) Add(t *Trail, s Sample) {
	if t.source != src {
		t.Release()
		t.source, t.newest = src, src.takePlace()
	}
	if !src.hasNew {
		src.round, src.hasNew = src.round+1, true
		src.ages.review()
	}
	t.codings, t.rest = t.codings[:0], s.Rest
	if len(t.points) > 0 && t.back(0).round == src.round {
		*t.back(0) = pointOf(s, src.round)
		return
	}
	t.add(pointOf(s, src.round))
	t.newest.serial++
}

func (src *Source) takePlace() sampleRef {
	if last := len(src.free) - 1; last >= 0 {
		ref := src.free[last]
		src.free = src.free[:last]
		return ref
	}
	src.places++
	return sampleRef{place: src.places - 1}
}

// Release empties a trail whose object is gone.
func (t *Trail) Release() {
	if src := t.source; src != nil {
		// The gap keeps what receivers had of this trail from counting for the next one in its place.
		src.free = append(src.free, sampleRef{t.newest.place, t.newest.serial + keptSamples})
	}
	*t = Trail{}
}

// Due lists the trails whose newest samples are to be sent. It keeps the messages that were written from it,
// so that an encoder whose receiver has the same baselines as another's only copies them.
type Due struct {
	source  *Source
	entries []dueEntry
	refs    []sampleRef // of the entries

	written   []writtenMessage
	baselines []uint32 // of the written messages' samples, one after another
	data      []byte   // likewise

	wanted []uint32 // scratch
}

type dueEntry struct {
	id     uint64
	trail  *Trail
	latest int // 1 plus the index of the last message that starts here, or 0
}

type writtenMessage struct {
	baselines, data extent
	limit           int  // that it was written for
	full            bool // the limit kept a further sample out
	earlier         int  // like dueEntry.latest
}

type extent struct{ start, end int }

// Reset empties the list, for trails of src. No sample may be added to those while the list is in use.
func (d *Due) Reset(src *Source) {
	src.hasNew = false
	clear(d.entries)
	d.source, d.entries, d.refs = src, d.entries[:0], d.refs[:0]
	d.written, d.baselines, d.data = d.written[:0], d.baselines[:0], d.data[:0]
}

// Add lists a trail that has a sample. Ids must rise, from 1.
func (d *Due) Add(id uint64, t *Trail) {
	d.entries, d.refs = append(d.entries, dueEntry{id: id, trail: t}), append(d.refs, t.newest)
}

// Len returns how many trails are listed.
func (d *Due) Len() int { return len(d.entries) }
