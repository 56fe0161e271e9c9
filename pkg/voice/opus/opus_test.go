package opus_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
	_ "github.com/p2pnet/p2pnet/pkg/voice/opus"
)

const lookahead = 104 // samples

var speech = voicetest.Vowels(4, 140)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB) (packets [][]byte) {
	sender, err := voice.NewSender(voice.SenderConfig{Gate: voice.AlwaysOpen, Codec: voice.Opus}, func(p []byte) { packets = append(packets, bytes.Clone(p)) })
	check(t, err)
	sender.Write(speech)
	return packets
}

// play returns what is heard, lined up with the speech. A nil packet is lost.
func play(t *testing.T, packets [][]byte) []float32 {
	const delay = 5
	mixer, err := voice.NewMixer(voice.MixerConfig{FixedDelay: delay * voice.FrameDuration})
	check(t, err)
	speaker, heard := mixer.Add(), make([]float32, (len(packets)+delay)*voice.FrameSamples)
	for i, samples := range slices.Collect(slices.Chunk(heard, voice.FrameSamples)) {
		if i < len(packets) && packets[i] != nil {
			check(t, speaker.Receive(packets[i]))
		}
		speaker.Read(samples)
	}
	return heard[delay*voice.FrameSamples+lookahead:]
}

func correlation(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range min(len(a), len(b)) {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return ab / math.Sqrt(aa*bb)
}

func TestSpeechSurvivesReorderingAndLoss(t *testing.T) {
	packets := encode(t)
	clean := play(t, packets)
	if got, rate := correlation(speech, clean), len(slices.Concat(packets...))*8/4; !(got > 0.8) || rate > 20000 {
		t.Errorf("correlation %.2f at %d bit/s", got, rate)
	}
	swapped := slices.Clone(packets)
	for pair := range slices.Chunk(swapped, 2) {
		slices.Reverse(pair)
	}
	if !slices.Equal(play(t, swapped), clean) {
		t.Error("the order of arrival changed the sound")
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range packets {
		if random.IntN(20) == 0 {
			packets[i] = nil
		}
	}
	lossy := play(t, packets)
	if got, louder := correlation(clean, lossy), voicetest.Level(lossy)-voicetest.Level(clean); !(got > 0.7) || math.Abs(louder) > 2 {
		t.Errorf("with loss: correlation %.2f, and %.1f dB louder", got, louder)
	}
}

func FuzzReceive(f *testing.F) {
	packets := encode(f)
	f.Add(packets[3][5:], packets[4][5:], byte(1))
	f.Add([]byte{0xff, 0xff, 9}, []byte{0xfc, 1, 2, 3, 4, 5}, byte(4))
	f.Fuzz(func(t *testing.T, first, second []byte, gap byte) {
		mixer, err := voice.NewMixer(voice.MixerConfig{})
		check(t, err)
		speaker, out := mixer.Add(), make([]float32, 12*voice.FrameSamples)
		// Either may be refused.
		_ = speaker.Receive(append([]byte{byte(voice.Opus), 0, 0, 0, 0}, first...))
		_ = speaker.Receive(append([]byte{byte(voice.Opus), gap % 8, 0, 0, 0}, second...))
		mixer.Read(out)
		if level := voicetest.Level(out); !(level <= 0) {
			t.Fatalf("%v dBFS", level)
		}
	})
}

// BenchmarkFrame encodes and decodes 20 ms.
func BenchmarkFrame(b *testing.B) {
	mixer, err := voice.NewMixer(voice.MixerConfig{})
	check(b, err)
	speaker, out := mixer.Add(), make([]float32, voice.FrameSamples)
	sender, err := voice.NewSender(voice.SenderConfig{Gate: voice.AlwaysOpen, Codec: voice.Opus}, func(p []byte) { check(b, speaker.Receive(p)) })
	check(b, err)
	b.ReportAllocs()
	for at := 0; b.Loop(); at = (at + voice.FrameSamples) % len(speech) {
		sender.Write(speech[at:][:voice.FrameSamples])
		mixer.Read(out)
	}
}
