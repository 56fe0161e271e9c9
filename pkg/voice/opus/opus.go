// Package opus adds the codec voice.Opus to a program, in pure Go. Import it for that effect alone:
//
//	import _ "github.com/p2pnet/p2pnet/pkg/voice/opus"
//
// The program then decodes Opus, and sends it where SenderConfig.Codec says so.
package opus

import (
	"errors"

	"github.com/thesyncim/gopus"

	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/internal/plug"
)

const (
	bitrate    = 16000
	complexity = 5
)

func init() { plug.NewOpusEncoder, plug.NewOpusDecoder = newEncoder, newDecoder }

type encoder struct{ *gopus.Encoder }

func newEncoder() plug.Encoder {
	e, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: voice.SampleRate, Channels: 1, Application: gopus.ApplicationVoIP})
	must(err)
	must(errors.Join(e.SetFrameSize(voice.FrameSamples), e.SetBitrate(bitrate), e.SetComplexity(complexity), e.SetSignal(gopus.SignalVoice)))
	return encoder{e}
}

func (e encoder) Encode(dst []byte, frame []int16) int {
	n, err := e.EncodeInt16(frame, dst)
	if err != nil {
		return 0
	}
	return n
}

type decoder struct{ *gopus.Decoder }

func newDecoder() plug.Decoder {
	d, err := gopus.NewDecoder(gopus.DefaultDecoderConfig(voice.SampleRate, 1))
	must(err)
	return &decoder{d}
}

func (d *decoder) Decode(frame []int16, data []byte) (ok bool) {
	// The data is another player's, and this is the game's audio goroutine: a fault in the library must cost one frame only.
	defer func() {
		if recover() != nil {
			d.Reset()
		}
	}()
	n, err := d.DecodeInt16(data, frame)
	return err == nil && n == len(frame)
}

// must is for errors that only a wrong constant above could cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
