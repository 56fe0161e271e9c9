package p2pnet

import (
	"bytes"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// The first readings of the host's clock come a tick apart, and the rest at leisure.
const (
	quickClockReadings = 6
	clockInterval      = 2 * time.Second
)

// query is a question for the host's core: a probe, or a request for its stats or its traffic.
type query struct {
	number uint64
	sent   time.Time
	rtt    time.Duration
	done   bool
	reply  []byte
	resent int // how often the reply was
}

// queryTable asks the host's core for its clock and its statistics, and times probes.
type queryTable struct {
	env     *env
	clock   *sessionClock
	pending map[uint64]*query
	last    uint64

	clockAskedAt  time.Time
	clockReadings int
}

func (t *queryTable) micros() uint64 { return uint64(t.env.now.Sub(t.clock.origin).Microseconds()) }

// restartClock begins reading the clock of a new host.
func (t *queryTable) restartClock(l *link) {
	t.clockReadings = 0
	t.askClock(l)
}

func (t *queryTable) askClock(l *link) {
	e := t.env
	hurry := t.clockReadings < quickClockReadings && l.silence() < time.Second
	if hurry || e.now.Sub(t.clockAskedAt) >= clockInterval {
		t.clockAskedAt = e.now
		e.head = wire.AppendNumbers(e.head[:0], wire.KindClock, t.micros())
		l.sendUnreliable(e.head, nil)
	}
}

func (t *queryTable) onClockReply(body []byte) error {
	r := wire.Reader{Rest: body}
	asked, reading := r.Uvarint(t.micros()), r.Uvarint(uint64(wire.MaxClock.Microseconds()))
	if r.Err() == nil {
		t.clockReadings++
		t.clock.observe(t.env.now, time.Duration(reading)*time.Microsecond, time.Duration(t.micros()-asked)*time.Microsecond)
	}
	return r.Err()
}

// ask sends a query that is padded to size bytes.
func (t *queryTable) ask(up *hostLink, kind wire.Kind, channel wire.Channel, size int) (*query, error) {
	limits := &t.env.cfg.Limits
	if err := limits.checkSize(channel, size); err != nil {
		return nil, err
	}
	padding := make([]byte, max(0, size))
	if full := up.fullQueue(0, limits.PeerQueue-conn.Cost(len(padding)+messageRoom)); channel == wire.Reliable && full != 0 {
		return nil, &queueFullError{full, limits.PeerQueue}
	}
	t.last++
	q := &query{number: t.last, sent: t.env.now}
	t.pending[q.number] = q
	switch head := wire.AppendNumbers(nil, kind, q.number, uint64(channel)); {
	case !up.link.open(): // it is lost with the old host
	case channel == wire.Reliable:
		up.link.sendOn(up.link.lane(0), head, padding)
	default:
		up.link.sendUnreliable(head, padding)
	}
	return q, nil
}

func (t *queryTable) onReply(body []byte, resends int) error {
	r := wire.Reader{Rest: body}
	if q := t.pending[r.Number()]; q != nil && !q.done {
		q.done, q.rtt, q.reply, q.resent = true, t.env.now.Sub(q.sent), bytes.Clone(r.Rest), resends
	}
	return r.Err()
}
