package conn

import "time"

// A Bottleneck is what keeps a connection from sending all that it is given.
type Bottleneck uint8

// The bottlenecks.
const (
	NoBottleneck Bottleneck = iota
	OwnLink
	SharedUplink
)

// A Gauge finds a connection's bottleneck. Read it about ten times a second.
type Gauge struct {
	written Offsets // at the last reading
	dropped uint64
}

// Read reports what has held data back since the last reading. The bulk lane does not count: it is meant to fill the link.
func (g *Gauge) Read(c *Conn, now time.Time) Bottleneck {
	const longWait = 50 * time.Millisecond
	at, s := now.Sub(c.start), &c.seat
	late := c.lanes.find(func(l *Lane) bool { return l.number != BulkLane && l.out.Sent() < g.written[l.number] })
	waits := late != nil || c.Dropped() > g.dropped || max(c.unreliable.normal.waited(at), c.unreliable.low.waited(at)) >= longWait
	g.written, g.dropped = c.Ends(), c.Dropped()
	switch {
	case s.paced() && (waits && s.wants != 0 || s.uplink.allowance.binds(s.uplink.budget.Rate())):
		return SharedUplink
	case waits || !s.paced() && s.motion.allowance.binds(s.motion.budget.Rate()):
		return OwnLink
	}
	return NoBottleneck
}
