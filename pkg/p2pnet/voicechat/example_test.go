package voicechat_test

import (
	"context"
	"log"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

// A host talks and listens on the default devices. Build it with -tags portaudio.
func Example() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	mic, err := device.OpenInput("")
	must(err)
	speakers, err := device.OpenOutput("")
	must(err)
	s, err := p2pnet.Host(p2pnet.Config{Name: "Ada"})
	must(err)
	chat, err := voicechat.New(s, voicechat.Config{
		Sender: voice.SenderConfig{Rate: mic.Rate(), EchoCancel: true, Denoise: true, AutoGain: true},
		Mixer:  voice.MixerConfig{Rate: speakers.Rate(), Stereo: true},
	})
	must(err)
	chat.OnSpeaking(func(id p2pnet.PeerID, speaking bool) { log.Println(id, "speaking:", speaking) })

	ctx := context.Background()
	go func() { log.Print(mic.Run(ctx, chat.Sender().Write)) }()
	go func() { log.Print(speakers.Run(ctx, chat.Mixer().Read)) }()
	log.Print(s.Run(ctx))
}
