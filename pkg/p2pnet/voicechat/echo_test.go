package voicechat_test

import (
	"slices"
	"testing"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

func TestAPlayerOnLoudspeakersDoesNotSendVoicesBack(t *testing.T) {
	const block, delay = voice.SampleRate / 100, 6
	said := voicetest.Talk(4, 120, 1)
	for _, cancel := range []bool{false, true} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			p := newParty(t, r, 2, world.Config{}, voicechat.Config{Sender: voice.SenderConfig{EchoCancel: cancel}})
			talker, laptop := p.peers[0].chat, p.peers[1].chat
			talker.Sender().SetTalk(true)
			laptop.Sender().SetTalk(true)
			air, out := slices.Repeat([]float32{0}, delay*block), make([]float32, 2*block)
			var returned []float32
			for at := 0; at < len(said); at += block {
				p.Step()
				talker.Mixer().Read(out)
				returned = append(returned, out...)
				talker.Sender().Write(said[at:][:block])
				laptop.Mixer().Read(out)
				for i := range block {
					air = append(air, out[2*i]/2)
				}
				laptop.Sender().Write(air[at:][:block])
			}
			lost := voicetest.Level(said) - voicetest.Level(returned)
			if cancel && lost < 40 || !cancel && lost > 8 {
				t.Errorf("with EchoCancel %v, the voice came back %.0f dB softer", cancel, lost)
			}
		})
	}
}
