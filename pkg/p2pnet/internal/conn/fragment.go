package conn

import (
	"encoding/binary"
	"errors"
)

const (
	// maxPartialMessages bounds the unreliable messages that wait for more fragments.
	maxPartialMessages = 16
	// maxFragmentHeader is the frame's type and length, then its three fields.
	maxFragmentHeader = 1 + 2 + 3*2
	// maxFragmentDistance keeps a fragment's distance within two bytes.
	maxFragmentDistance = 1<<14 - 1
	// minFragment is the least of a message that is worth a header and the risk of one more packet.
	minFragment = 32
)

var errFragment = errors.New("fragment lies outside its message")

// A fragment is a part of an unreliable message that is too large for the path. The number
// of the packet with the first fragment identifies the message: no other starts there.
type fragment struct {
	distance     uint64 // how many packets before this one the message started
	size, offset int    // of the whole message, and of data in it
	data         []byte
	position     int // how many whole unreliable messages come before it in the packet
}

func parseFragment(body []byte) (fragment, error) {
	r := frameReader{rest: body}
	distance, size, offset := r.uvarint(), r.uvarint(), r.uvarint()
	if size > MaxUnreliable || offset >= size || uint64(len(r.rest)) > size-offset {
		r.fail(errFragment)
	}
	return fragment{distance: distance, size: int(size), offset: int(offset), data: r.rest}, r.err
}

// appendFragmentHeader is followed by length bytes of the message.
func appendFragmentHeader(dst []byte, f fragment, length int) []byte {
	fields := [...]uint64{f.distance, uint64(f.size), uint64(f.offset)}
	for _, field := range fields {
		length += uvarintLen(field)
	}
	dst = binary.AppendUvarint(append(dst, frameFragment), uint64(length))
	for _, field := range fields {
		dst = binary.AppendUvarint(dst, field)
	}
	return dst
}

// reassembler joins fragments. It holds no memory until the peer sends one.
type reassembler struct {
	partial  []partialMessage
	finished []byte // the messages that the latest packet completed
	messages [][]byte
}

type partialMessage struct {
	firstPacket   uint64
	size, missing int // missing is 0 in a free slot
	data          [MaxUnreliable]byte
}

// merge returns a packet's whole messages and those that its fragments complete, in the order of their frames.
func (r *reassembler) merge(number uint64, whole [][]byte, fragments []fragment) [][]byte {
	r.finished, r.messages = r.finished[:0], r.messages[:0]
	taken := 0
	for _, f := range fragments {
		r.messages = append(r.messages, whole[taken:f.position]...)
		taken = f.position
		m := r.slot(number-f.distance, f.size)
		m.missing -= min(m.missing, copy(m.data[f.offset:], f.data))
		if m.missing == 0 { // the next fragment may take the slot, so the message is copied out
			start := len(r.finished)
			r.finished = append(r.finished, m.data[:m.size]...)
			r.messages = append(r.messages, r.finished[start:len(r.finished):len(r.finished)])
		}
	}
	r.messages = append(r.messages, whole[taken:]...)
	return r.messages
}

// slot finds a message, or starts it in a free slot or else in place of the oldest.
func (r *reassembler) slot(firstPacket uint64, size int) *partialMessage {
	var spare *partialMessage
	for i := range r.partial {
		m := &r.partial[i]
		if m.missing > 0 && m.firstPacket == firstPacket && m.size == size {
			return m
		}
		if spare == nil || spare.missing > 0 && (m.missing == 0 || m.firstPacket < spare.firstPacket) {
			spare = m
		}
	}
	if (spare == nil || spare.missing > 0) && len(r.partial) < maxPartialMessages {
		r.partial = append(r.partial, partialMessage{})
		spare = &r.partial[len(r.partial)-1]
	}
	spare.firstPacket, spare.size, spare.missing = firstPacket, size, size
	return spare
}
