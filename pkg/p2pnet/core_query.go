package p2pnet

import (
	"bytes"
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
)

// The first readings of the host's clock come a tick apart, and the rest at leisure.
const (
	quickClockProbes = 6
	clockInterval    = 2 * time.Second
)

// statsPerSecond bounds a request that is far cheaper to make than to answer.
const statsPerSecond = 100

var errTooManyRequests = errors.New("too many requests")

type clockProbe struct {
	askedAt time.Time
	replies int
}

// query is a question for the host's core: a probe, or a request for its stats.
type query struct {
	number uint64
	sent   time.Time
	rtt    time.Duration
	done   bool
	reply  []byte
	resent int // of the reply
}

func (c *core) micros() uint64 { return uint64(c.now.Sub(c.clock.origin).Microseconds()) }

func (c *core) askClock(l *link) {
	hurry := l.clock.replies < quickClockProbes && c.now.Sub(l.heard) < time.Second
	if hurry || c.now.Sub(l.clock.askedAt) >= clockInterval {
		l.clock.askedAt = c.now
		c.head = appendNumbers(c.head[:0], controlClock, c.micros())
		c.sendLoose(l, c.head, nil)
	}
}

func (c *core) onClock(l *link, body []byte) error {
	r := reader{b: body}
	c.head = appendNumbers(c.head[:0], controlClockReply, r.uvarint(math.MaxUint64), uint64(c.clock.read(c.now).Microseconds()))
	c.sendLoose(l, c.head, nil)
	return r.err()
}

func (c *core) onClockReply(l *link, body []byte) error {
	r := reader{b: body}
	asked, reading := r.uvarint(c.micros()), r.uvarint(uint64(mostClock.Microseconds()))
	if r.err() == nil {
		l.clock.replies++
		c.clock.observe(c.now, time.Duration(reading)*time.Microsecond, time.Duration(c.micros()-asked)*time.Microsecond)
	}
	return r.err()
}

// ask sends a query that is padded to size bytes.
func (c *core) ask(kind controlKind, channel Channel, size int) (*query, error) {
	m := message{channel: channel, data: make([]byte, max(0, min(size, c.limits.Message+MaxUnreliable)))}
	switch {
	case c.phase != phaseRunning:
		return nil, c.why
	case c.hosting:
		return nil, errors.New("this peer is the host")
	case c.checkSize(&m) != nil:
		return nil, c.checkSize(&m)
	case channel == ReliableOrdered && c.fullQueue(&m, 0, size) != 0:
		return nil, c.queueFullError(&m, c.hostID)
	}
	c.lastCall++
	q := &query{number: c.lastCall, sent: c.now}
	c.queries[q.number] = q
	head := appendNumbers(nil, kind, q.number, uint64(channel))
	if c.up.state != linkOpen {
		return q, nil // lost with the old host
	}
	if channel == ReliableOrdered {
		c.sendReliable(c.up, head, m.data)
	} else {
		c.sendLoose(c.up, head, m.data)
	}
	return q, nil
}

func (c *core) onProbe(l *link, body []byte, how arrival) error {
	r := reader{b: body}
	number, channel := r.uvarint(math.MaxUint64), Channel(r.uvarint(uint64(UnreliableSequenced)))
	if r.failed {
		return errMalformed
	}
	if channel == UnreliableSequenced {
		if fresh, err := c.isLatest(l, streamKey{}, how.number); !fresh {
			return err
		}
	}
	stats := l.conn.Stats(c.now)
	head := appendNumbers(nil, controlProbeReply, number, uint64(how.resends), stats.Resends, stats.Repeats, stats.PacketsOut, stats.PacketsLost)
	if how.reliable {
		return c.sendReply(l, head, r.b[:min(len(r.b), c.limits.Message)])
	}
	c.sendLoose(l, head, r.b[:min(len(r.b), conn.MaxUnreliable-len(head))])
	return nil
}

func (c *core) onStats(l *link, body []byte) error {
	r := reader{b: body}
	number := r.uvarint(math.MaxUint64)
	if r.failed {
		return errMalformed
	}
	if !l.statsRate.AllowN(c.now, 1) {
		return errTooManyRequests
	}
	var entries []statsEntry
	for _, stats := range c.stats() {
		entries = append(entries, statsEntry(stats))
	}
	return c.sendReply(l, appendNumbers(nil, controlStatsReply, number), marshal(entries))
}

// sendReply charges an answer to the peer that asked, which bounds what it can make the host queue.
func (c *core) sendReply(l *link, head, body []byte) error {
	if l.owed[l] > 2*max(c.limits.PeerQueue, maxControl) {
		return errTooManyRequests
	}
	c.charge(l, l, c.sendReliable(l, head, body))
	return nil
}

func (c *core) onQueryReply(body []byte, how arrival) error {
	r := reader{b: body}
	if q := c.queries[r.uvarint(math.MaxUint64)]; q != nil && !q.done {
		q.done, q.rtt, q.reply, q.resent = true, c.now.Sub(q.sent), bytes.Clone(r.b), how.resends
	}
	return r.err()
}
