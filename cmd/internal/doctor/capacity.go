package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// The test of capacity echoes ever larger messages. The host answers one only when it has all of it,
// so each direction is timed alone, and the host never sends more than it has been sent.
const (
	// It ends after capacityTime, and sends at most capacityBytes of messages.
	capacityTime  = 5 * time.Second
	capacityBytes = 4 << 20

	firstEcho    = 2 << 10
	pollInterval = time.Millisecond
	// A transfer has filled the path if it took this long, and this many round trips.
	longEnough, enoughTrips = 300 * time.Millisecond, 8

	ipHeader, packetHeader = 28, 32 // what IPv4 and UDP add to a packet, and about what is not data in it
)

// A capacity is the rate of one direction, in bits a second with all headers.
type capacity struct {
	bits    float64
	bytes   float64 // of the transfer that showed it
	limited bool    // the test ended before it had filled the path
}

func (c capacity) String() string {
	text := fmt.Sprintf("%.1f Mbit/s", c.bits/1e6)
	switch {
	case c.bits == 0:
		return "unknown"
	case c.bits < 1e6:
		text = fmt.Sprintf("%.0f kbit/s", c.bits/1e3)
	case c.bits >= 1e7:
		text = fmt.Sprintf("%.0f Mbit/s", c.bits/1e6)
	}
	if c.limited {
		return "at least " + text
	}
	return text
}

// update goes by the largest transfer. A small one can slip through in a burst.
func (c *capacity) update(next capacity) {
	if next.bytes >= 0.9*c.bytes {
		*c = next
	}
}

// A transfer is how many bytes had arrived, at each time that this changed.
type transfer []reading

type reading struct {
	at    time.Duration
	bytes float64
}

func (t *transfer) note(at time.Duration, bytes float64) {
	if n := len(*t); n == 0 || bytes > (*t)[n-1].bytes {
		*t = append(*t, reading{at, bytes})
	}
}

// capacity goes by the second half, since a sender starts slowly.
func (t transfer) capacity(rtt time.Duration) capacity {
	if len(t) < 2 {
		return capacity{}
	}
	last := t[len(t)-1]
	from := t[max(0, slices.IndexFunc(t, func(r reading) bool { return r.bytes > last.bytes/2 })-1)]
	return capacity{
		bits:    8 * (last.bytes - from.bytes) / (last.at - from.at + pollInterval).Seconds(),
		bytes:   last.bytes,
		limited: last.at-t[0].at < max(longEnough, enoughTrips*rtt),
	}
}

// measureCapacity returns the rates to the host and from it.
func measureCapacity(ctx context.Context, s *p2pnet.Session) (up, down capacity) {
	ctx, cancel := context.WithTimeout(ctx, capacityTime)
	defer cancel()
	deadline, _ := ctx.Deadline()
	for size, left := firstEcho, capacityBytes; ; {
		size = min(size, left, s.Limits().Message)
		start := time.Now()
		sent, received, rtt := timeEcho(ctx, s, size)
		up.update(sent.capacity(rtt))
		down.update(received.capacity(rtt))
		left -= size
		// The next echo must fit in the time that remains, and is of no use if it is smaller.
		fits := 0.85 * time.Until(deadline).Seconds() / max(time.Since(start), time.Millisecond).Seconds()
		if fits < 1 || left < size || s.Err() != nil || ctx.Err() != nil {
			return up, down
		}
		size = int(float64(size) * min(fits, 4))
	}
}

// timeEcho follows one message to the host and back, for as long as ctx lasts.
func timeEcho(ctx context.Context, s *p2pnet.Session, size int) (sent, received transfer, rtt time.Duration) {
	first, start, done := linkOf(s), time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = s.Probe(ctx, p2pnet.ReliableOrdered, size) // an echo that is cut short still shows a rate
	}()
	overhead := float64(first.PacketSize+ipHeader) / float64(first.PacketSize-packetHeader)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	sent.note(0, 0)
	turn := reading{0, bytesIn(first)} // the last one before the answer began
	for queued, over := false, false; !over; {
		select {
		case <-ticker.C:
		case <-done:
			over = true
		}
		link, at := linkOf(s), time.Since(start)
		if link.PacketSize == 0 {
			break
		}
		queued = queued || over || link.QueuedBytes > 0
		if queued {
			sent.note(at, overhead*float64(size-link.QueuedBytes))
		}
		if !queued || link.QueuedBytes > 0 && len(received) == 0 {
			turn = reading{at, bytesIn(link)}
			continue
		}
		received.note(turn.at, 0)
		received.note(at, bytesIn(link)-turn.bytes)
	}
	return sent, received, first.MinRTT
}

// linkOf returns a client's one link, or nothing once that has ended.
func linkOf(s *p2pnet.Session) p2pnet.Stats {
	if links := s.Stats(); len(links) > 0 {
		return links[0]
	}
	return p2pnet.Stats{}
}

func bytesIn(s p2pnet.Stats) float64 { return float64(s.BytesIn + ipHeader*s.PacketsIn) }
