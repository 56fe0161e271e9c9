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

func TestPortAudioRecordsAndPlaysEverySample(t *testing.T) {
	dir := t.TempDir()
	mic, spk, config := filepath.Join(dir, "mic.raw"), filepath.Join(dir, "spk.raw"), filepath.Join(dir, "alsa.conf")
	sound := make([]float32, 8000)
	for i := range sound {
		sound[i] = float32(i+1) / 10000
	}
	raw, err := binary.Append(nil, binary.NativeEndian, sound)
	if err := errors.Join(err, os.WriteFile(mic, raw, 0o600), os.WriteFile(config, []byte(voicetest.ALSAConfig(mic, spk)), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ALSA_CONFIG_PATH", config)
	t.Setenv("JACK_DEFAULT_SERVER", "none")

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
	var recorded []float32
	ctx, stop := context.WithCancel(t.Context())
	err = in.Run(ctx, func(samples []float32) {
		recorded = append(recorded, samples...)
		if len(recorded) >= len(sound) {
			stop()
		}
	})
	if err := errors.Join(err, in.Close()); err != nil || !slices.Equal(recorded[:len(sound)], sound) {
		t.Fatalf("the recording differs, error %v", err)
	}

	out, err := OpenOutput("")
	if err != nil {
		t.Fatal(err)
	}
	left := sound
	ctx, stop = context.WithCancel(t.Context())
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
