package voice

import (
	"math"
	"slices"
	"testing"
	"time"
)

func room(seconds float64) []float32 { return atLevel(whiteNoise(seconds, 1), -65) }

var steadyNoises = map[string]func(seconds float64, seed uint64) []float32{
	"white": whiteNoise, "fan": fanNoise, "hum50": hum(50), "hum60": hum(60),
}

func TestSteadyNoiseLeavesTheGateShut(t *testing.T) {
	for name, noise := range steadyNoises {
		sound := noise(4, 2)
		for _, dbfs := range []float64{-60, -40, -20} {
			if spans := sentSpans(t, SenderConfig{}, atLevel(sound, dbfs)); len(spans) > 0 {
				t.Errorf("%s at %v dBFS from the start: sent %v", name, dbfs, spans)
			}
			for _, s := range sentSpans(t, SenderConfig{}, mixAt(silence(4), 0.5, atLevel(sound, dbfs))) {
				if s.end > 2.5 {
					t.Errorf("%s at %v dBFS from 0.5 s: sent %v", name, dbfs, s)
				}
			}
		}
	}
}

// typing is keys that ring or rattle, and die away.
func typing(seconds float64, seed uint64) []float32 {
	random, x := seeded(seed), silence(seconds)
	for at := 0.0; at < seconds; at += 0.08 + 0.2*random.Float64() {
		ring, decay, rattle := sine(200+3000*random.Float64()), 0.001+0.007*random.Float64(), random.Float64()
		mixAt(x, at, signal(SampleRate, 0.06, func(t float64) float64 {
			return 0.3 * math.Exp(-t/decay) * (ring(t)*(1-rattle) + random.NormFloat64()*rattle)
		}))
	}
	return x
}

func TestClicksLeaveTheGateShut(t *testing.T) {
	for seed := range uint64(4) {
		if spans := sentSpans(t, SenderConfig{}, mixAt(room(11), 1, typing(10, seed))); len(spans) > 0 {
			t.Errorf("typing with seed %d sent %v", seed, spans)
		}
	}
}

func TestTypingDoesNotHoldTheGateOpen(t *testing.T) {
	for seed := range uint64(4) {
		input := mixAt(mixAt(room(5), 0.5, typing(4.5, seed)), 1, vowels(1, 120))
		if spans := sentSpans(t, SenderConfig{}, input); len(spans) != 1 || spans[0].start > 1.05 || spans[0].end > 2.6 {
			t.Errorf("speech from 1 to 2 s, typing with seed %d: sent %v", seed, spans)
		}
	}
}

func TestWordThatStartsWithAHissIsWhole(t *testing.T) {
	input := mixAt(room(3), 1, atLevel(whiteNoise(0.25, 5), -40))
	if spans := sentSpans(t, SenderConfig{}, input); len(spans) != 1 || spans[0].end > 1.6 {
		t.Errorf("a hiss alone, from 1 to 1.25 s: sent %v", spans)
	}
	if spans := sentSpans(t, SenderConfig{}, mixAt(input, 1.25, vowels(0.5, 120))); len(spans) != 1 || spans[0].start > 1 {
		t.Errorf("a word from 1 s: sent %v", spans)
	}
}

func TestBreathOnTheMicrophoneLeavesTheGateShut(t *testing.T) {
	input := room(12)
	for puff := range uint64(5) {
		random, stages := seeded(puff), [4]float64{}
		mixAt(input, float64(1+2*puff), atLevel(signal(SampleRate, 1, func(t float64) float64 {
			v := random.NormFloat64()
			for i := range stages { // each is a low-pass filter at 100 Hz
				stages[i] += 0.04 * (v - stages[i])
				v = stages[i]
			}
			return v * math.Sin(math.Pi*t)
		}), -30))
	}
	if spans := sentSpans(t, SenderConfig{}, input); len(spans) > 0 {
		t.Errorf("sent %v", spans)
	}
}

func TestThresholdPartsTheTalkerFromDistantVoices(t *testing.T) {
	var last Frame
	config := SenderConfig{OnFrame: func(f Frame) { last = f }}
	talker := mixAt(atLevel(whiteNoise(5, 1), -70), 0.5, vowels(1, 120))
	sentSpans(t, config, talker)
	threshold := last.Threshold
	for offset, want := range map[float64]int{-6: 1, 3: 2} {
		input := mixAt(slices.Clone(talker), 3.5, atLevel(vowels(1, 200), threshold+offset))
		if spans := sentSpans(t, config, input); len(spans) != want {
			t.Errorf("a second voice %v dB from the threshold of %.0f dBFS: sent %v", offset, threshold, spans)
		}
	}
}

func TestSpeechIsFoundAtAnyGainAndInNoise(t *testing.T) {
	for _, pitch := range []float64{85, 220} {
		speech := vowels(2, pitch)
		for name, noise := range steadyNoises {
			input := mixAt(atLevel(noise(4.5, 4), -30), 1.5, speech)
			for _, gain := range []float64{-24, 0} {
				spans := sentSpans(t, SenderConfig{}, scaled(input, gain))
				if len(spans) != 1 || math.Abs(spans[0].start-1.48) > 0.07 || math.Abs(spans[0].end-4) > 0.15 {
					t.Errorf("%v Hz voice from 1.5 to 3.5 s, 10 dB above %s, gain %v dB: sent %v", pitch, name, gain, spans)
				}
			}
		}
	}
}

func TestSoftOnsetAndTailAreKept(t *testing.T) {
	speech := vowels(0.5, 120)
	for onset := 1.0; onset < 1.02; onset += 0.002 {
		input := mixAt(room(2.5), onset, atLevel(whiteNoise(0.04, 5), -58))
		mixAt(input, onset+0.04, speech)
		end := onset + 0.54 // the hangover counts from the last frame that the vowel fills
		for hangover, want := range map[time.Duration]float64{0: 0.5, 100 * time.Millisecond: 0.1, -1: 0.02} {
			spans := sentSpans(t, SenderConfig{Hangover: hangover}, input)
			if len(spans) != 1 || spans[0].start > onset || spans[0].end < max(end, end+want-0.02) || spans[0].end > end+want+0.06 {
				t.Errorf("sound from %.3f to %.3f s, hangover %v: sent %v", onset, end, hangover, spans)
			}
		}
	}
}

func TestHigherSensitivityHearsSofterSpeech(t *testing.T) {
	input, word := room(13), vowels(0.3, 150)
	for i := range 12 {
		mixAt(input, float64(1+i), atLevel(word, -68+3*float64(i)))
	}
	before := 0
	for _, sensitivity := range []float64{-1, 0, 1} {
		heard := len(sentSpans(t, SenderConfig{Sensitivity: sensitivity}, input))
		if heard <= before {
			t.Errorf("sensitivity %v heard %d words, and the one below it %d", sensitivity, heard, before)
		}
		before = heard
	}
}

func TestFloorFollowsTheNoise(t *testing.T) {
	for name, noise := range steadyNoises {
		var last Frame
		sender := newSender(t, SenderConfig{OnFrame: func(f Frame) { last = f }}, func([]byte) {})
		for _, dbfs := range []float64{-60, -35, -50} {
			sender.Write(atLevel(noise(2, 6), dbfs))
			if math.Abs(last.Floor-dbfs) > 3 {
				t.Errorf("%s at %v dBFS: floor %.1f", name, dbfs, last.Floor)
			}
		}
	}
}
