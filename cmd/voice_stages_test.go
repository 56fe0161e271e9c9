package cmd

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/voicetest"
)

func TestLoopbackCancelsTheEchoOfFar(t *testing.T) {
	t.Parallel()
	far := voicetest.Talk(3, 110, 1)
	echo := voicetest.Echo(slices.Concat(far, make([]float32, 16000)), 0.09, 1)
	// The files differ in rate, and the far one ends first.
	mic, played := saveSound(t, echo, 48000), saveSound(t, far, 22050)
	for _, c := range []struct {
		flags       []string
		least, most float64
	}{
		{[]string{"--far", played}, 40, math.Inf(1)},
		{[]string{"--far", played, "--chunk", "1000000"}, 40, math.Inf(1)},
		{[]string{"--far", played, "--echo-cancel", "off"}, -0.5, 0.5},
		{[]string{"--echo-cancel", "on"}, -0.5, 0.5},
	} {
		_, out := loopBack(t, mic, append(c.flags, "--vad", "off")...)
		if got := voicetest.Level(echo) - voicetest.Level(out); got < c.least || got > c.most || len(out) != len(echo) {
			t.Errorf("%v: %.1f dB removed, and %d samples of %d left", c.flags, got, len(out), len(echo))
		}
	}
}

func TestLoopbackRefusesABadFar(t *testing.T) {
	t.Parallel()
	mic, far := saveSound(t, utterance(), 16000), saveSound(t, utterance(), 16000)
	for want, flags := range map[string][]string{
		"cannot read": {"--input", mic, "--output", "none", "--far", far + ".missing"},
		"overwritten": {"--input", mic, "--output", far, "--far", far},
		"both":        {"--input", "-", "--output", "none", "--far", "-"},
	} {
		var stdout, stderr bytes.Buffer
		status := (&app{in: strings.NewReader("")}).run(t.Context(), append([]string{"voice-loopback"}, flags...), &stdout, &stderr)
		if status != exitUsage || !strings.Contains(stderr.String(), want) {
			t.Errorf("%v: exit status %d: %s", flags, status, &stderr)
		}
	}
}

func TestLoopbackTakesAnOffsetOutOfAFile(t *testing.T) {
	t.Parallel()
	offset := utterance()
	for i := range offset {
		offset[i] += 0.05
	}
	_, want := loopBack(t, saveSound(t, utterance(), 16000), "--codec", "pcm16")
	events, got := loopBack(t, saveSound(t, offset, 16000), "--codec", "pcm16")
	expectEvent(t, events, "summary", "floor_dbfs<-80", "segments>0")
	for i := range got {
		got[i] -= want[i]
	}
	if level := voicetest.Level(got); level > -70 {
		t.Errorf("the offset changed the sound by %.0f dBFS", level)
	}
}
