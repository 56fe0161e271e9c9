package voice

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"
)

func interleaved(left, right []float32) (both []float32) {
	for i := range left {
		both = append(both, left[i], right[i])
	}
	return both
}

func atRate(tb testing.TB, x []float32, from, to int) []float32 {
	tb.Helper()
	r, err := NewResampler(from, to)
	if err != nil {
		tb.Fatal(err)
	}
	return r.Append(r.Append(nil, x), make([]float32, from/10))
}

// cancelled runs mic through a Sender with the echo of far cancelled, 10 ms of each at a time.
func cancelled(tb testing.TB, gate Gate, far, mic []float32) *recording {
	tb.Helper()
	width := len(far) / len(mic)
	reference := allStages(tb, 0, width == 2).Reference
	r := record(tb, SenderConfig{Gate: gate, EchoCancel: true, Reference: reference})
	for at := 0; at < len(mic); at += 160 {
		reference.Write(far[at*width:][:160*width])
		r.Write(mic[at:][:160])
	}
	r.Flush()
	return r
}

// switched is the first signal until a time, and the second from then on.
func switched(first []float32, seconds float64, second []float32) []float32 {
	at := int(seconds * SampleRate)
	return slices.Concat(first[:at], second[at:])
}

func TestEchoIsRemovedAndKeepsTheGateShut(t *testing.T) {
	const seconds = 10
	far := talk(seconds, 110, 1)
	usual, overdriven := echoOf(far, 0.09, 1), slices.Clone(far)
	for i, v := range far {
		overdriven[i] = float32(0.25 * math.Tanh(float64(v)/0.25))
	}
	for _, c := range []struct {
		name        string
		echo        []float32
		delay       float64 // at the end
		least, open float64
	}{
		{"at once", echoOf(far, 0, 1), 0, 40, 0},
		{"after 90 ms", usual, 0.09, 40, 0},
		{"after half a second", echoOf(far, 0.5, 2), 0.5, 40, 0},
		{"louder than it was played", scaled(usual, 15), 0.09, 40, 0},
		{"with a fast clock", atRate(t, usual, 16002, 16000), 0.09, 40, 0},
		{"with a slow clock", atRate(t, usual, 16000, 16003), 0.09, 40, 0},
		{"moved away", switched(usual, 5, echoOf(far, 0.13, 2)), 0.13, 30, 0.1},
		{"moved closer", switched(usual, 5, echoOf(far, 0.085, 2)), 0.085, 30, 0.1},
		{"turned up", switched(usual, 5, scaled(usual, 8)), 0.09, 30, 0.1},
		{"overdriven", echoOf(overdriven, 0.09, 1), 0.09, 30, 0.1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			mic := mixAt(hiss(seconds), 0, c.echo)
			r := cancelled(t, AlwaysOpen, far, mic)
			if first, later := removed(mic, r.sent, 0, 3), removed(mic, r.sent, 3, seconds); first < 30 || later < c.least {
				t.Errorf("%.1f dB removed at first, and %.1f dB later", first, later)
			}
			if got := r.lastWhole().EchoDelay; got == 0 || math.Abs(got.Seconds()-c.delay) > 0.002 {
				t.Errorf("found a delay of %v", got)
			}
			if open := cancelled(t, VoiceActivated, far, mic).openShare(0, seconds); open > c.open {
				t.Errorf("the gate was open for %.2f of the time", open)
			}
		})
	}
}

func TestDoubleTalkKeepsTheLocalVoice(t *testing.T) {
	far, near := talk(10, 110, 1), mixAt(silence(10), 6, scaled(talk(4, 190, 2), -4))
	mic := mixAt(mixAt(hiss(10), 0, atRate(t, echoOf(far, 0.09, 1), 16000, 16001)), 0, near)
	r := cancelled(t, VoiceActivated, far, mic)
	want := during(filtered(t, near), 6, 10)
	if was, is := snr(want, during(filtered(t, mic), 6, 10)), snr(want, during(r.sent, 6, 10)); was > 6 || is < 20 {
		t.Errorf("the voice went from %.1f to %.1f dB above its errors", was, is)
	}
}

func TestHeadphonesChangeNothing(t *testing.T) {
	mic := mixAt(hiss(8), 1, talk(7, 190, 2))
	r, want := cancelled(t, AlwaysOpen, talk(8, 110, 1), mic), filtered(t, mic)
	if early, later := snr(during(want, 1, 4), during(r.sent, 1, 4)), snr(during(want, 4, 8), during(r.sent, 4, 8)); early < 25 || later < 60 {
		t.Errorf("the voice is %.0f dB above its errors at first, and %.0f dB later", early, later)
	}
	if i := slices.IndexFunc(r.frames, func(f Frame) bool { return f.EchoDelay != 0 }); i >= 0 {
		t.Errorf("found an echo: %+v", r.frames[i])
	}
}

