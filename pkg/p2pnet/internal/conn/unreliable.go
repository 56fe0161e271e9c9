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

// unreliableQueues holds the unreliable messages that have not left yet, by priority.
type unreliableQueues struct{ normal, low unreliableQueue }

func (s *unreliableQueues) empty() bool { return s.normal.empty() && s.low.empty() }

// next returns the queue to send from. A message that has begun to leave in fragments is finished first.
func (s *unreliableQueues) next() *unreliableQueue {
	if s.normal.empty() || s.low.sent > 0 {
		return &s.low
	}
	return &s.normal
}

func (s *unreliableQueues) dropStale(now instant) {
	s.normal.dropStale(now)
	s.low.dropStale(now)
}

func (s *unreliableQueues) tidy() {
	s.normal.messages.Shrink()
	s.low.messages.Shrink()
}

// appendFrames takes messages for the packet with that number, while they fit into dst up to the length end.
func (s *unreliableQueues) appendFrames(dst []byte, end, packetSize int, number uint64) []byte {
	for q := s.next(); !q.empty() && len(dst)+q.roomNeeded(packetSize) <= end; q = s.next() {
		if q.splits(packetSize) {
			dst = q.appendFragment(dst, end, number)
			continue
		}
		dst = q.data.AppendTo(appendUnreliableHeader(dst, q.firstSize()), q.start, q.firstSize())
		q.pop()
	}
	return dst
}

type unreliableQueue struct {
	data     stream.Buffer
	start    uint64 // of the first message in data
	messages ring.Queue[queuedMessage]
	dropped  uint64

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
		q.dropped++
		q.pop()
	}
}

func (q *unreliableQueue) pop() {
	q.start += uint64(q.firstSize())
	q.sent = 0
	q.messages.Pop()
	q.data.Discard(q.start)
}

// dropStale drops the messages that have waited too long. A message's wait starts at the first call after it was queued.
func (q *unreliableQueue) dropStale(now instant) {
	for i := q.messages.Len() - 1; i >= 0 && q.messages.At(i).staleAt == 0; i-- {
		q.messages.At(i).staleAt = now + staleAfter
	}
	for !q.empty() && q.messages.At(0).staleAt <= now {
		q.dropped++
		q.pop()
	}
}

// waited returns how long the first message has been waiting.
func (q *unreliableQueue) waited(now instant) time.Duration {
	if q.empty() || q.messages.At(0).staleAt == 0 {
		return 0
	}
	return now - (q.messages.At(0).staleAt - staleAfter)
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
