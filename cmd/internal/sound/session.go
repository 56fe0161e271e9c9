package sound

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

// Options are the voice flags of host, join and play.
type Options struct {
	Tuning
	On            bool
	Input, Output string

	GameMicrophone, GameSpeaker End // if set, they take the place of the devices
}

// Check finds bad files before anyone is joined.
func (o *Options) Check(ctx context.Context, stdin io.Reader, out *ui.Output) error {
	switch {
	case !o.On && (o.Input != Mic || o.Output != Speaker):
		out.Warnf("--voice-input and --voice-output do nothing without --voice")
		return nil
	case !o.On:
		return nil
	case o.Input == Stdin:
		return problem.Hint(problem.Usagef("--voice-input cannot be stdin, which is the console"), "name a file or a named pipe")
	}
	if err := o.CheckCodec(); err != nil {
		return err
	}
	// A named pipe can be read only once, so it is not tried here.
	if info, err := os.Stat(o.Input); o.Input != Mic && o.Input != None && (err != nil || info.Mode().IsRegular()) {
		file, err := o.OpenInput(ctx, o.Input, stdin)
		if err != nil {
			return err
		}
		file.Close()
	}
	return RefuseShared(stdin, o.Input, o.Output)
}

// A Headset is the microphone and the speaker of one session.
type Headset struct {
	Options
	Out  *ui.Output
	Emit func(events.Event)

	microphone, speaker End // nil if there is none
	running             sync.WaitGroup
	failure             sync.Once
}

// Open fails for a bad file, but not for a bad device: the session goes on without it.
func (h *Headset) Open(ctx context.Context) error {
	if !h.On {
		return nil
	}
	switch h.Input {
	case None:
	case Mic:
		if h.GameMicrophone != nil {
			h.microphone = h.GameMicrophone
		} else if mic, err := device.OpenInputChannel(h.InputDevice, h.InputChannel); err != nil {
			h.goOnWithout(err)
		} else {
			h.microphone = mic
		}
	default:
		file, err := h.OpenInput(ctx, h.Input, nil)
		if err != nil {
			return err
		}
		file.Paced, h.microphone = true, file
	}
	if h.Output == Speaker && h.GameSpeaker != nil {
		h.speaker = h.GameSpeaker
		return nil
	}
	if h.Output == Speaker {
		speaker, err := device.OpenOutput(h.OutputDevice)
		if err == nil {
			h.speaker = speaker
			return nil
		}
		h.goOnWithout(err)
		return nil
	}
	file, err := Create(h.Output, voice.SampleRate, 2)
	if err == nil {
		h.speaker = file
	}
	return err
}

// Close waits for the context of Start to end, and closes both ends.
func (h *Headset) Close() {
	h.running.Wait()
	for _, end := range []End{h.microphone, h.speaker} {
		if end != nil {
			h.goOnWithout(end.Close())
		}
	}
}

// goOnWithout reports only the first failure: a second device nearly always fails for the same reason.
func (h *Headset) goOnWithout(err error) {
	if err == nil {
		return
	}
	h.failure.Do(func() {
		hint := strings.Join(problem.Hints(ExplainDevice(err)), "; ")
		h.Out.Warnf("%v; going on without it", err)
		if hint != "" {
			h.Out.Hintf("%s", hint)
		}
		h.Emit(events.VoiceError{Message: err.Error(), Hint: hint})
	})
}

// Start runs both ends once the world has arrived, so that the first words are heard from the avatars' positions.
func (h *Headset) Start(ctx context.Context, s *p2pnet.Session, chat *voicechat.Chat) {
	if !h.On {
		return
	}
	start := sync.OnceFunc(func() {
		if h.microphone != nil {
			h.running.Go(func() {
				write := chat.Sender().Write
				if h.Input != Mic {
					write = WithoutOffset(h.microphone.Rate(), write)
				}
				h.goOnWithout(h.microphone.Run(ctx, write))
				chat.Sender().Flush()
			})
		}
		h.running.Go(func() {
			if h.speaker != nil {
				h.goOnWithout(h.speaker.Run(ctx, chat.Mixer().Read))
			}
			// Without a speaker the mixer must still be read, or it would never report who is speaking.
			_ = audiofile.Discard(h.mixerRate(), 2).Run(ctx, chat.Mixer().Read)
		})
	})
	s.OnUpdate(func() {
		if s.Synced() {
			start()
		}
	})
	if h.source().Echo && h.EchoCancel == Off {
		h.Out.Logf("%s", ui.Dim("Voice is on. Wear headphones, or the others will hear themselves."))
	}
}

func (h *Headset) source() Source {
	if h.microphone == nil {
		return Source{}
	}
	live := h.Input == Mic
	return Source{Rate: h.microphone.Rate(), Microphone: live, Echo: live && h.speaker != nil && h.Output == Speaker}
}

func (h *Headset) mixerRate() int {
	if h.speaker == nil {
		return voice.SampleRate
	}
	return h.speaker.Rate()
}

// Voice returns the settings of a voice chat between these ends.
func (h *Headset) Voice() bridge.Voice {
	chat := voicechat.Config{Sender: h.SenderConfig(h.source()), Mixer: voice.MixerConfig{Rate: h.mixerRate(), Stereo: true}}
	plays := h.speaker != nil && h.Output != None
	return bridge.Voice{On: h.On, HasInput: h.microphone != nil, HasOutput: plays, Chat: chat, Filters: h.Filters}
}
