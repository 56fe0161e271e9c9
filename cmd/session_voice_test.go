package cmd

import (
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const silentDBFS = -100

// loudest is the level of the loudest 250 ms, a whole syllable, which losses do not change much.
func loudest(samples []float32) float64 {
	level := float64(silentDBFS)
	for syllable := range slices.Chunk(samples, voice.SampleRate/4) {
		if len(syllable) == voice.SampleRate/4 {
			level = max(level, voicetest.Level(syllable))
		}
	}
	return level
}

var voiceFlags = []string{"--json", "--strict", "--bind", "127.0.0.1", "--voice"}

func TestSpeechIsHeardInAnotherProcess(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "heard.wav")
	host, address := loopbackHost(t, "--voice", "--voice-input", "none", "--voice-output", output)
	input := saveSound(t, voicetest.Vowels(1, 140), voice.SampleRate)
	// Voice that a busy machine holds up is dropped, so it is said until it has been heard.
	host.Until("speech in the output", func() bool {
		speaker := scripttest.Launch(t, program(append([]string{"join", address, "--for", "1.5s", "--voice-input", input, "--voice-output", "none"}, voiceFlags...)...))
		speaker.MustExit(exitDone)
		return loudest(loadSound(t, output)) > -25
	})
	host.Await("speaking", "on=true")
}

func TestSpeechIsHeardByDistance(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		simulated := newSimulation(t)
		host := simulated.launch("host", "--json", "--bind", "127.0.0.1", "--dedicated") // with no --voice of its own
		address := host.Await("listening").Get("address")
		join := func(flags ...string) *scripttest.Process {
			return simulated.launch(slices.Concat([]string{"join", address}, voiceFlags, flags)...)
		}
		input := saveSound(t, slices.Repeat(voicetest.Vowels(1, 140), 5), voice.SampleRate)
		speaker := join("--sim", "wifi", "--vad", "ptt", "--voice-input", input, "--voice-output", "none")
		speaker.Say("/spawn avatar")
		host.Await("spawn", "owner=2")

		listeners := []struct {
			distance  int
			command   string
			low, high float64 // dBFS
			*scripttest.Process
			heard string
		}{
			{distance: 1, command: "/filter 2 none", low: -22, high: -18},
			{distance: 15, command: "/mute 2 off", low: -33, high: -29},
			{distance: 2, command: "/mute 2", low: silentDBFS, high: silentDBFS},
			{distance: 40, command: "/mute", low: silentDBFS, high: silentDBFS},
		}
		for i := range listeners {
			l := &listeners[i]
			l.heard = filepath.Join(t.TempDir(), "heard.wav")
			l.Process = join("--voice-input", "none", "--voice-output", l.heard)
			l.Say("%s\n/spawn avatar 0 0 %d\nready", l.command, l.distance)
			speaker.Await("chat", "text=ready")
		}
		speaker.Say("/talk on\n/wait 1.5s\n/talk off")
		speaker.Await("speaking", "peer=2", "on=false")
		for _, l := range listeners {
			if l.distance < 30 {
				l.Await("speaking", "peer=2", "on=true")
				l.Await("speaking", "peer=2", "on=false")
			}
			l.Say("/quit")
			l.MustExit(exitDone)
			if got := loudest(loadSound(t, l.heard)); got < l.low || got > l.high {
				t.Errorf("at %d m after %s: %.1f dBFS, want %v to %v", l.distance, l.command, got, l.low, l.high)
			}
			if l.distance > 30 && scripttest.FindEvent(l.Stdout.String(), "speaking") != nil {
				t.Error("the host forwarded a voice beyond earshot")
			}
		}
	})
}
