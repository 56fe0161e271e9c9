package conn

import "encoding/binary"

// maxStreamSpan bounds how far a sender runs ahead of its first unacknowledged
// byte. That keeps truncated offsets unambiguous, and reassembly small.
const maxStreamSpan = 4 << 20

// outStream is the sending half of the reliable stream: each message's length
// as a varint, then its bytes.
type outStream struct {
	data  buffer
	sent  uint64 // everything below has been sent at least once
	limit uint64 // the peer accepts nothing from here on
	acked coverage
	lost  spanSet // to resend; the first span starts with an unacknowledged byte
	tail  tail    // what follows data
}

// end returns the length of the stream so far.
func (o *outStream) end() uint64 { return o.data.end + uint64(o.tail.bytes) }

func (o *outStream) write(head, body []byte) {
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
	o.data.write(binary.AppendUvarint(prefix[:0], uint64(size)))
	o.data.write(head)
	o.data.write(body)
}

// writeShared is write for a body that never changes. It is copied only when its turn is near.
func (o *outStream) writeShared(head, body []byte) {
	if len(body) < leastShared || o.end()-o.sent < shareAfter {
		o.write(head, body)
	} else {
		o.tail.add(head, body, true)
	}
}

// unsent returns how many new bytes flow control allows.
func (o *outStream) unsent() int {
	return int(min(o.end(), o.limit, o.acked.prefix+maxStreamSpan) - o.sent)
}

func (o *outStream) pending() bool { return len(o.lost) > 0 || o.unsent() > 0 }

// takeNew returns up to size bytes that were never sent.
func (o *outStream) takeNew(size int) span {
	start := o.sent
	o.sent += uint64(min(size, o.unsent()))
	for o.data.end < o.sent {
		o.data.write(o.tail.take())
	}
	return span{start: start, end: o.sent}
}

// takeLost returns up to size of the oldest lost bytes. There must be some.
func (o *outStream) takeLost(size int) span {
	s, _ := o.acked.firstMissing(o.lost[0])
	s.end = min(s.end, s.start+uint64(size))
	o.lost.dropBelow(s.end)
	o.skipAckedLosses()
	return s
}

func (o *outStream) onAcked(s span) {
	o.acked.add(s.start, s.end)
	o.skipAckedLosses()
}

func (o *outStream) onLost(s span) {
	if missing, ok := o.acked.firstMissing(s); ok {
		o.lost.add(span{missing.start, s.end, min(s.resends+1, maxResendCount)})
	}
}

func (o *outStream) skipAckedLosses() {
	for len(o.lost) > 0 {
		if missing, ok := o.acked.firstMissing(o.lost[0]); ok {
			o.lost[0].start = missing.start
			return
		}
		o.lost.dropBelow(o.lost[0].end)
	}
}
