package conn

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
)

var errLengthPrefix = errors.New("reliable message has a malformed length")

// inStream is the receiving half of the reliable stream.
type inStream struct {
	data    buffer
	arrived coverage
	resent  spanSet // unread bytes that came in a resend

	maxMessage uint64
	checked    uint64 // the start of the first message whose length was not checked yet
	read       uint64 // the start of the next message to hand out

	joined     []byte // a message that lay in several chunks
	joinedUsed bool   // since the last tidy

	window     uint64
	released   uint64
	advertised uint64 // the highest limit sent
	windowLost bool

	stalledAt instant // when the current gap opened
	stalled   time.Duration
}

func newInStream(window, maxMessage int) inStream {
	return inStream{window: uint64(window), advertised: uint64(window), maxMessage: uint64(maxMessage)}
}

func (in *inStream) hasGap() bool { return len(in.arrived.islands) > 0 }

// awaitsData reports whether the peer is known to have more bytes, and is allowed to send them.
func (in *inStream) awaitsData() bool {
	return in.hasGap() || in.arrived.prefix < min(in.checked, in.advertised)
}

// admit says whether a segment may be stored, and changes nothing.
func (in *inStream) admit(s span) error {
	switch {
	case s.end > in.advertised:
		return fmt.Errorf("reliable data up to offset %d is beyond the window, which ends at %d", s.end, in.advertised)
	case s.end > in.arrived.prefix+maxStreamSpan:
		return fmt.Errorf("reliable data up to offset %d is too far ahead of the gap at %d", s.end, in.arrived.prefix)
	case len(in.arrived.islands) >= maxIslands && s.start > in.arrived.prefix &&
		!in.arrived.islands.joins(span{start: s.start, end: s.end}):
		return ErrIgnored // unacknowledged, so an honest peer sends it again
	}
	return nil
}

// store keeps the bytes of s that are new. The first copy of a byte stands.
func (in *inStream) store(now instant, s segment) {
	hadGap := in.hasGap()
	for {
		part, ok := in.arrived.firstMissing(s.span)
		if !ok {
			break
		}
		in.data.writeAt(part.start, s.data[part.start-s.start:part.end-s.start])
		in.arrived.add(part.start, part.end)
		if part.resends > 0 && len(in.resent) < maxIslands {
			in.resent.add(part)
		}
	}
	switch {
	case !hadGap:
		in.stalledAt = now
	case !in.hasGap():
		in.stalled += now - in.stalledAt
	}
}

// checkLengths refuses a message as soon as its length has arrived.
func (in *inStream) checkLengths() error {
	for in.checked < in.arrived.prefix {
		size, prefix := in.lengthAt(in.checked)
		switch {
		case prefix == 0:
			return nil
		case prefix != uvarintLen(size):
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
func (in *inStream) lengthAt(offset uint64) (size uint64, prefix int) {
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

func (in *inStream) next() (msg []byte, resends int, ok bool) {
	if in.read == in.checked || in.read/chunkSize != in.data.first {
		in.data.discard(in.read)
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
	default:
		in.joined = in.data.appendTo(slices.Grow(in.joined[:0], int(size)), start, int(size))
		msg, in.joinedUsed = in.joined, true
	}
	in.read = end
	for _, s := range in.resent {
		if s.start >= end {
			break
		}
		resends = max(resends, int(s.resends))
	}
	in.resent.dropBelow(end)
	return msg, resends, true
}

func (in *inStream) limit() uint64 { return in.released + in.window }

// windowDue reports whether the peer should be told its new limit: when that
// has moved far, or has moved at all and the peer is close to the old one.
func (in *inStream) windowDue() bool {
	moved, step := in.limit()-in.advertised, in.window/8
	return in.windowLost || moved > 0 && (moved >= step || in.advertised-in.data.end <= step)
}

func (in *inStream) stallTime(now instant) time.Duration {
	if in.hasGap() {
		return in.stalled + now - in.stalledAt
	}
	return in.stalled
}

func (in *inStream) restartStall(now instant) { in.stalledAt = now }

// tidy frees what a past burst of traffic left behind.
func (in *inStream) tidy() {
	if !in.joinedUsed && cap(in.joined) > MaxPacket {
		in.joined = nil
	}
	in.joinedUsed = false
	in.data.chunks.shrink()
}
