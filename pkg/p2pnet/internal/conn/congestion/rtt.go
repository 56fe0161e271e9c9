package congestion

import "time"

const (
	defaultRTT        = 100 * time.Millisecond
	minResendInterval = 30 * time.Millisecond
	// MaxBackoff doublings take the resend interval from its minimum to a second.
	MaxBackoff = 6
	// MaxAckDelay is how long a receiver holds an ack, in the hope of a packet to carry it.
	MaxAckDelay = 25 * time.Millisecond
	// The lowest sample is remembered for between one and two of these.
	baseLifetime = 30 * time.Second
	// harmlessScatter is the variation that packets cause by waiting for each other on a slow link.
	harmlessScatter = 10 * time.Millisecond
)

// RTT follows the round-trip time, without the time that acks were held.
type RTT struct {
	Smoothed, Latest time.Duration
	Jitter           time.Duration // the mean difference between successive samples
	samples          int           // counts only as far as the averages need

	Extremes Extremes
	scatter  scatter

	base, nextBase     time.Duration // the round trip with empty queues
	baseAt, nextBaseAt instant       // when the packets that showed them left
	baseUntil          instant
}

// NewRTT returns an estimate that stands at seed until the first sample.
func NewRTT(seed time.Duration) RTT {
	if seed <= 0 {
		seed = defaultRTT
	}
	return RTT{Smoothed: seed, Latest: seed, base: seed}
}

func (r *RTT) add(now, sentAt instant, sample time.Duration) {
	// The first samples weigh more, so a poor seed is soon forgotten.
	if r.samples == 0 {
		r.Latest = sample
		r.rebase(now)
	} else {
		r.Jitter += ((sample - r.Latest).Abs() - r.Jitter) / time.Duration(r.samples)
	}
	r.scatter.add(sentAt, sample)
	r.Extremes.add(now, sample)
	r.samples = min(r.samples+1, 16)
	r.Smoothed += (sample - r.Smoothed) / time.Duration(min(r.samples, 8))
	r.Latest = sample

	if sample <= r.base {
		r.base, r.baseAt = sample, sentAt
	}
	if sample <= r.nextBase {
		r.nextBase, r.nextBaseAt = sample, sentAt
	}
	if now >= r.baseUntil {
		r.renewBase()
		r.restartBase(now)
	}
}

// restartBase begins the search for the next base delay.
func (r *RTT) restartBase(now instant) {
	r.nextBase, r.nextBaseAt, r.baseUntil = r.Latest, now, now+baseLifetime
}

// renewBase forgets the samples from before restartBase.
func (r *RTT) renewBase() { r.base, r.baseAt = r.nextBase, r.nextBaseAt }

// rebase takes the latest sample as the base delay.
func (r *RTT) rebase(now instant) {
	r.restartBase(now)
	r.renewBase()
}

// ShowsQueue reports whether the average is further above the base than jitter explains.
func (r *RTT) ShowsQueue() bool {
	const settled, shallowQueue = 16, 5 * time.Millisecond
	return r.samples >= settled && r.Smoothed > r.base+3*max(r.Jitter, r.scatter.peak)+shallowQueue
}

// noise is how much jitter alone can add to a sample. It is capped near the base delay,
// since more variation than that comes from large packets on a slow link.
func (r *RTT) noise() time.Duration {
	peak := r.scatter.peak
	return min(peak/2+6*max(0, peak-harmlessScatter), r.base*3/4+harmlessScatter)
}

// ResendInterval is how long to wait for an ack after the resend timer has run out backoff times in a row.
func (r *RTT) ResendInterval(backoff int) time.Duration {
	interval := max(r.Smoothed*3/2+MaxAckDelay, minResendInterval)
	return min(interval<<backoff, max(time.Second, 2*r.Smoothed))
}

// scatter is the part of jitter that the sender does not cause. It compares one
// sample from each burst, and counts only zigzags: a queue rises and falls in runs.
type scatter struct {
	mean time.Duration
	// The peak is kept because packets under load wait behind the slowest
	// one, which makes jitter look like a steady queue.
	peak time.Duration

	last, step time.Duration
	lastAt     instant
}

func (s *scatter) add(sentAt instant, sample time.Duration) {
	const burstGap, peakLifetime = 10 * time.Millisecond, 3 * time.Second
	if elapsed := sentAt - s.lastAt; s.last > 0 {
		if elapsed < burstGap {
			return
		}
		step, zigzag := sample-s.last, time.Duration(0)
		if step > 0 != (s.step > 0) {
			zigzag = 2 * min(step.Abs(), s.step.Abs(), s.mean+harmlessScatter)
		}
		s.step = step
		s.mean += (zigzag - s.mean) / 8
		fading := float64(s.peak) * min(1, elapsed.Seconds()/peakLifetime.Seconds())
		s.peak = max(s.mean, s.peak-time.Duration(fading))
	}
	s.last, s.lastAt = sample, sentAt
}
