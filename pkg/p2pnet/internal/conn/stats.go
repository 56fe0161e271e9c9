package conn

import "time"

// Stats describes a link.
type Stats struct {
	RTT, Jitter    time.Duration
	ResendInterval time.Duration // before any back-off
	Stall          time.Duration // total time that received data waited behind a gap

	LossIn, LossOut float64 // share of the recent packets, 0 to 1

	PacketSize int // the largest that is sent

	Resends uint64 // pieces of reliable data sent again after a loss
	Repeats uint64 // pieces sent again just in case

	BytesIn, BytesOut     uint64
	PacketsIn, PacketsOut uint64
	PacketsLost           uint64 // of PacketsOut
}

// Stats returns the link's current figures and running totals.
func (c *Conn) Stats(now time.Time) Stats {
	s := c.totals
	s.RTT, s.Jitter, s.ResendInterval = c.rtt.smoothed, c.rtt.jitter, c.rtt.resendInterval(0)
	s.Stall = c.in.stallTime(max(c.now, now.Sub(c.epoch)))
	s.LossIn = c.acks.received.tally(0, c.acks.received.next, shortHistory).lossRate()
	s.LossOut = c.losses.recent(shortHistory).lossRate()
	s.PacketSize = c.mtu.limit
	s.PacketsLost = c.losses.total
	return s
}

// RTT returns the moving average of the round-trip time.
func (c *Conn) RTT() time.Duration { return c.rtt.smoothed }

// Rate returns the bytes a second that the link can take now.
func (c *Conn) Rate() int {
	// A sender that works in frames cannot refill its window more often.
	const shortestRound = 5 * time.Millisecond
	return int(float64(c.congestion.window) / max(c.rtt.smoothed, shortestRound).Seconds())
}
