package voice

import (
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// Stats describes how one speaker's packets have fared.
type Stats struct {
	Received uint64        // frames that came in time
	Lost     uint64        // frames that were concealed
	Late     uint64        // frames that came after their turn, most of them counted as lost too
	Delay    time.Duration // how long the fastest packets wait in the jitter buffer; 0 in silence
}

// A Speaker is one remote voice in a [Mixer], which makes it. Its methods are safe from any goroutine.
type Speaker struct {
	mu       sync.Mutex
	buffer   jitterBuffer
	gain     float32
	muted    bool
	filters  []Filter
	position geom.Vec3
	placed   bool

	onChannel      bool
	channelFilters []Filter

	reading sync.Mutex // held by Read, whose filters may call the other methods
	volume  ramp

	left, right ramp // the Mixer's
}

// Receive takes a packet from this speaker's [Sender], and keeps no reference to it.
func (s *Speaker) Receive(data []byte) error {
	var p packet
	if err := p.parse(data); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer.put(&p)
	return nil
}

// Read fills dst with the voice's next mono samples at [SampleRate]: silence if there is none.
// Gain, mute and filters apply; distance and pan do not.
//
// It is for a game that places voices with its own audio engine, and replaces [Mixer.Read].
// Call it at the pace of playback, in silence too: the samples read are the jitter buffer's clock.
func (s *Speaker) Read(dst []float32) {
	s.reading.Lock()
	defer s.reading.Unlock()

	s.mu.Lock()
	s.buffer.read(dst)
	channelFilters, filters, gain := s.channelFilters, s.filters, s.gain
	if s.muted {
		gain = 0
	}
	s.mu.Unlock()

	for _, f := range channelFilters {
		f.Apply(dst)
	}
	for _, f := range filters {
		f.Apply(dst)
	}
	for i := range dst {
		dst[i] *= s.volume.towards(gain)
	}
}

// SetGain scales the voice by a factor from 0 to 16. It starts at 1.
func (s *Speaker) SetGain(gain float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gain = 0
	if gain > 0 {
		s.gain = float32(min(gain, 16))
	}
}

// SetMuted silences the voice, or brings it back.
func (s *Speaker) SetMuted(muted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.muted = muted
}

// Muted reports what SetMuted last set.
func (s *Speaker) Muted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.muted
}

// SetFilters replaces the voice's filters, which apply in order.
func (s *Speaker) SetFilters(filters ...Filter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filters = slices.Clone(filters)
}

// SetChannel says whether the voice comes by a channel, such as a radio. It then sounds the same everywhere,
// whatever its position. These filters apply before those of SetFilters, until the next call.
func (s *Speaker) SetChannel(on bool, filters ...Filter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onChannel, s.channelFilters = on, slices.Clone(filters)
}

// SetPosition makes the voice come from a point. One that is not finite is ignored.
func (s *Speaker) SetPosition(position geom.Vec3) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if position.IsFinite() {
		s.position, s.placed = position, true
	}
}

// ClearPosition makes the voice sound the same everywhere, as it does at first.
func (s *Speaker) ClearPosition() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.placed = false
}

// Speaking reports whether the voice is playing, muted or not.
func (s *Speaker) Speaking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffer.playing
}

// Stats returns the running totals and the present delay.
func (s *Speaker) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.buffer.stats
	if s.buffer.playing {
		stats.Delay = toDuration(max(0, s.buffer.lag()-s.buffer.transits.fastest))
	}
	return stats
}

func (s *Speaker) place() (position geom.Vec3, placed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position, s.placed && !s.onChannel
}

// A ramp moves a gain to its target a little with each sample, since a jump would click.
type ramp struct {
	value   float32
	started bool
}

func (r *ramp) towards(target float32) float32 {
	const step = 1.0 / (20 * millisecond)
	switch {
	case r.started && r.value < target-step:
		r.value += step
	case r.started && r.value > target+step:
		r.value -= step
	default:
		r.value, r.started = target, true
	}
	return r.value
}
