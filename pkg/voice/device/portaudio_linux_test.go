//go:build portaudio && cgo

package device

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/p2pnet/p2pnet/internal/voicetest"
)

// configureALSA has ALSA read another configuration, as if devices had come or gone.
func configureALSA(t *testing.T, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "alsa.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ALSA_CONFIG_PATH", path)
	t.Setenv("JACK_DEFAULT_SERVER", "none")
}

// record takes n samples and closes the microphone.
func record(t *testing.T, in *Input, n int) (recorded []float32) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := in.Run(ctx, func(samples []float32) {
		recorded = append(recorded, samples...)
		if len(recorded) >= n {
			stop()
		}
	})
	if err := errors.Join(err, in.Close()); err != nil {
		t.Fatal(err)
	}
	return recorded[:n]
}

func TestMicrophoneOnTheSecondInputIsHeard(t *testing.T) {
	mic, speech := filepath.Join(t.TempDir(), "mic.raw"), voicetest.Vowels(0.5, 140)
	if err := os.WriteFile(mic, voicetest.RawStereo(speech, 0, 1), 0o600); err != nil {
		t.Fatal(err)
	}
	configureALSA(t, voicetest.ALSAConfig(mic, os.DevNull))
	for channel, heard := range []bool{true, false, true} {
		in, err := OpenInputChannel("", channel)
		if err != nil {
			t.Fatal(err)
		}
		if level := voicetest.Level(record(t, in, len(speech))); level > -20.5 != heard {
			t.Errorf("channel %d: %.1f dBFS", channel, level)
		}
	}
}

func TestAnyALSAConfigurationIsSurvived(t *testing.T) {
	for text, want := range map[string]int{
		"pcm.headset { type null }":               1,
		"pcm.a { type null } pcm.b { type null }": 2,
		"pcm.hw { type null }":                    0, // a name that PortAudio ignores
		"pcm { }":                                 0,
		"pcm text":                                0,
		"":                                        0,
		"pcm.broken {":                            0,
	} {
		configureALSA(t, text)
		devices, err := List()
		// The machine's own sound cards cannot be opened with these configurations.
		if len(devices) != want || err != nil && !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: devices %v, error %v", text, devices, err)
		}
	}
}

func TestSpeakerPlaysOnWhileDevicesComeAndGo(t *testing.T) {
	const speaker = "pcm.!default { type null }\n"
	configureALSA(t, speaker)
	out, err := OpenOutput("")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	blocks, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- out.Run(t.Context(), func([]float32) {
			select {
			case blocks <- struct{}{}:
			default:
			}
		})
	}()
	playsOn := func(after string) {
		t.Helper()
		for range 3 {
			select {
			case <-blocks:
			case err := <-ended:
				t.Fatalf("the speaker stopped after %s: %v", after, err)
			}
		}
	}
	playsOn("opening")

	configureALSA(t, "")
	if _, err := List(); !errors.Is(err, ErrNotFound) {
		t.Errorf("listing with no configuration gave %v", err)
	}
	playsOn("a failed listing")

	configureALSA(t, speaker+"pcm.headset { type null }")
	in, err := OpenInput("headset")
	if err != nil {
		t.Fatal(err)
	}
	playsOn("a new device was opened")

	configureALSA(t, "pcm.webcam { type null }\n"+speaker)
	if devices, err := List(); len(devices) != 2 || devices[0].Name != "webcam" {
		t.Errorf("devices %v, error %v", devices, err)
	}
	playsOn("a listing")
	if err := errors.Join(in.Run(t.Context(), func([]float32) {}), in.Close()); !errors.Is(err, ErrNotFound) {
		t.Errorf("the unplugged headset gave %v", err)
	}
	playsOn("another device was closed")
}

func TestPortAudioRecordsAndPlaysEverySample(t *testing.T) {
	mic, spk := filepath.Join(t.TempDir(), "mic.raw"), filepath.Join(t.TempDir(), "spk.raw")
	sound := make([]float32, 8000)
	for i := range sound {
		sound[i] = float32(i+1) / 10000
	}
	raw, err := binary.Append(nil, binary.NativeEndian, sound)
	if err := errors.Join(err, os.WriteFile(mic, voicetest.RawStereo(sound, 1, 1), 0o600)); err != nil {
		t.Fatal(err)
	}
	configureALSA(t, voicetest.ALSAConfig(mic, spk))

	devices, err := List()
	if !slices.ContainsFunc(devices, func(d Info) bool { return d.DefaultInput && d.DefaultOutput }) {
		t.Fatalf("devices %+v, error %v", devices, err)
	}
	if _, err := OpenInput("no such thing"); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown name gave %v", err)
	}

	in, err := OpenInput("")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(record(t, in, len(sound)), sound) {
		t.Fatal("the recording differs")
	}

	out, err := OpenOutput("")
	if err != nil {
		t.Fatal(err)
	}
	left := sound
	ctx, stop := context.WithCancel(t.Context())
	err = out.Run(ctx, func(samples []float32) {
		if len(left) == 0 {
			stop()
		}
		clear(samples)
		left = left[copy(samples, left):]
	})
	closeErr := out.Close()
	played, readErr := os.ReadFile(spk)
	if err := errors.Join(err, closeErr, readErr); err != nil || !bytes.Contains(played, raw) {
		t.Errorf("the %d bytes played do not hold the sound, error %v", len(played), err)
	}
}