func TestHeadphonesMayBePulledOutAndPutBack(t *testing.T) {
	far, near := talk(16, 110, 1), mixAt(silence(16), 13, talk(3, 190, 2))
	mic := mixAt(mixAt(hiss(16), 4, during(echoOf(far, 0.09, 1), 4, 9)), 0, near)
	r := cancelled(t, AlwaysOpen, far, mic)
	if got := removed(mic, r.sent, 5, 9); got < 40 {
		t.Errorf("%.1f dB removed", got)
	}
	if got := snr(during(filtered(t, mic), 13, 16), during(r.sent, 13, 16)); got < 60 {
		t.Errorf("the voice is %.0f dB above its errors", got)
	}
}

func TestVoicesMayComeFromEitherLoudspeaker(t *testing.T) {
	voice := talk(12, 110, 1)
	soft := scaled(voice, -14)
	left, right := switched(switched(voice, 4, soft), 8, voice), switched(soft, 4, voice)
	near := mixAt(silence(12), 10, talk(2, 190, 2))
	mic := mixAt(mixAt(mixAt(hiss(12), 0, echoOf(left, 0.09, 1)), 0, echoOf(right, 0.0905, 2)), 0, near)
	r := cancelled(t, AlwaysOpen, interleaved(left, right), mic)
	if got, kept := removed(mic, r.sent, 0, 9.9), snr(during(filtered(t, near), 10, 12), during(r.sent, 10, 12)); got < 40 || kept < 15 {
		t.Errorf("%.1f dB removed, and the voice is %.1f dB above its errors", got, kept)
	}
}

func TestReferenceMayComeUnevenlyAtAnyRate(t *testing.T) {
	const seconds = 10
	far, near := talk(seconds, 110, 1), mixAt(silence(seconds), 7, talk(3, 190, 2))
	mic := mixAt(mixAt(hiss(seconds), 0, echoOf(far, 0.03, 1)), 0, near)
	for _, rate := range []int{22050, 44100, 96000} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			t.Parallel()
			one := atRate(t, far, SampleRate, rate)
			played, random := interleaved(one, one), seeded(uint64(rate))
			reference := allStages(t, rate, true).Reference
			r := record(t, SenderConfig{Gate: AlwaysOpen, EchoCancel: true, Reference: reference})
			for written, heard := 0, 0; heard < len(mic); {
				// The microphone delivers up to 60 ms at a time. The game has written all of that, and up to 150 ms more, cut anywhere.
				until := min(heard+random.IntN(60*millisecond), len(mic))
				if due := 2 * until * rate / SampleRate; written < due {
					end := min(due+random.IntN(2*rate*150/1000), len(played))
					reference.Write(played[written:end])
					written = end
				}
				r.Write(mic[heard:until])
				heard = until
			}
			r.Flush()
			if got, kept := removed(mic, r.sent, 0, 6.9), snr(during(filtered(t, near), 7, 10), during(r.sent, 7, 10)); got < 40 || kept < 20 {
				t.Errorf("%.1f dB removed, and the voice is %.1f dB above its errors", got, kept)
			}
		})
	}
}

func TestEchoIsFoundAgainAfterEitherDeviceStalls(t *testing.T) {
	for _, stall := range []time.Duration{50 * time.Millisecond, 250 * time.Millisecond, 5 * time.Second} {
		for _, device := range []string{"loudspeaker", "microphone"} {
			t.Run(fmt.Sprint(device, stall), func(t *testing.T) {
				t.Parallel()
				from, to := 3*SampleRate, 3*SampleRate+int(toSamples(stall))
				seconds := 7 + stall.Seconds()
				far := talk(seconds, 110, 1)
				if device == "loudspeaker" {
					clear(far[from:to])
				}
				mic := mixAt(hiss(seconds), 0, echoOf(far, 0.09, 1))
				reference := allStages(t, 0, false).Reference
				r := record(t, SenderConfig{Gate: AlwaysOpen, EchoCancel: true, Reference: reference})
				for at := 0; at+160 <= len(mic); at += 160 {
					stalled := at >= from && at < to
					if !stalled || device != "loudspeaker" {
						reference.Write(far[at:][:160])
					}
					if !stalled || device != "microphone" {
						r.Write(mic[at:][:160])
					}
				}
				r.Flush()
				const last = 3 * SampleRate
				if got := level(mic[len(mic)-last:]) - level(r.sent[len(r.sent)-last:]); got < 40 || r.lastWhole().EchoDelay == 0 {
					t.Errorf("%.1f dB removed from a second after the stall, and the last frame is %+v", got, r.lastWhole())
				}
			})
		}
	}
}

