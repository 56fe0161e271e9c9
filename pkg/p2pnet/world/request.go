package world

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

const maxRequests = 1 << 16

// request is something that a client has asked for and the host has not answered. It is asked again
// when the host may have missed it, and a host knows a repeat by its ticket.
type request struct {
	message *message
	change  system.Change
	done    func(*Object, error)
}

// requests holds a client's requests until they are answered.
type requests struct {
	byTicket   map[uint64]request
	lastTicket uint64
	bytes      int // of the spawns' variables
	maxBytes   int
}

// newRequests counts tickets on from the session's time. A restarted process
// keeps its peer id, and its tickets must not match those of its earlier self.
func newRequests(now time.Duration, maxBytes int) requests {
	return requests{byTicket: map[uint64]request{}, lastTicket: uint64(max(now, 0).Microseconds()), maxBytes: maxBytes}
}

// send gives m a ticket, and sends it.
func (q *requests) send(s *p2pnet.Session, m *message, done func(*Object, error)) error {
	if len(q.byTicket) >= maxRequests || q.bytes > q.maxBytes {
		return fmt.Errorf("%w: %d requests of %d bytes are waiting for the host", p2pnet.ErrLimit, len(q.byTicket), q.bytes)
	}
	q.lastTicket++
	m.Ticket = q.lastTicket
	change, err := sendToHost(s, m)
	if err != nil {
		return err
	}
	q.byTicket[m.Ticket] = request{m, change, done}
	q.bytes += m.spawnMemory()
	return nil
}

// resend repeats the requests that are numbered up to seq. The session restores their order.
func (q *requests) resend(seq uint64) {
	for _, r := range q.byTicket {
		if r.change != nil && r.message.Seq <= seq {
			r.change.Resend()
		}
	}
}

func (q *requests) take(ticket uint64) (request, bool) {
	r, ok := q.byTicket[ticket]
	if ok {
		delete(q.byTicket, ticket)
		q.bytes -= r.message.spawnMemory()
	}
	return r, ok
}

// fail ends all requests, oldest first.
func (q *requests) fail(c *callbacks, why error) {
	for _, ticket := range slices.Sorted(maps.Keys(q.byTicket)) {
		r, _ := q.take(ticket)
		c.finish(r.done, nil, why)
	}
}

func (m *message) spawnMemory() int {
	if m.Object == nil {
		return 0
	}
	return m.Object.memory()
}
