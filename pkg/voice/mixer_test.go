package voice

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

func newMixer(tb testing.TB, config MixerConfig) *Mixer {
	tb.Helper()
	mixer, err := NewMixer(config)
	if err != nil {
		tb.Fatal(err)
	}
	return mixer
}

func peak(x []float32) float32 { return max(slices.Max(x), -slices.Min(x)) }

func sendTo(tb testing.TB, speakers ...*Speaker) func([]byte) {
	return func(data []byte) {
		for _, s := range speakers {
			if err := s.Receive(data); err != nil {
				tb.Fatal(err)
			}
		}
	}
}

// hear plays input through some speakers of a stereo mixer, and returns each ear, in line with the input.
func hear(t *testing.T, input []float32, speakers int, arrange func(*Mixer, *Speaker)) (left, right []float32) {
	t.Helper()
	mixer := newMixer(t, MixerConfig{Stereo: true, FixedDelay: FrameDuration})
	var all []*Speaker
	for i := range speakers {
		all = append(all, mixer.Add())
		arrange(mixer, all[i])
	}
	sender := newSender(t, SenderConfig{Gate: AlwaysOpen, Codec: PCM16}, sendTo(t, all...))
	out := make([]float32, 2*FrameSamples)
	mixer.Read(out)
	for frame := range slices.Chunk(input, FrameSamples) {
		sender.Write(frame)
		mixer.Read(out)
		for pair := range slices.Chunk(out, 2) {
			left, right = append(left, pair[0]), append(right, pair[1])
		}
	}
	return left, right
}

type filterFunc func([]float32)

func (f filterFunc) Apply(samples []float32) { f(samples) }

func TestEachEarGetsItsShare(t *testing.T) {
	at := func(x, z float64) func(*Mixer, *Speaker) {
		return func(_ *Mixer, s *Speaker) { s.SetPosition(geom.Vec3{X: x, Z: z}) }
	}
	input := vowels(0.2, 140)
	for name, c := range map[string]struct {
		arrange     func(*Mixer, *Speaker)
		left, right float32
	}{
		"nowhere":      {func(*Mixer, *Speaker) {}, 1, 1},
		"same place":   {at(0, 0), 1, 1},
		"right":        {at(1, 0), 0.2, 1},
		"half way":     {at(0, -15.5), 0.25, 0.25},
		"out of range": {at(0, 30), 0, 0},
		"vastly far":   {at(1e308, 1e308), 0, 0},
		"cleared":      {func(m *Mixer, s *Speaker) { at(0, 30)(m, s); s.ClearPosition() }, 1, 1},
		"turned round": {func(m *Mixer, s *Speaker) {
			at(101, 0)(m, s)
			m.SetListener(geom.Pose{Pos: geom.Vec3{X: 100}, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, math.Pi)})
		}, 1, 0.2},
		"gain":    {func(_ *Mixer, s *Speaker) { s.SetGain(0.5) }, 0.5, 0.5},
		"muted":   {func(_ *Mixer, s *Speaker) { s.SetMuted(true) }, 0, 0},
		"removed": {(*Mixer).Remove, 0, 0},
		"broken filter": {func(_ *Mixer, s *Speaker) {
			s.SetFilters(filterFunc(func(x []float32) {
				for i := range x {
					x[i] = float32(math.NaN())
				}
			}))
		}, 0, 0},
	} {
		left, right := hear(t, input, 1, c.arrange)
		l, r := peak(left)/peak(input), peak(right)/peak(input)
		if !(math.Hypot(float64(l-c.left), float64(r-c.right)) < 0.001) {
			t.Errorf("%s: gains %.3f and %.3f, want %v and %v", name, l, r, c.left, c.right)
		}
	}
}

func TestLoudCrowdIsTurnedDownNotClipped(t *testing.T) {
	input := scaled(signal(SampleRate, 0.4, sine(400)), -2)
	left, _ := hear(t, input, 16, func(*Mixer, *Speaker) {})
	if got := snr(atLevel(input[1600:], level(left[1600:])), left[1600:]); peak(left) > 1 || peak(left) < 0.9 || !(got > 40) {
		t.Errorf("peak %v, SNR %.1f dB", peak(left), got)
	}
}

func TestRadioKeepsTheMiddleOfTheSpectrum(t *testing.T) {
	through := func(hz float64) float64 {
		left, _ := hear(t, scaled(signal(SampleRate, 0.2, sine(hz)), -20), 1, func(_ *Mixer, s *Speaker) { s.SetFilters(NewRadio()) })
		return level(left)
	}
	if low, middle, high := through(100), through(1200), through(6000); low > middle-15 || high > middle-15 || math.Abs(middle+23) > 4 {
		t.Errorf("100 Hz %.1f, 1200 Hz %.1f, 6 kHz %.1f dBFS", low, middle, high)
	}
}

func TestEchoRepeatsAndDiesAway(t *testing.T) {
	word := vowels(0.1, 140)
	left, _ := hear(t, mixAt(silence(8), 0, word), 1, func(_ *Mixer, s *Speaker) { s.SetFilters(NewEcho()) })
	gap, repeat, end := left[120*millisecond:170*millisecond], left[180*millisecond:280*millisecond], left[7800*millisecond:]
	if drop := level(word) - level(repeat); peak(gap) != 0 || drop < 6 || drop > 12 || peak(end) != 0 {
		t.Errorf("gap %v, repeat %.1f dB down, end %v", peak(gap), drop, peak(end))
	}
}

