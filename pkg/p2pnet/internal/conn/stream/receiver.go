package stream

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// maxIslands bounds the pieces that wait behind gaps, and so the work that
	// one frame can cause.
	maxIslands = 2048
	// maxLengthPrefix is enough for any message under 32 GiB.
	maxLengthPrefix = 5
	// keptJoinSize is the largest buffer for joining a message that an idle stream keeps.
	keptJoinSize = 1168
)

// ErrTooManyGaps refuses data that is valid, but that there is no room to keep track of.
var ErrTooManyGaps = errors.New("too many gaps in the stream")

var errLengthPrefix = errors.New("reliable message has a malformed length")

// A Receiver puts pieces of the stream in order, cuts it into messages, and sets the sender's limit.
type Receiver struct {
	data    Buffer
	arrived coverage
	resent  spanSet // unread bytes that came in a resend

	maxMessage uint64
	checked    uint64 // the start of the first message whose length was not checked yet
	read       uint64 // the start of the next message to hand out

	joined     []byte // a message that lay in several chunks
	joinedUsed bool   // a message has needed much of it since the last Tidy

	window     uint64
	released   uint64
	advertised uint64 // the highest limit sent
	windowLost bool

	stalledAt instant // when the current gap opened
	stalled   time.Duration
}

// NewReceiver returns a stream that begins at offset, and accepts window bytes beyond those that were released.
func NewReceiver(offset uint64, window, maxMessage int) Receiver {
	return Receiver{
		data: Buffer{first: offset / chunkSize, end: offset}, arrived: coverage{prefix: offset}, checked: offset, read: offset,
		window: uint64(window), released: offset, advertised: offset + uint64(window), maxMessage: uint64(maxMessage),
	}
}

// Arrived returns how much of the stream has arrived without a gap.
func (in *Receiver) Arrived() uint64 { return in.arrived.prefix }

// Taken returns how much of the stream Next has handed out.
func (in *Receiver) Taken() uint64 { return in.read }

// Highest returns the offset after the furthest byte that has arrived.
func (in *Receiver) Highest() uint64 { return in.data.end }

// Has returns how many bytes of s have arrived.
func (in *Receiver) Has(s Span) int {
	has := s.Len()
	for missing, ok := in.arrived.firstMissing(s); ok; missing, ok = in.arrived.firstMissing(s) {
		has -= missing.Len()
		s.Start = missing.End
	}
	return has
}

// HasGap reports whether some bytes wait for earlier ones.
func (in *Receiver) HasGap() bool { return len(in.arrived.islands) > 0 }

// AwaitsData reports whether the peer is known to have more bytes, and is allowed to send them.
func (in *Receiver) AwaitsData() bool {
	return in.HasGap() || in.arrived.prefix < min(in.checked, in.advertised)
}

// Check says whether a span may be stored, and changes nothing.
func (in *Receiver) Check(s Span) error {
	switch {
	case s.End > in.advertised:
		return fmt.Errorf("reliable data up to offset %d is beyond the window, which ends at %d", s.End, in.advertised)
	case s.End > in.arrived.prefix+MaxUnacked:
		return fmt.Errorf("reliable data up to offset %d is too far ahead of the gap at %d", s.End, in.arrived.prefix)
	case len(in.arrived.islands) >= maxIslands && s.Start > in.arrived.prefix &&
		!in.arrived.islands.joins(Span{Start: s.Start, End: s.End}):
		return ErrTooManyGaps
	}
	return nil
}

// Store keeps the bytes of s that are new. The first copy of a byte stands.
func (in *Receiver) Store(now instant, s Span, data []byte) {
	hadGap := in.HasGap()
	for {
		part, ok := in.arrived.firstMissing(s)
		if !ok {
			break
		}
		in.data.writeAt(part.Start, data[part.Start-s.Start:part.End-s.Start])
		in.arrived.add(part.Start, part.End)
		if part.Resends > 0 && len(in.resent) < maxIslands {
			in.resent.add(part)
		}
	}
	switch {
	case !hadGap:
		in.stalledAt = now
	case !in.HasGap():
		in.stalled += now - in.stalledAt
	}
}

