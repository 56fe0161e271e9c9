package voice

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestPushToTalkAndMute(t *testing.T) {
	var numbers []uint32
	var last packet
	sender := newSender(t, SenderConfig{Gate: PushToTalk, Codec: PCM16}, func(data []byte) {
		if err := last.parse(data); err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, last.number)
	})
	speech := vowels(0.1, 150) // five frames
	expect := func(when string, want ...uint32) {
		t.Helper()
		numbers = nil
		sender.Write(speech)
		if !slices.Equal(numbers, want) {
			t.Errorf("%s: sent frames %v, want %v", when, numbers, want)
		}
	}
	expect("before the button")
	sender.SetTalk(true)
	expect("pressed", 2, 3, 4, 5, 6, 7, 8, 9)
	sender.SetMuted(true)
	expect("muted", 10)
	if !last.last || last.frame != (pcm{}) {
		t.Error("the frame that closes a muted gate is not a silent last one")
	}
	sender.SetMuted(false)
	expect("unmuted, with no pre-roll from the muted time", 15, 16, 17, 18, 19)
	sender.SetTalk(false)
	expect("released", 20)
	if !last.last || sender.Speaking() {
		t.Error("the gate did not close")
	}
}

func TestAlwaysOpenSendsAllOfTheInput(t *testing.T) {
	for _, rate := range []int{8000, 16000, 44100, 48000} {
		for seconds, want := range map[float64]float64{1: 1, 1.001: 1.02, 0.001: 0.02} {
			spans := sentSpans(t, SenderConfig{Rate: rate, Gate: AlwaysOpen}, signal(rate, seconds, sine(0)))
			if !slices.Equal(spans, []span{{0, want}}) {
				t.Errorf("%v s at %d Hz: sent %v", seconds, rate, spans)
			}
		}
	}
}

func TestFramesReportWhatWasSent(t *testing.T) {
	var reported []span
	config := SenderConfig{OnFrame: func(f Frame) {
		if f.PreRoll > 0 {
			reported = append(reported, span{start: (f.Start - f.PreRoll).Seconds()})
		}
		if f.Sent {
			reported[len(reported)-1].end = (f.Start + FrameDuration).Seconds()
		}
	}}
	word := vowels(0.4, 140)
	if sent := sentSpans(t, config, mixAt(mixAt(room(4), 1, word), 2.5, word)); len(sent) != 2 || !slices.Equal(sent, reported) {
		t.Errorf("sent %v, reported %v", sent, reported)
	}
}

func TestWildSamplesDoNotDeafenTheDetector(t *testing.T) {
	input := mixAt(room(4), 2, vowels(0.5, 140))
	copy(input[1000:], []float32{float32(math.NaN()), float32(math.Inf(1)), -1e30})
	if spans := sentSpans(t, SenderConfig{}, input); len(spans) != 1 || math.Abs(spans[0].start-2) > 0.07 {
		t.Errorf("sent %v", spans)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, config := range []SenderConfig{{Rate: 1}, {Gate: 3}, {Codec: 3}, {Sensitivity: 2}, {Sensitivity: math.NaN()}} {
		if _, err := NewSender(config, nil); !errors.Is(err, ErrBadConfig) {
			t.Errorf("%+v: got %v", config, err)
		}
	}
	for _, config := range []MixerConfig{{Rate: 1}, {Near: 40}, {Far: -1}, {Far: math.Inf(1)}, {Near: math.NaN()}, {FixedDelay: -1}} {
		if _, err := NewMixer(config); !errors.Is(err, ErrBadConfig) {
			t.Errorf("%+v: got %v", config, err)
		}
	}
	var codec Codec
	if err := codec.UnmarshalText([]byte("ULaw")); err != nil || codec != MuLaw {
		t.Errorf("ULaw gave %v, %v", codec, err)
	}
	if err := codec.UnmarshalText([]byte("flac")); !errors.Is(err, ErrBadConfig) {
		t.Errorf("flac gave %v", err)
	}
}
