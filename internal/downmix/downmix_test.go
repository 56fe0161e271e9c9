package downmix

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/p2pnet/p2pnet/internal/voicetest"
)

const rate = 16000

// gainOf mixes a voice that reaches each channel with a gain, over hiss. It returns the gain of the mix, and how clean that is in dB.
func gainOf(m *Mixer, offset float32, gains ...float32) (gain, snr float64) {
	random, samples := rand.New(rand.NewPCG(1, 1)), make([]float32, len(gains))
	voice := append(make([]float32, rate), voicetest.Vowels(1, 140)...)
	var both, in, out float64
	for n, v := range voice {
		for i, g := range gains {
			samples[i] = g*v + 1e-4*float32(random.NormFloat64())
		}
		samples[0] += offset
		got := float64(m.Mix(samples))
		if n > rate+rate/50 {
			both, in, out = both+got*float64(v), in+float64(v*v), out+got*got
		}
	}
	return math.Abs(both / in), -10 * math.Log10(1-both*both/in/out)
}

func TestVoiceSurvivesAnyWiring(t *testing.T) {
	for name, c := range map[string]struct {
		gains  []float32
		offset float32
		only   int
		want   float64
	}{
		"mono":                   {gains: []float32{1}, want: 1},
		"both":                   {gains: []float32{1, 1}, want: 1},
		"uneven":                 {gains: []float32{1, 0.5}, want: 0.75},
		"second input":           {gains: []float32{0, 1}, want: 1},
		"offset on the first":    {gains: []float32{0, 1}, offset: 0.2, want: 1},
		"inverted":               {gains: []float32{1, -1}, want: 1},
		"inverted pair of six":   {gains: []float32{0, 0, -1, 0, 1, 0}, want: 1},
		"the quieter by request": {gains: []float32{1, 0.3}, only: 2, want: 0.3},
	} {
		gain, snr := gainOf(New(rate, len(c.gains), c.only), c.offset, c.gains...)
		if math.Abs(gain-c.want) > 0.01 || !(snr > 40) {
			t.Errorf("%s: gain %.2f, want %v; SNR %.0f dB", name, gain, c.want, snr)
		}
	}
}

func TestMicrophoneMayMoveToAnotherInput(t *testing.T) {
	m := New(rate, 2, 0)
	m.Mix([]float32{float32(math.NaN()), float32(math.Inf(1))})
	gainOf(m, 0, 1, 0)
	if gain, _ := gainOf(m, 0, 0, 1); gain < 0.45 {
		t.Errorf("gain %.2f at once", gain)
	}
	for range 12 {
		gainOf(m, 0, 0, 1)
	}
	if gain, _ := gainOf(m, 0, 0, 1); gain < 0.99 {
		t.Errorf("gain %.2f later", gain)
	}
}
