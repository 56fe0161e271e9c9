package conn

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/ring"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

const (
	maxUnreliableBytes    = 512 << 10
	maxUnreliableMessages = 8192
	// staleAfter is how long an unreliable message may wait for the link.
	staleAfter = 200 * time.Millisecond
)

// unreliableQueue holds the unreliable messages that have not left yet.
type unreliableQueue struct {
	data     stream.Buffer
	start    uint64 // of the first message in data
	messages ring.Queue[queuedMessage]

	// How much of the first message has left in fragments, and in which packet those began.
	sent        int
	firstPacket uint64
}

type queuedMessage struct {
	size    int
	staleAt instant // 0 until the queue next learns the time
}

func (q *unreliableQueue) empty() bool    { return q.messages.Len() == 0 }
func (q *unreliableQueue) firstSize() int { return q.messages.At(0).size }

func (q *unreliableQueue) push(head, body []byte) {
	q.data.Write(head)
	q.data.Write(body)
	q.messages.Push().size = len(head) + len(body)
	for q.data.End()-q.start > maxUnreliableBytes || q.messages.Len() > maxUnreliableMessages {
		q.pop()
	}
}

func (q *unreliableQueue) pop() {
	q.start += uint64(q.firstSize())
	q.sent = 0
	q.messages.Pop()
	q.data.Discard(q.start)
}

func (q *unreliableQueue) tidy() { q.messages.Shrink() }

// dropStale drops the messages that have waited too long. A message's wait starts at the first call after it was queued.
func (q *unreliableQueue) dropStale(now instant) {
	for i := q.messages.Len() - 1; i >= 0 && q.messages.At(i).staleAt == 0; i-- {
		q.messages.At(i).staleAt = now + staleAfter
	}
	for !q.empty() && q.messages.At(0).staleAt <= now {
		q.pop()
	}
}

// splits reports whether the first message travels in fragments, in packets of the given size.
func (q *unreliableQueue) splits(packetSize int) bool {
	return q.sent > 0 || q.firstSize()+unreliableOverhead > packetSize
}

// roomNeeded returns the bytes that a packet must have free for the queue to advance.
func (q *unreliableQueue) roomNeeded(packetSize int) int {
	if q.splits(packetSize) {
		return maxFragmentHeader + minFragment
	}
	return unreliableFrameSize(q.firstSize())
}

// appendFrames takes messages for the packet with that number, while they fit into dst up to the length end.
func (q *unreliableQueue) appendFrames(dst []byte, end, packetSize int, number uint64) []byte {
	for !q.empty() && len(dst)+q.roomNeeded(packetSize) <= end {
		if q.splits(packetSize) {
			dst = q.appendFragment(dst, end, number)
			continue
		}
		dst = q.data.AppendTo(appendUnreliableHeader(dst, q.firstSize()), q.start, q.firstSize())
		q.pop()
	}
	return dst
}

func (q *unreliableQueue) appendFragment(dst []byte, end int, number uint64) []byte {
	if q.sent == 0 || number-q.firstPacket > maxFragmentDistance {
		q.sent, q.firstPacket = 0, number
	}
	f := fragment{distance: number - q.firstPacket, size: q.firstSize(), offset: q.sent}
	length := min(f.size-f.offset, end-len(dst)-maxFragmentHeader)
	dst = q.data.AppendTo(appendFragmentHeader(dst, f, length), q.start+uint64(f.offset), length)
	q.sent += length
	if q.sent == f.size {
		q.pop()
	}
	return dst
}