func TestAutoGainDoesNotRaiseEcho(t *testing.T) {
	far := mixAt(silence(10), 5, talk(5, 110, 1))
	mic := mixAt(mixAt(hiss(10), 0.5, scaled(talk(4, 190, 2), -22)), 0, echoOf(far, 0.09, 1))
	config := allStages(t, 0, false)
	config.Gate = AlwaysOpen
	r := record(t, config)
	for at := 0; at < len(mic); at += 160 {
		config.Reference.Write(far[at:][:160])
		r.Write(mic[at:][:160])
	}
	r.Flush()
	if boost, got := -removed(mic, r.sent, 2, 4.5), removed(mic, r.sent, 5, 10); boost < 18 || got < 50 {
		t.Errorf("the voice was raised by %.1f dB, and the echo lowered by %.1f dB", boost, got)
	}
}

func TestWildSoundDoesNotBreakTheCanceller(t *testing.T) {
	far := talk(10, 110, 1)
	mic := mixAt(hiss(10), 0, echoOf(far, 0.09, 1))
	wild := []float32{float32(math.NaN()), float32(math.Inf(1)), -1e30, 1e-40}
	for i := range SampleRate {
		far[2*SampleRate+i], mic[3*SampleRate+i] = wild[i/7%4], wild[i/5%4]
	}
	clear(during(mic, 4, 5))
	r := cancelled(t, AlwaysOpen, far, mic)
	if got := removed(mic, r.sent, 7, 10); !(got > 40) {
		t.Errorf("%.1f dB removed", got)
	}
	for _, f := range r.frames {
		if math.IsNaN(f.Level + f.EchoRemoved) {
			t.Fatalf("%+v", f)
		}
	}
}

// The goroutines take turns loosely, as a loudspeaker's and a microphone's do.
func TestMixerIsAReferenceFromAnotherGoroutine(t *testing.T) {
	const blocks = 400
	mixer, err := NewMixer(MixerConfig{Rate: 48000, Stereo: true})
	if err != nil {
		t.Fatal(err)
	}
	speaker, far := mixer.Add(), talk(blocks/100, 110, 1)
	remote := newSender(t, SenderConfig{Gate: AlwaysOpen}, func(packet []byte) { _ = speaker.Receive(packet) })
	r := record(t, SenderConfig{Rate: 48000, Gate: AlwaysOpen, EchoCancel: true, Reference: mixer.Reference()})

	const delay = 8 // blocks
	air := make(chan []float32, delay)
	for range delay {
		air <- make([]float32, 480)
	}
	var playing sync.WaitGroup
	playing.Go(func() {
		defer close(air)
		for piece := range slices.Chunk(far, 160) {
			remote.Write(piece)
			played, heard := make([]float32, 2*480), make([]float32, 480)
			mixer.Read(played)
			for i := range heard {
				heard[i] = 0.3 * played[2*i]
			}
			air <- heard
		}
	})
	var mic []float32
	for heard := range air {
		mic = append(mic, heard...)
		r.Write(heard)
	}
	playing.Wait()
	if got := level(mic) - level(during(r.sent, 2, 4)); got < 30 || level(mic) < -40 {
		t.Errorf("%.1f dB removed from %.0f dBFS", got, level(mic))
	}
}

func TestEchoCancelNeedsAReference(t *testing.T) {
	_, senderErr := NewSender(SenderConfig{EchoCancel: true}, nil)
	_, referenceErr := NewReference(1, false)
	if !errors.Is(senderErr, ErrBadConfig) || !errors.Is(referenceErr, ErrBadConfig) {
		t.Errorf("got %v and %v", senderErr, referenceErr)
	}
}

// lastWhole is the last frame that the silence after the input did not reach.
func (r *recording) lastWhole() Frame { return r.frames[len(r.frames)-3] }

// hearingOneself plays what a Sender sends 80 ms later, as voice-loopback does. The microphone hears that at a gain.
func hearingOneself(tb testing.TB, voice []float32, gain float32) *recording {
	tb.Helper()
	const playing, air = 80 * millisecond, 30 * millisecond
	reference := allStages(tb, 0, false).Reference
	r := record(tb, SenderConfig{Gate: AlwaysOpen, EchoCancel: true, Reference: reference})
	for at := 0; at+160 <= len(voice); at += 160 {
		played, mic := make([]float32, 160), slices.Clone(voice[at:][:160])
		if at >= playing+air {
			copy(played, r.sent[at-playing:])
			for i := range mic {
				mic[i] += gain * r.sent[at-playing-air+i]
			}
		}
		reference.Write(played)
		r.Write(mic)
	}
	r.Flush()
	return r
}

func TestHearingOneselfNeitherCutsTheVoiceNorHowls(t *testing.T) {
	voice := mixAt(hiss(8), 0.5, talk(6, 130, 1))
	if got := snr(filtered(t, voice), hearingOneself(t, voice, 0).sent); got < 25 {
		t.Errorf("with headphones, the voice is %.0f dB above its errors", got)
	}
	sent := hearingOneself(t, voice, 1.5).sent
	if change, after := removed(voice, sent, 3, 6.5), level(during(sent, 7.2, 8)); math.Abs(change) > 3 || after > -60 {
		t.Errorf("with a loudspeaker, the voice lost %.1f dB, and %.0f dBFS rang on", change, after)
	}
}
