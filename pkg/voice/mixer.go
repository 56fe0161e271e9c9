package voice

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

const (
	defaultNear, defaultFar = 1, 30

	ceiling        = 0.99
	limiterRelease = 0.1 // seconds
	maxFixedDelay  = 500 * time.Millisecond
)

// MixerConfig holds a Mixer's settings. The zero value mixes to mono at 16 kHz.
type MixerConfig struct {
	// Rate is the sample rate of what is read, in Hz. Zero is [SampleRate].
	Rate int
	// Stereo makes Read interleave left and right, and pans voices between them.
	Stereo bool
	// A voice has its full volume up to Near metres away, and fades to nothing at Far.
	// Zero is 30 for Far, and for Near 1 or half of Far, whichever is less.
	Near, Far float64
	// FixedDelay is for rendering to a file, with senders that start together with the mixer. If set,
	// to at most 500 ms, every sample plays exactly this long after its capture, and the delay never adapts.
	FixedDelay time.Duration
}

// A Mixer adds voices together as a listener would hear them. Where the sum would clip,
// it turns the volume down instead. Read is for one goroutine at a time; the other methods are safe from any.
type Mixer struct {
	config MixerConfig

	mu       sync.Mutex
	speakers []*Speaker // replaced, never changed, so that Read can use it unlocked
	listener geom.Pose
	played   *Reference // nil until someone asks for it

	voice    [FrameSamples]float32
	channels []mixChannel
	limit    float32 // the limiter's gain
}

type mixChannel struct {
	sum       [FrameSamples]float32
	resampler *Resampler
	ready     []float32 // at the output's rate
}

// NewMixer returns a Mixer with no speakers, and its listener at the origin.
func NewMixer(config MixerConfig) (*Mixer, error) {
	config.Rate = cmp.Or(config.Rate, SampleRate)
	config.Far = cmp.Or(config.Far, defaultFar)
	config.Near = cmp.Or(config.Near, min(defaultNear, config.Far/2))
	if !(config.Near > 0 && config.Near < config.Far) || math.IsInf(config.Far, 0) {
		return nil, fmt.Errorf("%w: distances must be finite, with 0 < Near (%v) < Far (%v)", ErrBadConfig, config.Near, config.Far)
	}
	if config.FixedDelay < 0 || config.FixedDelay > maxFixedDelay {
		return nil, fmt.Errorf("%w: fixed delay %v is outside 0 to %v", ErrBadConfig, config.FixedDelay, maxFixedDelay)
	}
	m := &Mixer{config: config, limit: 1, channels: make([]mixChannel, 1, 2)}
	if config.Stereo {
		m.channels = m.channels[:2]
	}
	for i := range m.channels {
		resampler, err := NewResampler(SampleRate, config.Rate)
		if err != nil {
			return nil, err
		}
		m.channels[i].resampler = resampler
	}
	return m, nil
}

// Earshot is the distance from which a voice is silent: the Far in force.
func (m *Mixer) Earshot() float64 { return m.config.Far }

// Reference returns what Read gives from now on, for [SenderConfig.EchoCancel]. Only the Mixer writes to it.
func (m *Mixer) Reference() *Reference {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.played == nil {
		m.played, _ = NewReference(m.config.Rate, m.config.Stereo) // NewMixer has accepted the rate
	}
	return m.played
}

// Add returns a new voice in the mix.
func (m *Mixer) Add() *Speaker {
	s := &Speaker{gain: 1}
	s.buffer.fixedLag = toSamples(m.config.FixedDelay)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.speakers = append(slices.Clip(m.speakers), s)
	return s
}

// Remove takes a voice out of the mix.
func (m *Mixer) Remove(s *Speaker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.speakers = slices.DeleteFunc(slices.Clone(m.speakers), func(other *Speaker) bool { return other == s })
}

// SetListener places the ears. A pose that is not finite is ignored.
func (m *Mixer) SetListener(pose geom.Pose) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if pose.IsFinite() {
		m.listener = pose
	}
}

// Read fills dst with the next samples of the mix, any number at a time, in whole pairs if stereo.
// Call it at the pace of playback, in silence too: the samples read are the jitter buffers' clock.
func (m *Mixer) Read(dst []float32) {
	m.mu.Lock()
	played := m.played
	m.mu.Unlock()
	width := len(m.channels)
	for len(dst) >= width {
		// Mix no further ahead than dst needs: a packet may yet arrive for the time after it.
		if len(m.channels[0].ready) == 0 {
			m.mix(min(len(dst)/width*SampleRate/m.config.Rate+1, FrameSamples))
		}
		n := min(len(m.channels[0].ready), len(dst)/width)
		for c := range m.channels {
			channel := &m.channels[c]
			for i, v := range channel.ready[:n] {
				dst[i*width+c] = v
			}
			channel.ready = channel.ready[:copy(channel.ready, channel.ready[n:])]
		}
		m.limitPeaks(dst[:n*width])
		if played != nil {
			played.Write(dst[:n*width])
		}
		dst = dst[n*width:]
	}
	clear(dst)
}

// mix adds up n samples of every voice, and makes them ready at the output's rate.
func (m *Mixer) mix(n int) {
	m.mu.Lock()
	speakers, listener := m.speakers, m.listener
	m.mu.Unlock()

	voice := m.voice[:n]
	for _, s := range speakers {
		s.Read(voice)
		left, right := float32(1), float32(1)
		if position, placed := s.place(); placed {
			left, right = m.gains(listener.Local(position))
		}
		m.channels[0].add(voice, &s.left, left)
		if m.config.Stereo {
			m.channels[1].add(voice, &s.right, right)
		}
	}
	for c := range m.channels {
		channel := &m.channels[c]
		for i, v := range channel.sum[:n] {
			if v-v != 0 { // a game's filter made NaN or infinity
				channel.sum[i] = 0
			}
		}
		channel.ready = channel.resampler.Append(channel.ready, channel.sum[:n])
		clear(channel.sum[:n])
	}
}

func (c *mixChannel) add(voice []float32, gain *ramp, target float32) {
	for i, v := range voice {
		c.sum[i] += v * gain.towards(target)
	}
}

// gains returns each ear's share of a voice at a point in the listener's own frame.
func (m *Mixer) gains(at geom.Vec3) (left, right float32) {
	distance, near, far := at.Len(), m.config.Near, m.config.Far
	if !(distance < far) {
		return 0, 0
	}
	closeness := min((far-distance)/(far-near), 1)
	volume := closeness * closeness
	if !m.config.Stereo {
		return float32(volume), float32(volume)
	}
	// The far ear keeps a fifth, as sound bends round a head. A voice closer than Near moves to the middle.
	side := 0.8 * at.X / max(distance, near)
	return float32(volume * min(1-side, 1)), float32(volume * min(1+side, 1))
}

// limitPeaks cuts the gain at once for a peak, and lets it recover slowly. Both ears share it, so voices stay in place.
func (m *Mixer) limitPeaks(samples []float32) {
	width := len(m.channels)
	recovery := float32(1 / (limiterRelease * float64(m.config.Rate)))
	for ; len(samples) > 0; samples = samples[width:] {
		first, last := samples[0], samples[width-1]
		m.limit = min(m.limit+m.limit*recovery, 1)
		if peak := max(first, -first, last, -last); peak*m.limit > ceiling {
			m.limit = ceiling / peak
		}
		samples[0], samples[width-1] = first*m.limit, last*m.limit
	}
}
