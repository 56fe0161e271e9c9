// Package downmix makes one channel of a microphone's several.
//
// A plain average halves a microphone that is plugged into one input of two, and cancels one whose
// second channel is wired the other way round. So silent channels are left out, and inverted ones turned over.
package downmix

import "math"

const (
	reviewsPerSecond = 500
	memory           = 5.0   // seconds over which channels are compared
	glide            = 0.005 // seconds that a weight takes to change, so that it does not click
	liveShare        = 0.01  // a channel with less than this of the loudest one's power is silent
	clearCorrelation = 0.5
)

type channel struct {
	last           float64
	power, product float64 // with itself and with the leader, of the slope, which an offset does not have
	inverted       bool
	weight, wanted float64
}

// A Mixer turns interleaved samples into mono. Its result does not depend on how the input is cut into calls.
type Mixer struct {
	channels []channel
	only     int // counted from 1; 0 mixes them
	leader   int // the channel whose polarity the others follow
	started  bool

	period, due  int // samples between reviews, and until the next
	fade, stride float64
}

// New returns a Mixer for that many channels. If only is not 0, it takes that channel alone, counted from 1.
func New(rate, channels, only int) *Mixer {
	period := max(rate/reviewsPerSecond, 1)
	m := &Mixer{
		channels: make([]channel, channels), only: only, period: period, due: period,
		fade: 1 - 1/(memory*reviewsPerSecond), stride: 1 / max(glide*float64(rate), 1),
	}
	if channels == 1 {
		m.only = 1
	}
	for i := range m.channels {
		m.channels[i].weight, m.channels[i].wanted = 1/float64(channels), 1/float64(channels)
	}
	return m
}

// Mix takes one sample of each channel.
func (m *Mixer) Mix(samples []float32) float32 {
	if m.only > 0 {
		return samples[m.only-1]
	}
	if !m.started {
		m.started = true // the step from nothing to an offset is no sound
		for i := range m.channels {
			m.channels[i].last = finite(samples[i])
		}
	}
	sum, leading := 0.0, finite(samples[m.leader])-m.channels[m.leader].last
	for i := range m.channels {
		c, v := &m.channels[i], finite(samples[i])
		slope := v - c.last
		c.last = v
		c.power += slope * slope
		c.product += slope * leading
		c.weight += max(-m.stride, min(c.wanted-c.weight, m.stride))
		sum += c.weight * v
	}
	m.due--
	if m.due == 0 {
		m.due = m.period
		m.review()
	}
	return float32(max(-1, min(sum, 1)))
}

// finite keeps one bad sample from staying in the running sums.
func finite(v float32) float64 {
	if math.IsNaN(float64(v)) {
		return 0
	}
	return float64(max(-1, min(v, 1)))
}

// review chooses the weights from what the channels have carried.
func (m *Mixer) review() {
	loudest := 0
	for i, c := range m.channels {
		if c.power > m.channels[loudest].power {
			loudest = i
		}
	}
	least, live := liveShare*m.channels[loudest].power, 0
	if m.channels[m.leader].power < least {
		m.leader = loudest
		for i := range m.channels {
			m.channels[i].product = 0
		}
	}
	for _, c := range m.channels {
		if c.power >= least {
			live++
		}
	}
	leading := m.channels[m.leader].power
	for i := range m.channels {
		c := &m.channels[i]
		if math.Abs(c.product) > clearCorrelation*math.Sqrt(c.power*leading) {
			c.inverted = c.product < 0
		}
		switch {
		case c.power < least:
			c.wanted = 0
		case c.inverted:
			c.wanted = -1 / float64(live)
		default:
			c.wanted = 1 / float64(live)
		}
		c.power *= m.fade
		c.product *= m.fade
	}
}
