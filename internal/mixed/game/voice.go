package game

import (
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const (
	frameSamples = voice.SampleRate / 50
	amplitude    = 0.25
)

// addVoice offers "sing HZ", and reports each new pure tone that it hears. HZ is a multiple of 50,
// so that a frame holds whole periods.
func addVoice(g *game) {
	chat, err := voicechat.New(g.s, voicechat.Config{World: g.w, Sender: voice.SenderConfig{Gate: voice.PushToTalk, Codec: g.codec}})
	must(err)
	g.chat = chat
	sung, heard, samples := 0, 0, make([]float32, frameSamples)
	g.commands["sing"] = func(args []string) error {
		sung = number(args[0])
		chat.Sender().SetTalk(sung > 0)
		return nil
	}
	g.frames = append(g.frames, func() {
		for i := range samples {
			samples[i] = float32(amplitude * math.Sin(phase(sung, i)))
		}
		chat.Sender().Write(samples)
		chat.Mixer().Read(samples)
		if hz := pureTone(samples); hz != 0 && hz != heard {
			heard = hz
			emit("heard", fields{"hz": hz})
		}
	})
}

func phase(hz, sample int) float64 { return 2 * math.Pi * float64(hz*sample) / voice.SampleRate }

// pureTone returns the pitch of a frame that holds one tone at the volume that is sung, or else 0.
func pureTone(samples []float32) int {
	for hz := 200; hz <= 1000; hz += 50 {
		var sin, cos, power float64
		for i, sample := range samples {
			x := float64(sample)
			s, c := math.Sincos(phase(hz, i))
			sin, cos, power = sin+x*s, cos+x*c, power+x*x
		}
		peak := 2 * math.Hypot(sin, cos) / frameSamples
		share := peak * peak / 2 / (power / frameSamples)
		if math.Abs(peak/amplitude-1) < 0.05 && share > 0.99 {
			return hz
		}
	}
	return 0
}
