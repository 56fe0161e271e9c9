package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// utterance is 3.005 s, with speech from 1 to 2 s.
func utterance() []float32 {
	return slices.Concat(make([]float32, 16000), voicetest.Vowels(1, 140), make([]float32, 16080))
}

func resampled(t *testing.T, samples []float32, rate int) []float32 {
	t.Helper()
	r, err := voice.NewResampler(voice.SampleRate, rate)
	if err != nil {
		t.Fatal(err)
	}
	return r.Append(r.Append(nil, samples), make([]float32, 100))[:(len(samples)*rate+voice.SampleRate/2)/voice.SampleRate]
}

func saveSound(t *testing.T, samples []float32, rate int) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "in.wav")
	file, err := audiofile.Create(path, rate, 1)
	if err != nil || errors.Join(file.Write(resampled(t, samples, rate)), file.Close()) != nil {
		t.Fatalf("cannot write %s", path)
	}
	return path
}

func loadSound(t *testing.T, path string) (samples []float32) {
	t.Helper()
	file, err := sound.Open(t.Context(), path, nil)
	if err == nil {
		defer file.Close()
		err = file.Run(t.Context(), func(piece []float32) { samples = append(samples, piece...) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return samples
}

// loopBack runs the command on a file, and returns its events and what it played.
func loopBack(t *testing.T, input string, flags ...string) (events string, played []float32) {
	t.Helper()
	output := filepath.Join(t.TempDir(), "out.wav")
	var stdout, stderr bytes.Buffer
	args := append([]string{"voice-loopback", "--json", "--input", input, "--output", output}, flags...)
	if status := (&app{in: strings.NewReader("")}).run(t.Context(), args, &stdout, &stderr); status != exitDone {
		t.Fatalf("%v: exit status %d: %s", flags, status, &stderr)
	}
	return stdout.String(), loadSound(t, output)
}

func expectEvent(t *testing.T, events, name string, conditions ...string) scripttest.Event {
	t.Helper()
	event := scripttest.FindEvent(events, name, conditions...)
	if event == nil {
		t.Fatalf("no %s event with %v in:\n%s", name, conditions, events)
	}
	return event
}

func TestLoopbackLinesUpWithItsInput(t *testing.T) {
	want := utterance()
	for _, rate := range []int{8000, 16000, 44100, 96000} {
		events, got := loopBack(t, saveSound(t, want, rate), "--codec", "pcm16", "--sim", "delay=900ms,jitter=50ms,dup=10%")
		expectEvent(t, events, "speech", "start>0.9", "start<1", "end>2.4", "end<2.6")
		expectEvent(t, events, "summary", "segments=1", "open_pct>50", "open_pct<55", "clipped_pct=0", "seconds=3.005")
		if len(got) != len(want) {
			t.Fatalf("%d Hz: %d samples, want %d", rate, len(got), len(want))
		}
		for i := range got {
			got[i] -= want[i]
		}
		if snr := voicetest.Level(want) - voicetest.Level(got); !(snr > 40) {
			t.Errorf("%d Hz: SNR %.1f dB", rate, snr)
		}
	}
}

func TestLoopbackIgnoresChunkSize(t *testing.T) {
	input := saveSound(t, utterance()[12000:24000], 44100)
	wantEvents, want := loopBack(t, input, "--levels")
	expectEvent(t, wantEvents, "level", "t=0.4", "open=true", "dbfs>-30", "floor_dbfs<-90")
	expectEvent(t, wantEvents, "speech", "end=0.75")
	for _, chunk := range []int{1, 7, 441, 1000} {
		if events, got := loopBack(t, input, "--levels", "--chunk", fmt.Sprint(chunk)); events != wantEvents || !slices.Equal(got, want) {
			t.Errorf("chunks of %d give another result", chunk)
		}
	}
}

func TestLoopbackFlagsShapeTheSound(t *testing.T) {
	input := saveSound(t, utterance(), voice.SampleRate)
	loudness := func(flags ...string) float64 {
		_, played := loopBack(t, input, flags...)
		return voicetest.Level(played)
	}
	if near, far, gone := loudness("--distance", "0"), loudness("--distance", "15"), loudness("--distance", "30"); far > near-10 || far < near-13 || gone > -200 {
		t.Errorf("%.1f, %.1f and %.1f dBFS at 0, 15 and 30 m", near, far, gone)
	}
	if _, played := loopBack(t, input, "--filter", "radio,echo"); voicetest.Level(played[42000:]) < -80 {
		t.Error("no echo after the gate has closed")
	}
	events, _ := loopBack(t, input, "--sim", "loss=30%")
	expectEvent(t, events, "summary", "lost_frames>10")
	events, _ = loopBack(t, input, "--hangover", "0")
	expectEvent(t, events, "speech", "end>2", "end<2.1")
	events, _ = loopBack(t, input, "--vad", "ptt")
	expectEvent(t, events, "summary", "segments=0")

	record := filepath.Join(t.TempDir(), "record.wav")
	events, _ = loopBack(t, input, "--vad", "off", "--for", "1.51s", "--record", record)
	expectEvent(t, events, "speech", "start=0", "end=1.51")
	if !slices.Equal(loadSound(t, record), loadSound(t, input)[:24160]) {
		t.Error("the recording is not the input")
	}
}
