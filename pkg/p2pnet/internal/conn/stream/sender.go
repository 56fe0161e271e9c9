// Package stream is the two halves of a link's reliable, ordered byte stream. Each message is its
// length as a varint, then its bytes. The package knows offsets, and nothing of packets or acks.
package stream

import (
	"encoding/binary"
	"math/bits"
	"time"
)

// An instant is a time, counted from the creation of the connection.
type instant = time.Duration

const (
	// MaxUnacked bounds how far a sender runs ahead of its first unacknowledged
	// byte. That keeps truncated offsets unambiguous, and reassembly small.
	MaxUnacked = 4 << 20
	// MaxResends is the highest count of resends that a frame can carry.
	MaxResends = 7
)

// Cost returns how much of the stream a message of that size takes.
func Cost(size int) int { return (bits.Len64(uint64(size)|1)+6)/7 + size }

// A Sender keeps bytes until they are acknowledged, and chooses those for each packet.
type Sender struct {
	// Resends and Repeats count the pieces sent again: after a loss, and just in case.
	Resends, Repeats uint64

	data     Buffer
	tail     tail   // what follows data
	sent     uint64 // everything below has been sent at least once
	limit    uint64 // the peer accepts nothing from here on
	acked    coverage
	lost     spanSet // to resend; the first span starts with an unacknowledged byte
	repeater repeater
}

// NewSender returns a stream that begins at offset, to a peer that accepts window bytes of it.
func NewSender(offset uint64, window int, noRepeats bool) Sender {
	return Sender{
		data: Buffer{first: offset / chunkSize, end: offset}, sent: offset, limit: offset + uint64(window),
		acked: coverage{prefix: offset}, repeater: newRepeater(noRepeats),
	}
}

// Written returns the length of the stream so far.
func (o *Sender) Written() uint64 { return o.data.end + uint64(o.tail.bytes) }

// Sent returns how much of the stream has left at least once.
func (o *Sender) Sent() uint64 { return o.sent }

// Acked returns how much of the stream is acknowledged without a gap.
func (o *Sender) Acked() uint64 { return o.acked.prefix }

// Light reports whether little is unacknowledged, as with a game's events rather than a transfer.
func (o *Sender) Light() bool { return o.Written()-o.Acked() <= maxRepeatBacklog }

// Shared returns how many queued bytes are still in the memory that WriteShared was given.
func (o *Sender) Shared() int { return o.tail.shared }

// RaiseLimit takes the offset up to which the peer accepts data.
func (o *Sender) RaiseLimit(limit uint64) { o.limit = max(o.limit, limit) }

// Write queues a copy of head and body as one message.
func (o *Sender) Write(head, body []byte) {
	size := len(head) + len(body)
	if o.tail.bytes > 0 {
		o.tail.add(head, body, false)
		return
	}
	if room := o.data.room(o.data.end); len(room) >= binary.MaxVarintLen64+size {
		n := binary.PutUvarint(room, uint64(size))
		n += copy(room[n:], head)
		n += copy(room[n:], body)
		o.data.end += uint64(n)
		return
	}
	var prefix [binary.MaxVarintLen64]byte
	o.data.Write(binary.AppendUvarint(prefix[:0], uint64(size)))
	o.data.Write(head)
	o.data.Write(body)
}

// WriteShared is Write for a body that never changes. It is copied only when its turn is near.
func (o *Sender) WriteShared(head, body []byte) {
	if len(body) < leastShared || o.Written()-o.sent < shareAfter {
		o.Write(head, body)
	} else {
		o.tail.add(head, body, true)
	}
}

// unsent returns how many new bytes flow control allows.
func (o *Sender) unsent() int {
	return int(min(o.Written(), o.limit, o.acked.prefix+MaxUnacked) - o.sent)
}

// Pending reports whether there is lost or new data to send.
func (o *Sender) Pending() bool { return len(o.lost) > 0 || o.unsent() > 0 }

// PlanData fills the plan with lost data, then new data. A new piece of up to repeatRoom bytes may be repeated later.
func (o *Sender) PlanData(now instant, plan *Plan, repeatRoom int) {
	for len(o.lost) > 0 && plan.free(false) > 0 {
		s := o.takeLost(plan.free(false))
		plan.spans.add(s)
		o.repeater.onResent(now, s)
		o.Resends++
	}
	if size := plan.free(false); size > 0 && o.unsent() > 0 {
		s := o.takeNew(size)
		plan.spans.add(s)
		o.repeater.onSent(now, s, repeatRoom)
	}
}

// AppendData appends the bytes of a planned span to dst.
func (o *Sender) AppendData(dst []byte, s Span) []byte { return o.data.AppendTo(dst, s.Start, s.Len()) }

// takeNew returns up to size bytes that were never sent.
func (o *Sender) takeNew(size int) Span {
	start := o.sent
	o.sent += uint64(min(size, o.unsent()))
	for o.data.end < o.sent {
		o.data.Write(o.tail.take())
	}
	return Span{Start: start, End: o.sent}
}

// takeLost returns up to size of the oldest lost bytes. There must be some.
func (o *Sender) takeLost(size int) Span {
	s, _ := o.acked.firstMissing(o.lost[0])
	s.End = min(s.End, s.Start+uint64(size))
	o.lost.dropBelow(s.End)
	o.skipAckedLosses()
	return s
}

// OnAcked notes that the peer has a span.
func (o *Sender) OnAcked(s Span) {
	o.acked.add(s.Start, s.End)
	o.skipAckedLosses()
}

// FreeAcked frees the bytes that the peer has without a gap.
func (o *Sender) FreeAcked() {
	o.data.Discard(o.acked.prefix)
	o.repeater.forgetAcked(&o.acked)
}

// Tidy frees what a past burst of traffic left behind.
func (o *Sender) Tidy() {
	o.data.Shrink()
	o.acked.islands.shrink()
	o.lost.shrink()
}

// OnLost queues a span to be sent again.
func (o *Sender) OnLost(s Span) {
	if missing, ok := o.acked.firstMissing(s); ok {
		o.lost.add(Span{missing.Start, s.End, min(s.Resends+1, MaxResends)})
	}
}

func (o *Sender) skipAckedLosses() {
	for len(o.lost) > 0 {
		if missing, ok := o.acked.firstMissing(o.lost[0]); ok {
			o.lost[0].Start = missing.Start
			return
		}
		o.lost.dropBelow(o.lost[0].End)
	}
}
