package conn

import "time"

// Stats describes a link.
type Stats struct {
	RTT, Jitter    time.Duration
	MinRTT, MaxRTT time.Duration // on this path
	QueueDelay     time.Duration // of the quickest recent packet
	ResendInterval time.Duration // before any back-off
	Stall          time.Duration // total time that received data waited behind a gap

	LossIn, LossOut float64 // share of the recent packets, 0 to 1

	PacketSize int // the largest that is sent

	Resends uint64 // pieces of reliable data sent again after a loss
	Repeats uint64 // pieces sent again just in case

	BytesIn, BytesOut     uint64
	PacketsIn, PacketsOut uint64
	PacketsLost           uint64 // of PacketsOut
	PacketsMissed         uint64 // of those that the peer sent
	Dropped               uint64 // unreliable messages that never left
}

// Stats returns the link's current figures and running totals.
func (c *Conn) Stats(now time.Time) Stats {
	s, rtt := c.totals, &c.congestion.RTT
	s.RTT, s.Jitter, s.ResendInterval = rtt.Smoothed, rtt.Jitter, rtt.ResendInterval(0)
	for _, l := range c.lanes.used {
		s.Resends += l.out.Resends
		s.Repeats += l.out.Repeats
		s.Stall += l.in.StallTime(max(c.now, now.Sub(c.start)))
	}
	s.LossIn = c.acks.received.tally(0, c.acks.received.next, shortHistory).lossRate()
	s.LossOut = c.flight.losses.recent(shortHistory).lossRate()
	s.MinRTT, s.MaxRTT, s.QueueDelay = rtt.Extremes.Least, rtt.Extremes.Worst, rtt.Extremes.Queue()
	s.PacketsMissed, s.Dropped = c.acks.received.next-c.acks.count, c.Dropped()
	s.PacketSize = c.mtu.limit
	s.PacketsLost = c.flight.losses.total
	return s
}

// Dropped counts the unreliable messages that never left, because the link could not keep up.
func (c *Conn) Dropped() uint64 { return c.unreliable.normal.dropped + c.unreliable.low.dropped }

// RTT returns the moving average of the round-trip time.
func (c *Conn) RTT() time.Duration { return c.congestion.RTT.Smoothed }

// Rate returns the bytes a second that the link can take now, within its share of the uplink.
func (c *Conn) Rate() int { return min(c.congestion.Rate(), c.seat.rate()) }
