package p2pnet

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// A peer that runs sends a packet at least twice a second, and this leaves room for jitter.
	longestQuiet = 750 * time.Millisecond
	// An outage lasts at least shortestOutage and takes outagePackets. Less than that is just loss.
	shortestOutage, outagePackets = 500 * time.Millisecond, 5

	healthInterval = 500 * time.Millisecond
	healthCopies   = 3 // of each report, since nothing resends it
)

// healthReport is the trouble that only a player's own end can see, in totals since the link was made.
type healthReport struct {
	dropped           uint64
	saturated, paused time.Duration
}

// linkHealth keeps the figures that tell why a link lags, and that its conn.Conn cannot know alone.
type linkHealth struct {
	pauses   *pauseMeter
	pausedAt time.Duration // the meter's total when the link was made

	gauge                 conn.Gauge
	saturated, uplinkFull time.Duration

	// The newest packet on the path in use.
	heardAt     time.Time
	next        uint64
	suspendedAt time.Duration // what the meter showed then

	frozen, outage time.Duration

	theirs     healthReport
	ours       healthReport // as last sent
	copiesLeft int
	reportAt   time.Time
}

func newLinkHealth(e *env) linkHealth {
	return linkHealth{pauses: &e.pauses, pausedAt: e.pauses.total(), heardAt: e.now, suspendedAt: e.pauses.suspended}
}

// silence leaves out the time in which this process could not listen.
func (h *linkHealth) silence(now time.Time) time.Duration {
	return max(0, now.Sub(h.heardAt)-(h.pauses.suspended-h.suspendedAt))
}

// onPacket explains the silence that a packet ends. Its number shows how many the peer
// has sent meanwhile: next to none if it stood still, and many if the path lost them.
func (h *linkHealth) onPacket(now time.Time, r *conn.Receipt) {
	if r.OutOfBand || !r.Newest {
		return
	}
	switch silence, missed := h.silence(now), r.Number-h.next; {
	case h.next == 0 || silence < shortestOutage:
	case missed < uint64(silence/longestQuiet):
		h.frozen += silence
	case missed >= outagePackets:
		h.outage += silence
	}
	h.heardAt, h.next, h.suspendedAt = now, r.Number+1, h.pauses.suspended
}

func (h *linkHealth) tick(now time.Time, c *conn.Conn) {
	switch bottleneck := h.gauge.Read(c, now); {
	case h.silence(now) >= shortestOutage: // data waits for an answer, not for room
	case bottleneck == conn.OwnLink:
		h.saturated += tickInterval
	case bottleneck == conn.SharedUplink:
		h.uplinkFull += tickInterval
	}
}

// dueReport returns the message for the host, or nil. A player with no trouble sends none.
func (h *linkHealth) dueReport(now time.Time, c *conn.Conn) []byte {
	if now.Before(h.reportAt) {
		return nil
	}
	if r := (healthReport{c.Dropped(), h.saturated, h.pauses.total() - h.pausedAt}); r != h.ours {
		h.ours, h.copiesLeft = r, healthCopies
	}
	if h.copiesLeft == 0 {
		return nil
	}
	h.copiesLeft--
	h.reportAt = now.Add(healthInterval)
	return wire.AppendNumbers(nil, wire.KindHealth, h.ours.dropped, uint64(h.ours.saturated.Milliseconds()), uint64(h.ours.paused.Milliseconds()))
}

// onReport keeps the highest totals, since reports can overtake each other.
func (h *linkHealth) onReport(body []byte) error {
	r := wire.Reader{Rest: body}
	duration := func() time.Duration {
		return time.Duration(r.Uvarint(uint64(wire.MaxClock.Milliseconds()))) * time.Millisecond
	}
	dropped, saturated, paused := r.Uvarint(math.MaxInt64), duration(), duration()
	if r.Err() == nil {
		t := h.theirs
		h.theirs = healthReport{max(t.dropped, dropped), max(t.saturated, saturated), max(t.paused, paused)}
	}
	return r.Err()
}

func (h *linkHealth) describe(now time.Time, s *Stats) {
	s.Silence, s.DroppedIn, s.Paused = h.silence(now), h.theirs.dropped, h.pauses.total()-h.pausedAt
	s.Saturated, s.UplinkFull = h.saturated+h.theirs.saturated, h.uplinkFull
	s.Frozen, s.Outage = max(h.frozen, h.theirs.paused), h.outage // both ends see a long suspension
}
