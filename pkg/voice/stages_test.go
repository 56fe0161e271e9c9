package voice

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/voicetest"
)

var talk, echoOf = voicetest.Talk, voicetest.Echo

// A recording is what a Sender sent, in its place in the input, and what it said of each frame.
type recording struct {
	*Sender
	sent   []float32
	frames []Frame
}

func record(tb testing.TB, config SenderConfig) *recording {
	tb.Helper()
	r := &recording{}
	config.Codec = PCM16
	config.OnFrame = func(f Frame) {
		r.frames = append(r.frames, f)
		r.sent = append(r.sent, make([]float32, len(r.frames)*FrameSamples-len(r.sent))...)
	}
	r.Sender = newSender(tb, config, func(data []byte) {
		var p packet
		if err := p.parse(data); err != nil {
			tb.Fatal(err)
		}
		start := int(p.number) * FrameSamples
		r.sent = append(r.sent, make([]float32, max(start+FrameSamples-len(r.sent), 0))...)
		for i, v := range p.frame {
			r.sent[start+i] = float32(v) / 32768
		}
	})
	return r
}

func processed(tb testing.TB, config SenderConfig, input []float32) *recording {
	tb.Helper()
	r := record(tb, config)
	r.Write(input)
	r.Flush()
	return r
}

// filtered is x as it leaves a Sender that only has the high-pass filter on.
func filtered(tb testing.TB, x []float32) []float32 {
	tb.Helper()
	return processed(tb, SenderConfig{Gate: AlwaysOpen, HighPass: true}, x).sent
}

// openShare is the share of the frames between two times that were sent.
func (r *recording) openShare(from, to float64) float64 {
	frames, open := r.frames[int(from*50):int(to*50)], 0
	for _, f := range frames {
		if f.Sent {
			open++
		}
	}
	return float64(open) / float64(len(frames))
}

func during(x []float32, from, to float64) []float32 {
	return x[int(from*SampleRate):int(to*SampleRate)]
}

// removed is how many dB softer output is than input between two times.
func removed(input, output []float32, from, to float64) float64 {
	return level(during(input, from, to)) - level(during(output, from, to))
}

func hiss(seconds float64) []float32 { return atLevel(whiteNoise(seconds, 9), -78) }

func TestHighPassRemovesAnOffsetFromTheFirstSample(t *testing.T) {
	speech := mixAt(hiss(3), 1, talk(1, 120, 1))
	offset := mixAt(signal(SampleRate, 3, func(float64) float64 { return 0.05 }), 0, speech)
	r := processed(t, SenderConfig{Gate: AlwaysOpen, HighPass: true}, offset)
	if quiet := level(during(r.sent, 0, 1)); quiet > -70 || r.frames[0].Level > -70 || r.frames[0].Input < -27 {
		t.Errorf("the silence is at %.0f dBFS, and its first frame is %+v", quiet, r.frames[0])
	}
	if loss := removed(speech, r.sent, 1, 2); math.Abs(loss) > 0.3 {
		t.Errorf("the voice lost %.1f dB", loss)
	}
}

func TestDenoiseRemovesSteadyNoiseAndKeepsTheVoice(t *testing.T) {
	for name, noise := range map[string]func(float64, uint64) []float32{"white": whiteNoise, "fan": fanNoise, "hum": hum(50)} {
		voice := mixAt(silence(8), 2, talk(3, 130, 1))
		input := mixAt(atLevel(noise(8, 1), -38), 0, voice)
		r, before := processed(t, SenderConfig{Gate: AlwaysOpen, Denoise: true}, input), filtered(t, input)
		if got := removed(before, r.sent, 5.6, 8); got < 15 || math.Abs(r.frames[350].NoiseRemoved-got) > 6 {
			t.Errorf("%s: %.1f dB removed, and a frame says %.1f", name, got, r.frames[350].NoiseRemoved)
		}
		want := during(filtered(t, voice), 2, 5)
		if was, is := snr(want, during(before, 2, 5)), snr(want, during(r.sent, 2, 5)); is < was+1 {
			t.Errorf("%s: the voice went from %.1f to %.1f dB above its errors", name, was, is)
		}
		if gated := processed(t, SenderConfig{Denoise: true}, input); gated.openShare(2, 5) < 0.9 || gated.openShare(5.8, 8) > 0 {
			t.Errorf("%s: the gate was open for %.2f of the speech and %.2f of the pause", name, gated.openShare(2, 5), gated.openShare(5.8, 8))
		}
	}
}

func TestDenoiseFollowsAFanThatStartsAndStops(t *testing.T) {
	voice := mixAt(silence(11), 8.5, scaled(talk(2, 130, 1), -20))
	input := mixAt(mixAt(hiss(11), 1, atLevel(fanNoise(7, 1), -35)), 0, voice)
	sent := processed(t, SenderConfig{Gate: AlwaysOpen, Denoise: true}, input).sent
	if got := removed(filtered(t, input), sent, 6, 8); got < 15 {
		t.Errorf("%.1f dB of a new noise removed", got)
	}
	if got := removed(voice, sent, 8.5, 10.5); got > 1 {
		t.Errorf("a soft voice after it lost %.1f dB", got)
	}
}

