// Package voice is the signal processing of a voice chat, in pure Go and with no network.
//
// A [Sender] turns microphone samples into packets: it resamples, may remove echo and noise,
// decides what is speech and encodes it. A [Mixer] turns packets into loudspeaker samples: each of
// its [Speaker] values buffers against jitter, conceals losses and has a place in the world.
//
// Samples are float32 from -1 to 1. Nothing here reads a clock: time is the count of samples
// written or read, so the same code runs in real time on a device and at full speed on a file.
package voice

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Voices travel as mono frames of one rate and length, whatever the devices use.
const (
	SampleRate    = 16000
	FrameSamples  = 320
	FrameDuration = 20 * time.Millisecond
)

var (
	// ErrBadConfig is wrapped by every error about a setting.
	ErrBadConfig = errors.New("bad voice setting")
	// ErrBadPacket is wrapped by the error for a packet that no Sender made.
	ErrBadPacket = errors.New("bad voice packet")
)

const (
	millisecond = SampleRate / 1000 // in samples
	silenceDB   = -100              // the quietest level reported: about the noise of 16-bit audio
)

func toDuration(samples int64) time.Duration {
	return time.Duration(samples) * (time.Second / SampleRate)
}

func toSamples(d time.Duration) int64 { return int64(d / (time.Second / SampleRate)) }

// decibels converts a mean square to dB relative to full scale.
func decibels(power float64) float64 { return max(10*math.Log10(power), silenceDB) }

func meanSquare(x []float32) float64 { return float64(dot(x, x)) / float64(len(x)) }

// dot keeps four sums so that the additions overlap in the processor. Like fft, it is an
// inner loop over one goroutine's buffers, which the race detector would slow tenfold.
//
//go:norace
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	b = b[:len(a)]
	i := 0
	for ; i <= len(a)-4; i += 4 {
		x, y := a[i:i+4:i+4], b[i:i+4:i+4]
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for ; i < len(a); i++ {
		s0 += a[i] * b[i]
	}
	return (s0 + s1) + (s2 + s3)
}

// clampSample brings a sample from outside into range. One NaN would otherwise stay in every running average.
func clampSample(x float32) float32 {
	if math.IsNaN(float64(x)) {
		return 0
	}
	return max(-1, min(x, 1))
}

// crossfade blends dst from the first signal to the second over its length. It may be either of them.
func crossfade(dst, from, to []float32) {
	for i := range dst {
		w := float32(i+1) / float32(len(dst)+1)
		dst[i] = from[i]*(1-w) + to[i]*w
	}
}

// nameOf and valueOf give the enumerations their text forms.
func nameOf[T ~uint8](names []string, v T) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprintf("unknown(%d)", uint8(v))
}

func valueOf[T ~uint8](names []string, text []byte, v *T) error {
	i := slices.Index(names, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return fmt.Errorf("%w: %q is not one of %s", ErrBadConfig, text, strings.Join(names, ", "))
	}
	*v = T(i)
	return nil
}
