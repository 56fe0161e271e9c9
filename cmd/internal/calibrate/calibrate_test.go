package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const none = -200

// A scene is 8 s of hiss and television, with a talker from 3 to 5.5 s. Levels are in dBFS.
type scene struct{ hiss, television, talker float64 }

var speech, programme = voicetest.Vowels(2.5, 120), voicetest.Vowels(8, 200)

func (s scene) samples() []float32 {
	gain := func(db float64) float32 { return float32(math.Pow(10, db/20)) }
	random, x := rand.New(rand.NewPCG(1, 1)), make([]float32, len(programme))
	for i := range x {
		x[i] = gain(s.hiss) * float32(random.NormFloat64())
		if i%voice.SampleRate > voice.SampleRate/4 { // it pauses for breath
			x[i] += gain(s.television+20) * programme[i]
		}
	}
	for i, v := range speech {
		x[3*voice.SampleRate+i] += gain(s.talker+20) * v
	}
	return x
}

func TestAdviceFitsTheRoom(t *testing.T) {
	for name, c := range map[string]struct {
		scene
		want []string // "" is advice without a flag
	}{
		"quiet room":         {scene{-75, none, -22}, []string{"vad on", "sensitivity 5"}},
		"fan":                {scene{-40, none, -22}, []string{"vad on", "sensitivity 5", "denoise on"}},
		"quiet talker":       {scene{-85, none, -42}, []string{"vad on", "sensitivity 5", "auto-gain on"}},
		"clipping":           {scene{-70, none, -4}, []string{"vad on", "sensitivity 5", "auto-gain on", ""}},
		"distant television": {scene{-75, -54, -22}, []string{"vad on", "sensitivity 1"}},
		"loud television":    {scene{-75, -36, -22}, []string{"vad ptt", ""}},
		"nobody":             {scene{-60, none, none}, []string{""}},
	} {
		for _, room := range []time.Duration{0, 2500 * time.Millisecond} {
			result, err := Run(Recording{Rate: voice.SampleRate, Samples: c.samples(), Room: room}, voice.SenderConfig{})
			var got []string
			for _, advice := range result.Advice {
				if advice.Flag != "" {
					advice.Flag += " " + advice.Value
				}
				got = append(got, advice.Flag)
			}
			if err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s, %v of room first: got %q, want %q; %v, error %v", name, room, got, c.want, result.Advice, err)
			}
		}
	}
}

func TestRecordingOfAnyLengthGetsAdvice(t *testing.T) {
	for _, n := range []int{0, 1, 400, 8000, len(speech)} {
		for _, room := range []time.Duration{0, time.Second} {
			result, err := Run(Recording{Rate: voice.SampleRate, Samples: speech[:n], Room: room}, voice.SenderConfig{Denoise: true})
			if err != nil || len(result.Advice) == 0 {
				t.Errorf("%d samples: %+v, error %v", n, result, err)
			}
		}
	}
}
