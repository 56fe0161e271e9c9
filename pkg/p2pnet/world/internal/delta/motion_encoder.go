package delta

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

const (
	maxInFlight = 1024 // messages whose acknowledgement an encoder waits for

	timeOrder = 4 // of the Golomb code for a difference of times
)

// Encoder writes the motion messages for one receiver, and learns from its acknowledgements what it has.
type Encoder struct {
	slot  int
	token uint32
	next  uint16 // the number of the next message

	inFlight []message // oldest first
	spare    [][]sentSample

	// The message that is being written.
	current message
	out     bitWriter
	context
}

// context is what a sample is coded against besides its baselines: the samples before it in its message.
type context struct {
	id                 uint64
	head               head
	posWidth, rotWidth typicalWidth
}

func newContext(round uint16) context {
	return context{head: head{round: round}, posWidth: firstWidth, rotWidth: firstWidth}
}

type message struct {
	number  uint16
	round   uint32
	samples []sentSample
}

type sentSample struct {
	trail *Trail
	count uint32 // the trail's, when its newest sample was sent
}

// NewEncoder returns an encoder whose receiver has nothing yet. Encoders that send the same trails at the same time
// need different slots, which are small numbers.
func NewEncoder(slot int) *Encoder {
	// The first number is random, so that a late acknowledgement for an earlier encoder is not taken for this one's.
	return &Encoder{slot: slot, token: rand.Uint32(), next: uint16(rand.Uint32())}
}

// Begin starts a message in buf. The round is that of the newest sample of any trail.
func (e *Encoder) Begin(buf []byte, round uint32) {
	e.current.number, e.current.round = e.next, round
	if last := len(e.spare) - 1; e.current.samples == nil && last >= 0 {
		e.current.samples, e.spare = e.spare[last], e.spare[:last]
	}
	e.out = bitWriter{data: buf[:0]}
	e.out.put(uint64(e.next)|uint64(uint16(round))<<16, 8*headerBytes)
	e.context = newContext(uint16(round))
}

// Add writes the newest sample of t, unless that would make the message longer than limit bytes or hold too many
// samples. After it has refused one, only End may be called. Ids must rise within a message, from 1.
func (e *Encoder) Add(id uint64, t *Trail, limit int) bool {
	c, w := t.codingFor(e), &e.out
	size, pending, used := len(w.data), w.pending, w.used
	if id == e.id+1 && c.head == e.head && !c.irregular {
		w.put(1, 1)
	} else {
		e.putHead(id, c)
	}
	e.id = id
	if c.flags&axisParts != 0 {
		e.posWidth.put(w, c.posWidth)
	}
	if c.flags&rotPart != 0 {
		e.rotWidth.put(w, c.rotWidth)
	}
	for i := range c.body.last + 1 {
		w.put(c.body.values[i], uint(c.body.widths[i]))
	}
	if w.size() > limit || len(e.current.samples) == maxSamples {
		w.data, w.pending, w.used = w.data[:size], pending, used
		return false
	}
	e.current.samples = append(e.current.samples, sentSample{t, t.count})
	return true
}

func (e *Encoder) putHead(id uint64, c *coding) {
	w := &e.out
	w.put(0, 1)
	w.putNumber(id-e.id-1, 0)
	w.putFlag(c.irregular)
	if c.irregular {
		w.put(uint64(c.flags), partBits+1)
	}
	if len(e.current.samples) == 0 {
		e.head.millis = c.since
	}
	w.putFlag(c.head != e.head)
	if c.head == e.head {
		return
	}
	w.putNumber(foldSign(int64(int16(c.head.round-e.head.round))), 0)
	for i, gap := range c.head.gaps {
		w.putNumber(foldSign(int64(gap)-int64(e.head.gaps[i])), 0)
	}
	w.putFlag(c.head.millis != e.head.millis)
	if c.head.millis != e.head.millis {
		w.putNumber(foldSign(c.head.millis-e.head.millis), timeOrder)
	}
	e.head = c.head
}

// End returns the message, or nil if it has no sample.
func (e *Encoder) End() []byte {
	if len(e.current.samples) == 0 {
		return nil
	}
	if len(e.inFlight) > 0 && (len(e.inFlight) == maxInFlight || e.current.round-e.inFlight[0].round > maxAge) {
		older := e.inFlight[:(len(e.inFlight)+1)/2] // the receiver is silent
		for _, m := range older {
			e.recycle(m)
		}
		e.inFlight = slices.Delete(e.inFlight, 0, len(older))
	}
	e.inFlight = append(e.inFlight, e.current)
	e.current = message{}
	e.next++
	return e.out.finish()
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
	e.inFlight = slices.DeleteFunc(e.inFlight, func(m message) bool {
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

func (e *Encoder) recycle(m message) {
	clear(m.samples)
	e.spare = append(e.spare, m.samples[:0])
}
