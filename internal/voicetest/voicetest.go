// Package voicetest makes and measures sound for tests.
package voicetest

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Vowels imitates speech at 16 kHz and -20 dBFS: a gliding pitch through two formants, in four syllables a second.
func Vowels(seconds, pitch float64) []float32 {
	const rate = 16000
	x, phase := make([]float32, int(math.Round(seconds*rate))), 0.0
	for i := range x {
		turn := 2 * math.Pi * float64(i) / rate
		f0, sum := pitch*(1+0.12*math.Sin(1.3*turn)), 0.0
		phase += 2 * math.Pi * f0 / rate
		formant := 550 + 150*math.Sin(2.1*turn)
		for harmonic := 1.0; harmonic*f0 < 3500; harmonic++ {
			first, second := (harmonic*f0-formant)/150, (harmonic*f0-1600)/250
			sum += math.Sin(harmonic*phase) * (1/(1+first*first) + 0.3/(1+second*second))
		}
		x[i] = float32(sum * (0.6 + 0.4*math.Cos(4*turn)))
	}
	return AtLevel(x, -20)
}

// Level is the RMS of x in dBFS, and minus infinity for silence.
func Level(x []float32) float64 {
	sum := 0.0
	for _, v := range x {
		sum += float64(v) * float64(v)
	}
	return 10 * math.Log10(sum/float64(max(len(x), 1)))
}

// RawStereo is x with a gain in each of two channels, as the microphone of [ALSAConfig] reads it.
func RawStereo(x []float32, left, right float32) (raw []byte) {
	for _, v := range x {
		raw = binary.NativeEndian.AppendUint32(raw, math.Float32bits(v*left))
		raw = binary.NativeEndian.AppendUint32(raw, math.Float32bits(v*right))
	}
	return raw
}

// ALSAConfig is a file for ALSA_CONFIG_PATH whose default device records from one raw file and plays
// into another, bit for bit and with no clock.
func ALSAConfig(microphone, speaker string) string {
	return fmt.Sprintf(`pcm.!default { type asym
  capture.pcm  { type file  slave.pcm { type null }  file "/dev/null"  infile %q  format raw }
  playback.pcm { type file  slave.pcm { type null }  file %q  format raw } }`, microphone, speaker)
}