func at48kHz(tb testing.TB, x []float32) []float32 {
	tb.Helper()
	up, err := NewResampler(SampleRate, 48000)
	if err != nil {
		tb.Fatal(err)
	}
	return up.Append(nil, x)
}

// chainDelay measures how long after its capture a click is played, by devices that move 10 ms at a time
// at 48 kHz. The gate opens at 1 s.
func chainDelay(tb testing.TB, stages bool, clickAt float64) time.Duration {
	const rate, block = 48000, 480
	input := mixAt(room(4), 1, scaled(vowels(3, 140), -10))
	input[int(clickAt*SampleRate)] = 0.9
	mixer := newMixer(tb, MixerConfig{Rate: rate})
	config := SenderConfig{Rate: rate, Codec: PCM16, Gate: PushToTalk, Denoise: stages, EchoCancel: stages, Reference: mixer.Reference()}
	sender := newSender(tb, config, sendTo(tb, mixer.Add()))
	var played []float32
	out := make([]float32, block)
	for captured := range slices.Chunk(at48kHz(tb, input), block) {
		// While a block is captured, the one that was mixed before it plays.
		mixer.Read(out)
		played = append(played, out...)
		sender.SetTalk(len(played) > rate)
		sender.Write(captured)
	}
	if slices.Max(played) < 0.5 {
		tb.Fatal("the click was not played")
	}
	return time.Duration((float64(slices.Index(played, slices.Max(played)))/rate - clickAt) * float64(time.Second))
}

// chainDelays measures in the first frame of pre-roll, where the delay is greatest, and 2 s into the speech.
func chainDelays(tb testing.TB, stages bool) (first, later time.Duration) {
	start := 0.925
	if stages {
		start += FrameDuration.Seconds()
	}
	return chainDelay(tb, stages, start), chainDelay(tb, stages, 3)
}

func TestChainDelayIsShort(t *testing.T) {
	for _, stages := range []bool{false, true} {
		if first, later := chainDelays(t, stages); first > 100*time.Millisecond || later > 70*time.Millisecond {
			t.Errorf("stages %v: %v at the start of speech, %v later", stages, first, later)
		}
	}
}

// A rig is a sender at 48 kHz, and a stereo mixer at 48 kHz with placed speakers who all talk.
type rig struct {
	sender   *Sender
	mixer    *Mixer
	speakers []*Speaker
	speech   []float32
	packet   packet
	wire     []byte
	out      []float32
	sent     int
}

func newRig(tb testing.TB, speakers int) *rig {
	r := &rig{mixer: newMixer(tb, MixerConfig{Rate: 48000, Stereo: true}), out: make([]float32, 960), wire: make([]byte, 0, 200)}
	r.sender = newSender(tb, SenderConfig{Rate: 48000}, func([]byte) {})
	speech := vowels(1, 140)
	r.speech = at48kHz(tb, speech)[:48000-960]
	for i := range speakers {
		r.speakers = append(r.speakers, r.mixer.Add())
		r.speakers[i].SetPosition(geom.Vec3{X: float64(i - 8), Z: 3})
	}
	r.packet.frame.set(speech)
	return r
}

func (r *rig) sendFrame() {
	r.sender.Write(r.speech[r.sent%len(r.speech):][:960])
	r.sent += 960
}

// mixFrame loses one packet in twenty, so that concealment is part of the cost.
func (r *rig) mixFrame(tb testing.TB) {
	r.packet.number++
	data := r.packet.append(r.wire)
	for i, s := range r.speakers {
		if (int(r.packet.number)+i)%20 != 0 && s.Receive(data) != nil {
			tb.Fatal("a packet was refused")
		}
	}
	r.mixer.Read(r.out)
	r.mixer.Read(r.out)
}

func TestFramesAllocateNothing(t *testing.T) {
	r := newRig(t, 3)
	r.speakers[0].SetFilters(NewRadio(), NewEcho())
	// The count covers the whole process, where the runtime allocates now and
	// then. An average over many seconds of sound rounds that away.
	allocations := testing.AllocsPerRun(20, func() {
		for range time.Second / FrameDuration {
			r.sendFrame()
			r.mixFrame(t)
		}
	})
	if allocations > 0 || !r.sender.Speaking() || peak(r.out) == 0 {
		t.Errorf("%v allocations a second, sending %v, peak %v", allocations, r.sender.Speaking(), peak(r.out))
	}
}

func reportCoreShare(b *testing.B) {
	b.ReportMetric(100*b.Elapsed().Seconds()/(float64(b.N)*FrameDuration.Seconds()), "%core")
}

func BenchmarkSend(b *testing.B) {
	r := newRig(b, 0)
	b.ReportAllocs()
	for b.Loop() {
		r.sendFrame()
	}
	reportCoreShare(b)
}

func BenchmarkMix16Speakers(b *testing.B) {
	r := newRig(b, 16)
	b.ReportAllocs()
	for b.Loop() {
		r.mixFrame(b)
	}
	reportCoreShare(b)
}

func BenchmarkChainDelay(b *testing.B) {
	for name, stages := range map[string]bool{"plain": false, "stages": true} {
		b.Run(name, func(b *testing.B) {
			var first, later time.Duration
			for b.Loop() {
				first, later = chainDelays(b, stages)
			}
			b.ReportMetric(first.Seconds()*1000, "ms-at-onset")
			b.ReportMetric(later.Seconds()*1000, "ms-later")
		})
	}
}
