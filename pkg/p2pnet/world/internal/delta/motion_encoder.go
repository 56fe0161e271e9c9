package delta

import (
	"encoding/binary"
	"slices"
)

const (
	// maxInFlight is how many messages an encoder waits to have acknowledged.
	maxInFlight = 1024
	// maxCompared is how many of the other encoders' messages one looks at before it writes its own.
	maxCompared = 16
)

// Encoder writes the motion messages for one receiver, and learns from its acknowledgements what it has.
type Encoder struct {
	next  uint16      // the number of the next message
	known []knowledge // by the trail's place

	inFlight []sentMessage // oldest first
	sent     []sampleRef   // their samples, among those of messages that are no longer in flight
}

// knowledge is which of a trail's samples the receiver has acknowledged.
type knowledge struct {
	serial  uint32 // of the newest
	samples uint32 // bit n is for the sample n before that
}

type sentMessage struct {
	number  uint16
	round   uint32
	samples extent
}

// NewEncoder returns an encoder whose receiver has nothing yet. The number of its first message should be arbitrary,
// so that a late acknowledgement for an earlier encoder is not taken for this one's.
func NewEncoder(first uint16) *Encoder { return &Encoder{next: first} }

// Write returns a message of at most limit bytes, and how many samples it holds, which are those from an index of due on.
// It holds none if the first does not fit. The bytes are good until due is next used.
func (e *Encoder) Write(due *Due, from, limit int) (data []byte, count int) {
	if from == 0 {
		due.source.ages.note(e.knownBefore(due.refs[0]))
	}
	m := e.findWritten(due, from, limit)
	if m == nil {
		m = e.fill(due, from, limit)
	}
	data, count = due.data[m.data.start:m.data.end], m.baselines.end-m.baselines.start
	if count == 0 {
		return nil, 0
	}
	binary.LittleEndian.PutUint16(data, e.next)
	e.remember(due.source.round, due.refs[from:from+count])
	return data, count
}

// knownBefore returns a set in which bit n says that the receiver has the sample n before ref's.
func (e *Encoder) knownBefore(ref sampleRef) uint32 {
	if int(ref.place) >= len(e.known) {
		return 0
	}
	k := e.known[ref.place]
	return k.samples << (ref.serial - k.serial)
}

// findWritten returns another encoder's message that is the very one that e would write, or nil.
func (e *Encoder) findWritten(due *Due, from, limit int) *writtenMessage {
	due.wanted = due.wanted[:0]
	for at, tried := due.entries[from].latest, 0; at != 0 && tried < maxCompared; at, tried = due.written[at-1].earlier, tried+1 {
		m := &due.written[at-1]
		if m.data.end-m.data.start > limit || m.full && m.limit != limit {
			continue
		}
		theirs := due.baselines[m.baselines.start:m.baselines.end]
		if len(due.wanted) < len(theirs) {
			due.wanted = e.appendBaselines(due.wanted, &due.source.ages, due.refs[from+len(due.wanted):from+len(theirs)])
		}
		if slices.Equal(theirs, due.wanted[:len(theirs)]) {
			return m
		}
	}
	return nil
}

func (e *Encoder) appendBaselines(dst []uint32, ages *ageTally, refs []sampleRef) []uint32 {
	var lastKnown, chosen uint32
	for _, ref := range refs {
		if known := e.knownBefore(ref); known != lastKnown { // neighbours have mostly travelled together
			lastKnown, chosen = known, ages.choose(known)
		}
		dst = append(dst, chosen)
	}
	return dst
}

func (e *Encoder) fill(due *Due, from, limit int) *writtenMessage {
	m := writtenMessage{limit: limit, earlier: due.entries[from].latest}
	m.baselines.start, m.data.start = len(due.baselines), len(due.data)
	w := sampleWriter{bitWriter{data: due.data}, newContext(uint16(due.source.round))}
	w.put(uint64(uint16(due.source.round))<<16, 8*headerBytes)
	for i, entry := range due.entries[from:] {
		baselines := due.source.ages.choose(e.knownBefore(due.refs[from+i]))
		if i == maxSamples || !w.add(entry.id, entry.trail.codingFor(baselines), uint(m.data.start)+uint(max(limit, 0))) {
			m.full = true
			break
		}
		due.baselines = append(due.baselines, baselines)
	}
	due.data = w.finish()
	m.baselines.end, m.data.end = len(due.baselines), len(due.data)
	due.written = append(due.written, m)
	due.entries[from].latest = len(due.written)
	return &due.written[len(due.written)-1]
}

// remember notes a message until it is acknowledged.
func (e *Encoder) remember(round uint32, refs []sampleRef) {
	if len(e.inFlight) > 0 && (len(e.inFlight) == maxInFlight || round-e.inFlight[0].round > maxAge) {
		e.inFlight = slices.Delete(e.inFlight, 0, (len(e.inFlight)+1)/2) // the receiver is silent
	}
	if len(e.sent)+len(refs) > cap(e.sent) {
		e.compact()
		e.sent = slices.Grow(e.sent, len(e.sent)+2*len(refs)) // so that compacting stays rare
	}
	start := len(e.sent)
	e.sent = append(e.sent, refs...)
	e.inFlight = append(e.inFlight, sentMessage{e.next, round, extent{start, len(e.sent)}})
	e.next++
}

// compact drops the samples of the messages that are no longer in flight.
func (e *Encoder) compact() {
	kept := 0
	for i := range e.inFlight {
		samples := &e.inFlight[i].samples
		count := copy(e.sent[kept:], e.sent[samples.start:samples.end])
		*samples, kept = extent{kept, kept + count}, kept+count
	}
	e.sent = e.sent[:kept]
}

// Acknowledge takes what the receiver's [Decoder.AppendAck] wrote.
func (e *Encoder) Acknowledge(ack []byte) error {
	if len(ack) == 0 { // the receiver lacks a baseline
		clear(e.known)
		return nil
	}
	missing, n := binary.Uvarint(ack[min(2, len(ack)):])
	if n <= 0 || 2+n != len(ack) {
		return ErrMalformed
	}
	newest := binary.LittleEndian.Uint16(ack)
	e.inFlight = slices.DeleteFunc(e.inFlight, func(m sentMessage) bool {
		back := int16(newest - m.number)
		switch {
		case back < 0, back < ackWindow && missing>>back&1 != 0: // it may yet arrive
			return false
		case back < ackWindow:
			e.learn(e.sent[m.samples.start:m.samples.end])
		}
		return true
	})
	return nil
}

// learn notes that the receiver has these samples.
func (e *Encoder) learn(refs []sampleRef) {
	known := e.known
	for _, ref := range refs {
		if int(ref.place) >= len(known) {
			known = append(known, make([]knowledge, int(ref.place)+1-len(known))...)
			e.known = known
		}
		k := &known[ref.place]
		if ahead := ref.serial - k.serial; int32(ahead) >= 0 || k.samples == 0 {
			*k = knowledge{ref.serial, k.samples<<ahead | 1}
		} else {
			k.samples |= 1 << -ahead
		}
	}
}
