//go:build portaudio && cgo

package cmd

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
)

// virtualRate is what PortAudio picks for a device that takes any rate.
const virtualRate = 44100

// startOnVirtualDevice runs the program with a default device that records from mic and plays into spk.
func startOnVirtualDevice(t *testing.T, mic, spk string, args ...string) *scripttest.Process {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "alsa.conf")
	if err := os.WriteFile(config, []byte(voicetest.ALSAConfig(mic, spk)), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := program(args...)
	cmd.Env = append(cmd.Environ(), "ALSA_CONFIG_PATH="+config, "JACK_DEFAULT_SERVER=none")
	return scripttest.Launch(t, cmd)
}

func TestLoopbackGoesFromMicrophoneToSpeaker(t *testing.T) {
	t.Parallel()
	mic, spk := filepath.Join(t.TempDir(), "mic.raw"), filepath.Join(t.TempDir(), "spk.raw")
	if err := os.WriteFile(mic, voicetest.RawStereo(resampled(t, utterance()[12000:], virtualRate), 1, 1), 0o600); err != nil {
		t.Fatal(err)
	}
	p := startOnVirtualDevice(t, mic, spk, "voice-loopback", "--json", "--for", "2s")
	p.MustExit(exitDone)
	mustContain(t, &p.Stderr, "headphones")
	expectEvent(t, p.Stdout.String(), "speech", "start>0.15", "start<0.25", "end>1.7", "end<1.85")

	raw, err := os.ReadFile(spk)
	played := make([]float32, len(raw)/4)
	if _, decodeErr := binary.Decode(raw, binary.NativeEndian, played); errors.Join(err, decodeErr) != nil {
		t.Fatal(err, decodeErr)
	}
	loud := 0
	for block := range slices.Chunk(played, 2*virtualRate/100) {
		if voicetest.Level(block) > -35 {
			loud++
		}
	}
	// The bounds leave room for the stretching and dropping that a busy machine causes.
	if loud < 30 || loud > 200 {
		t.Errorf("1 s of speech played for %d ms", 10*loud)
	}
}

func TestBlockedDeviceGivesOneMessage(t *testing.T) {
	t.Parallel()
	// Opening a pipe that nobody reads blocks for ever.
	spk := filepath.Join(t.TempDir(), "spk.raw")
	if err := syscall.Mkfifo(spk, 0o600); err != nil {
		t.Fatal(err)
	}
	p := startOnVirtualDevice(t, "/dev/zero", spk, "voice-loopback")
	p.MustExit(exitFailed)
	if text := p.Stderr.String(); strings.Count(text, "p2pnet:") != 1 || !strings.Contains(text, "does not respond") {
		t.Errorf("got %v", p)
	}
}
