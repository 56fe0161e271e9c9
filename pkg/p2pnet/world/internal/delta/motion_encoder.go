package delta

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// maxInFlight is how many messages an encoder waits to have acknowledged.
const maxInFlight = 1024

// Encoder writes the motion messages for one receiver, and learns from its acknowledgements what it has.
type Encoder struct {
	slot  int
	token uint32
	next  uint16 // the number of the next message

	inFlight []*message // oldest first
	spare    []*message
}

// message is one that has been sent. Other encoders copy it if they would write the same.
type message struct {
	number  uint16
	round   uint32
	samples []sentSample
	data    []byte
	filled  int // the limit that kept a further sample out, or 0
}

type sentSample struct {
	trail     *Trail
	count     uint32 // the trail's, when its newest sample was sent
	baselines uint32
}

// Due lists the objects whose newest samples are to be sent, by rising id from 1.
type Due struct {
	Len int
	At  func(i int) (id uint64, t *Trail)
}

// NewEncoder returns an encoder whose receiver has nothing yet. Encoders that send the same trails at the same time
// need different slots, which are small numbers.
func NewEncoder(slot int) *Encoder {
	// The first number is random, so that a late acknowledgement for an earlier encoder is not taken for this one's.
	return &Encoder{slot: slot, token: rand.Uint32(), next: uint16(rand.Uint32())}
}

// Write returns a message of at most limit bytes, and how many of the objects that are due it holds. It holds none if
// the first does not fit. The round is that of the newest sample of any trail. The bytes are good until the next call on e.
func (e *Encoder) Write(round uint32, due Due, limit int) (data []byte, count int) {
	m := e.newMessage(round)
	_, first := due.At(0)
	start := first.codingFor(first.baselinesFor(e))
	if other := start.message; other != nil && other.round == round && e.wouldWrite(other, due, limit) {
		m.samples, m.data = append(m.samples, other.samples...), append(m.data, other.data...)
		binary.LittleEndian.PutUint16(m.data, m.number)
	} else {
		start.message = m
		e.fill(m, due, limit)
	}
	if len(m.samples) == 0 {
		e.recycle(m)
		return nil, 0
	}
	e.inFlight = append(e.inFlight, m)
	e.next++
	return m.data, len(m.samples)
}

func (e *Encoder) newMessage(round uint32) *message {
	if len(e.inFlight) > 0 && (len(e.inFlight) == maxInFlight || round-e.inFlight[0].round > maxAge) {
		older := e.inFlight[:(len(e.inFlight)+1)/2] // the receiver is silent
		for _, m := range older {
			e.recycle(m)
		}
		e.inFlight = slices.Delete(e.inFlight, 0, len(older))
	}
	if len(e.spare) == 0 {
		e.spare = append(e.spare, new(message))
	}
	m := e.spare[len(e.spare)-1]
	e.spare = e.spare[:len(e.spare)-1]
	m.number, m.round = e.next, round
	return m
}

// wouldWrite reports whether m has the very samples that e would write, against the same baselines.
// It looks at all of them, because m may have been used again since a coding pointed to it.
func (e *Encoder) wouldWrite(m *message, due Due, limit int) bool {
	n := len(m.samples)
	if n == 0 || n > due.Len || len(m.data) > limit || n < due.Len && m.filled != limit {
		return false
	}
	for i, s := range m.samples {
		if _, t := due.At(i); s.trail != t || s.count != t.count || s.baselines != t.baselinesFor(e) {
			return false
		}
	}
	return true
}

func (e *Encoder) fill(m *message, due Due, limit int) {
	w := sampleWriter{bitWriter{data: m.data}, newContext(uint16(m.round))}
	w.put(uint64(m.number)|uint64(uint16(m.round))<<16, 8*headerBytes)
	for i := range due.Len {
		id, t := due.At(i)
		baselines := t.baselinesFor(e)
		if i == maxSamples || !w.add(id, t.codingFor(baselines), limit) {
			m.filled = limit
			break
		}
		m.samples = append(m.samples, sentSample{t, t.count, baselines})
	}
	m.data = w.finish()
}

// Acknowledge takes what the receiver's [Decoder.AppendAck] wrote.
func (e *Encoder) Acknowledge(ack []byte) error {
	if len(ack) == 0 { // the receiver lacks a baseline
		e.token++
		return nil
	}
	missing, n := binary.Uvarint(ack[min(2, len(ack)):])
	if n <= 0 || 2+n != len(ack) {
		return ErrMalformed
	}
	newest := binary.LittleEndian.Uint16(ack)
	e.inFlight = slices.DeleteFunc(e.inFlight, func(m *message) bool {
		back := int16(newest - m.number)
		switch {
		case back < 0, back < ackWindow && missing>>back&1 != 0: // it may yet arrive
			return false
		case back < ackWindow:
			for _, s := range m.samples {
				s.trail.acknowledge(e, s.count)
			}
		}
		e.recycle(m)
		return true
	})
	return nil
}

func (e *Encoder) recycle(m *message) {
	clear(m.samples)
	*m = message{samples: m.samples[:0], data: m.data[:0]}
	e.spare = append(e.spare, m)
}
