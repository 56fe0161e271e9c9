package cmd

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// meterOutput runs voice-loopback on a file, and returns what it printed.
func meterOutput(t *testing.T, input string, flags ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	args := append([]string{"voice-loopback", "--input", input, "--output", "none"}, flags...)
	if status := (&app{in: strings.NewReader("")}).run(t.Context(), args, &stdout, &stderr); status != exitDone {
		t.Fatalf("%v: exit status %d: %s", flags, status, &stderr)
	}
	return stdout.String()
}

// withHiss adds noise at -50 dBFS.
func withHiss(samples []float32) []float32 {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range samples {
		samples[i] += 0.00316 * float32(random.NormFloat64())
	}
	return samples
}

func TestLoopbackHearsEitherInput(t *testing.T) {
	for name, gains := range map[string][2]float32{"second": {0, 1}, "inverted": {1, -1}} {
		path := filepath.Join(t.TempDir(), name+".wav")
		var pairs []float32
		for _, v := range utterance() {
			pairs = append(pairs, v*gains[0], v*gains[1])
		}
		file, err := audiofile.Create(path, voice.SampleRate, 2)
		if err != nil || errors.Join(file.Write(pairs), file.Close()) != nil {
			t.Fatalf("cannot write %s", path)
		}
		for channel, heard := range map[string]bool{"": true, "1": gains[0] != 0, "2": true} {
			var flags []string
			if channel != "" {
				flags = []string{"--input-channel", channel}
			}
			if _, played := loopBack(t, path, flags...); voicetest.Level(played) > voicetest.Level(utterance())-1 != heard {
				t.Errorf("%s, channel %q: %.1f dBFS", name, channel, voicetest.Level(played))
			}
		}
	}
}

func TestLoopbackShowsEachStage(t *testing.T) {
	far := slices.Concat(voicetest.Vowels(3, 190), make([]float32, 5*voice.SampleRate))
	mic := slices.Concat(make([]float32, 5*voice.SampleRate), voicetest.Vowels(3, 120))
	for i := 800; i < len(mic); i++ {
		mic[i] = mic[i]*0.25 + far[i-800]*0.3
	}
	input := saveSound(t, withHiss(mic), voice.SampleRate)
	flags := []string{"--levels", "--denoise", "on", "--auto-gain", "on", "--far", saveSound(t, far, voice.SampleRate)}

	events := meterOutput(t, input, append(flags, "--json")...)
	expectEvent(t, events, "level", "t=2.5", "input_dbfs>-35", "echo_removed_db>15", "open=false")
	expectEvent(t, events, "level", "t=4.8", "noise_removed_db>10", "threshold_dbfs>-50", "threshold_dbfs<-44")
	expectEvent(t, events, "level", "t=7.5", "gain_db>4", "open=true")
	expectEvent(t, events, "stage", "stage=echo-cancel", "change_db<-15", "delay_ms>30", "delay_ms<70")
	expectEvent(t, events, "stage", "stage=denoise", "before_dbfs>-53", "after_dbfs<-60")
	expectEvent(t, events, "stage", "stage=auto-gain", "change_db>3")

	text := meterOutput(t, input, flags...)
	for _, want := range []string{"▲", "threshold -", "denoise -", "Noise suppression"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestLoopbackAdvisesPushToTalkOnlyWhereTheGateNeverShuts(t *testing.T) {
	television := saveSound(t, slices.Concat(make([]float32, 4000), voicetest.Vowels(10, 190)), voice.SampleRate)
	expectEvent(t, meterOutput(t, television, "--json"), "advice", "flag=vad", "value=ptt")
	expectEvent(t, meterOutput(t, television, "--json", "--calibrate"), "advice", "flag=vad", "value=ptt")
	if events := meterOutput(t, television, "--json", "--vad", "off"); strings.Contains(events, "advice") {
		t.Errorf("advice on a gate that is off:\n%s", events)
	}

	events := meterOutput(t, saveSound(t, withHiss(slices.Concat(make([]float32, 16000), utterance())), 44100), "--json", "--calibrate")
	expectEvent(t, events, "calibration", "floor_dbfs>-53", "floor_dbfs<-47", "voice_dbfs>-20")
	expectEvent(t, events, "advice", "flag=vad", "value=on")
	expectEvent(t, events, "advice", "flag=denoise", "value=on")
}