func TestAutoGainEvensOutTalkersButLeavesPauses(t *testing.T) {
	var levels []float64
	for _, db := range []float64{-21, 0, 10} {
		input := mixAt(hiss(8), 1, scaled(talk(5, 130, 1), db))
		r := processed(t, SenderConfig{Gate: AlwaysOpen, AutoGain: true}, input)
		levels = append(levels, level(during(r.sent, 3, 6)))
		if raised := -removed(input, r.sent, 7, 8); raised > 0.5 {
			t.Errorf("%v dB: the pause was raised by %.1f dB", db, raised)
		}
		if peak := max(slices.Max(r.sent), -slices.Min(r.sent)); peak > 0.96 {
			t.Errorf("%v dB: a peak of %v", db, peak)
		}
	}
	if slices.Min(levels) < -26 || slices.Max(levels) > -21 || slices.Max(levels)-slices.Min(levels) > 2 {
		t.Errorf("the talkers are at %.1f dBFS", levels)
	}
}

func TestAutoGainYieldsToAShoutWithoutClipping(t *testing.T) {
	input := mixAt(mixAt(hiss(9), 1, scaled(talk(5, 130, 1), -22)), 6, scaled(talk(3, 130, 2), 8))
	sent := processed(t, SenderConfig{Gate: AlwaysOpen, AutoGain: true}, input).sent
	if peak, later := max(slices.Max(sent), -slices.Min(sent)), level(during(sent, 7, 9)); peak > 0.96 || later > -19 {
		t.Errorf("a peak of %v, and %.1f dBFS a second on", peak, later)
	}
}

func TestAutoGainDoesNotLearnFromNoise(t *testing.T) {
	for _, f := range processed(t, SenderConfig{AutoGain: true}, atLevel(fanNoise(5, 1), -50)).frames {
		if f.Gain != 0 {
			t.Fatalf("%+v", f)
		}
	}
}

func allStages(tb testing.TB, rate int, stereo bool) SenderConfig {
	tb.Helper()
	reference, err := NewReference(rate, stereo)
	if err != nil {
		tb.Fatal(err)
	}
	return SenderConfig{EchoCancel: true, Denoise: true, AutoGain: true, Reference: reference}
}

func TestStagesKeepTheInputsLengthHoweverItIsCut(t *testing.T) {
	for _, rate := range []int{16000, 44100} {
		for _, seconds := range []float64{0.001, 0.5, 0.505, 0.515} {
			input := signal(rate, seconds, sine(300))
			config := allStages(t, 0, false)
			config.Rate, config.Gate = rate, AlwaysOpen
			whole, pieces := processed(t, config, input), record(t, config)
			for piece := range slices.Chunk(input, 37) {
				pieces.Write(piece)
			}
			pieces.Flush()
			if want := int(math.Ceil(seconds * 50)); len(whole.frames) != want || !slices.Equal(whole.sent, pieces.sent) {
				t.Errorf("%v s at %d Hz: %d frames whole and %d in pieces, want %d and the same sound", seconds, rate, len(whole.frames), len(pieces.frames), want)
			}
		}
	}
}

// stagesRig is a call in a room at 16 kHz, with both sides talking and every stage at work.
type stagesRig struct {
	sender   *Sender
	far, mic []float32
	at       int
	last     Frame
}

func newStagesRig(tb testing.TB, stereo bool) *stagesRig {
	tb.Helper()
	const seconds = 10
	far := talk(seconds, 110, 1)
	r := &stagesRig{far: far, mic: mixAt(mixAt(hiss(seconds), 0, echoOf(far, 0.09, 1)), seconds/2, talk(seconds/2, 190, 2))}
	if stereo {
		r.far = interleaved(far, scaled(far, -6))
	}
	config := allStages(tb, 0, stereo)
	config.OnFrame = func(f Frame) { r.last = f }
	r.sender = newSender(tb, config, func([]byte) {})
	return r
}

func (r *stagesRig) frame() {
	width := len(r.far) / len(r.mic)
	r.sender.config.Reference.Write(r.far[r.at*width:][:FrameSamples*width])
	r.sender.Write(r.mic[r.at:][:FrameSamples])
	r.at = (r.at + FrameSamples) % len(r.mic)
}

func TestStagesDoNotAllocate(t *testing.T) {
	r := newStagesRig(t, true)
	allocations := testing.AllocsPerRun(1, func() {
		for range 200 {
			r.frame()
		}
	})
	if allocations != 0 || r.last.EchoDelay == 0 {
		t.Errorf("%v allocations, and the last frame is %+v", allocations, r.last)
	}
}

// BenchmarkStages includes the detector and the codec, which "none" measures alone.
func BenchmarkStages(b *testing.B) {
	for _, name := range []string{"none", "mono", "stereo"} {
		b.Run(name, func(b *testing.B) {
			r := newStagesRig(b, name == "stereo")
			if name == "none" {
				r.sender = newSender(b, SenderConfig{Reference: r.sender.config.Reference}, func([]byte) {})
			}
			written := 0
			for ; r.sender.frames == 0; written++ {
				r.sender.Write(r.mic[:1])
			}
			b.ReportAllocs()
			for b.Loop() {
				r.frame()
			}
			reportCoreShare(b)
			b.ReportMetric(float64(toDuration(int64(written-FrameSamples))/time.Millisecond), "ms-delay")
		})
	}
}
