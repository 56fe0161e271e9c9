package p2pnet

import "time"

const (
	clockSamples = 12
	// A correction larger than clockStep is made at once. Smaller ones are spread
	// at one part in clockSlew, which nobody sees in motion.
	clockStep = 50 * time.Millisecond
	clockSlew = 100
	// A sample's worth fades by one part in clockDrift of its age, for crystals that differ by up to 500 ppm.
	clockDrift = 2000
)

// sessionClock follows the host's clock and never runs backwards.
type sessionClock struct {
	origin   time.Time     // local time at which the offsets apply
	offset   time.Duration // in use
	target   time.Duration // best estimate
	slewedAt time.Time
	latest   time.Duration
	samples  []clockSample
}

type clockSample struct {
	at          time.Time
	offset, rtt time.Duration
}

// doubt is how far the sample's offset may be from the truth by now.
func (s clockSample) doubt(now time.Time) time.Duration { return s.rtt/2 + now.Sub(s.at)/clockDrift }

func newSessionClock(now time.Time) sessionClock { return sessionClock{origin: now, slewedAt: now} }

func (c *sessionClock) read(now time.Time) time.Duration {
	if room := now.Sub(c.slewedAt) / clockSlew; room > 0 {
		c.offset += max(-room, min(room, c.target-c.offset))
		c.slewedAt = now
	}
	c.latest = max(c.latest, now.Sub(c.origin)+c.offset)
	return c.latest
}

// set is a first guess, to use until there are samples.
func (c *sessionClock) set(now time.Time, reading time.Duration) {
	c.target = reading - now.Sub(c.origin)
	c.offset = c.target
}

// observe takes the host's reading, which was made some time in the last rtt.
func (c *sessionClock) observe(now time.Time, reading, rtt time.Duration) {
	c.read(now)
	sample := clockSample{now, reading + rtt/2 - now.Sub(c.origin), rtt}
	best, kept := sample, c.samples[:0]
	for _, old := range c.samples[max(0, len(c.samples)-clockSamples+1):] {
		// Samples that cannot both be true mean that a clock jumped, as when a laptop sleeps.
		if (old.offset - sample.offset).Abs() > old.doubt(now)+sample.doubt(now) {
			continue
		}
		kept = append(kept, old)
		if old.doubt(now) < best.doubt(now) {
			best = old
		}
	}
	kept = append(kept, sample)
	c.samples, c.target = kept, best.offset
	if len(c.samples) == 1 || (c.target-c.offset).Abs() > clockStep {
		c.offset = c.target
	}
}

// Now returns the session's clock: the time since it was first hosted, plus Config.Clock, as the host reckons it.
// It never runs backwards, and carries on through a change of host.
func (s *Session) Now() time.Duration {
	return get(s, func(c *core) time.Duration { return c.clock.read(s.now()) })
}