// CheckLengths refuses a message as soon as its length has arrived.
func (in *Receiver) CheckLengths() error {
	for in.checked < in.arrived.prefix {
		size, prefix := in.lengthAt(in.checked)
		switch {
		case prefix == 0:
			return nil
		case prefix != Cost(int(size))-int(size):
			return errLengthPrefix
		case size > in.maxMessage:
			return fmt.Errorf("reliable message of %d bytes is over the limit of %d", size, in.maxMessage)
		}
		in.checked += uint64(prefix) + size
	}
	return nil
}

// lengthAt decodes the varint at offset, whose first byte has arrived. Its own
// length is 0 if the rest has not, and -1 if it is too long.
func (in *Receiver) lengthAt(offset uint64) (size uint64, prefix int) {
	if b := in.data.from(offset)[0]; b < 0x80 {
		return uint64(b), 1
	}
	for i := range uint64(maxLengthPrefix) {
		if offset+i == in.arrived.prefix {
			return 0, 0
		}
		b := in.data.from(offset + i)[0]
		size |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return size, int(i) + 1
		}
	}
	return 0, -1
}

// Next returns the next whole message, which is valid until the next call on in, and how often its bytes were resent.
func (in *Receiver) Next() (msg []byte, resends int, ok bool) {
	if in.read == in.checked || in.read/chunkSize != in.data.first {
		in.data.Discard(in.read)
	}
	if in.read == in.checked {
		return nil, 0, false
	}
	size, prefix := in.lengthAt(in.read)
	start := in.read + uint64(prefix)
	end := start + size
	switch {
	case end > in.arrived.prefix:
		return nil, 0, false
	case size == 0:
	case start%chunkSize+size <= chunkSize:
		msg = in.data.from(start)[:size:size]
	case size > largestJoin:
		msg = in.data.AppendTo(make([]byte, 0, size), start, int(size))
	default:
		in.joined = in.data.AppendTo(slices.Grow(in.joined[:0], int(size)), start, int(size))
		msg, in.joinedUsed = in.joined, in.joinedUsed || len(in.joined) > cap(in.joined)/4
	}
	in.read = end
	for _, s := range in.resent {
		if s.Start >= end {
			break
		}
		resends = max(resends, int(s.Resends))
	}
	in.resent.dropBelow(end)
	return msg, resends, true
}

// Release opens the window by the Cost of messages that were consumed.
func (in *Receiver) Release(cost int) { in.released += uint64(cost) }

// Limit returns the offset up to which the peer may send.
func (in *Receiver) Limit() uint64 { return in.released + in.window }

// Advertise returns the limit, for a packet that tells it to the peer.
func (in *Receiver) Advertise() uint64 {
	in.advertised, in.windowLost = in.Limit(), false
	return in.advertised
}

// OnLimitLost makes the limit due again, after the loss of a packet that held it.
func (in *Receiver) OnLimitLost() { in.windowLost = true }

// LimitDue reports whether the peer should be told its new limit: when that
// has moved far, or has moved at all and the peer is close to the old one.
func (in *Receiver) LimitDue() bool {
	moved, step := in.Limit()-in.advertised, in.window/8
	return in.windowLost || moved > 0 && (moved >= step || in.advertised-in.data.end <= step)
}

// StallTime returns how long, in all, data has waited behind a gap.
func (in *Receiver) StallTime(now instant) time.Duration {
	if in.HasGap() {
		return in.stalled + now - in.stalledAt
	}
	return in.stalled
}

// RestartStall leaves the time so far out of the current gap's wait.
func (in *Receiver) RestartStall(now instant) { in.stalledAt = now }

// largestJoin bounds the buffer that a lane reuses, since every lane has one. A larger message gets memory of its own.
const largestJoin = 256 << 10

// Tidy frees what a past burst of traffic left behind.
func (in *Receiver) Tidy() {
	if !in.joinedUsed && cap(in.joined) > keptJoinSize {
		in.joined = nil
	}
	in.joinedUsed = false
	in.data.Shrink()
	in.arrived.islands.shrink()
	in.resent.shrink()
}
