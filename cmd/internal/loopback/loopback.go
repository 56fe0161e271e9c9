// Package loopback runs a session's voice chain on this machine alone.
package loopback

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

const maxChunk = 1 << 24

// Options are the flags of voice-loopback.
type Options struct {
	sound.Tuning
	Input, Output, Record string
	Far                   string
	Levels, Calibrate     bool
	Distance              *float64
	Chunk                 int
	Link                  netsim.Schedule // the voice goes up
	Duration              time.Duration
}

// A loopback is one run of the chain.
type loopback struct {
	Options
	stdin  io.Reader
	out    *ui.Output
	in     sound.End
	far    *farFile          // nil without --far
	saved  *audiofile.Writer // of the input
	meter  *voiceMeter
	sender *voice.Sender
	write  func([]float32) // to sender
	taken  int64           // input samples
	fail   context.CancelCauseFunc
}

// errEnough stops a run when --for has passed, which is no failure.
var errEnough = errors.New("enough input")

// Run plays the input through the chain until it ends or ctx does.
func Run(ctx context.Context, stdin io.Reader, out *ui.Output, o Options) error {
	if o.Chunk < 0 || o.Chunk > maxChunk {
		return problem.Usagef("--chunk must be from 1 to %d samples", maxChunk)
	}
	if err := o.CheckCodec(); err != nil {
		return err
	}
	if err := sound.RefuseShared(stdin, o.Input, o.Output, o.Record); err != nil {
		return err
	}
	if err := sound.RefuseShared(stdin, o.Far, o.Output, o.Record); err != nil {
		return err
	}
	if o.Far == sound.Stdin && o.Input == sound.Stdin {
		return problem.Usagef("--input and --far cannot both be stdin")
	}
	if o.Link == nil {
		o.Link = netsim.Schedule{{}}
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l := &loopback{Options: o, stdin: stdin, out: out, fail: fail}
	if err := l.openInput(ctx); err != nil {
		return err
	}
	defer l.in.Close()
	if o.Calibrate {
		return l.calibrate(ctx)
	}
	if o.Far != "" {
		far, err := openFar(ctx, o.Far, stdin)
		if err != nil {
			return err
		}
		defer far.close()
		l.far = far
	}
	play := l.playToFile
	if o.Output == sound.Speaker {
		play = l.playToSpeaker
	}
	speaker, err := play(ctx)
	if err != nil {
		return err
	}
	l.meter.finish(l.length(), speaker.Stats().Lost)
	return nil
}

func (l *loopback) openInput(ctx context.Context) (err error) {
	if l.Input == sound.Mic {
		l.in, err = device.OpenInputChannel(l.InputDevice, l.InputChannel)
		return err
	}
	file, err := l.OpenInput(ctx, l.Input, l.stdin)
	if err != nil {
		return err
	}
	file.Chunk, file.Paced = l.Chunk, l.Output == sound.Speaker && !l.Calibrate
	l.in = file
	return nil
}

func (l *loopback) newMixer(config voice.MixerConfig) (*voice.Mixer, *voiceLink, error) {
	mixer, err := voice.NewMixer(config)
	if err != nil {
		return nil, nil, err
	}
	speaker := mixer.Add()
	l.Filters.ApplyTo(speaker)
	if l.Distance != nil {
		speaker.SetPosition(geom.Vec3{Z: -*l.Distance})
	}
	return mixer, &voiceLink{speaker: speaker, phases: l.Link}, nil
}

func (l *loopback) playToFile(ctx context.Context) (*voice.Speaker, error) {
	mixer, link, err := l.newMixer(voice.MixerConfig{Stereo: l.Distance != nil, FixedDelay: renderDelay})
	if err != nil {
		return nil, err
	}
	r := &rendering{mixer: mixer, link: link, ahead: l.Link[0].Up.Delay, channels: 1}
	if l.Distance != nil {
		r.channels = 2
	}
	if r.file, err = sound.Create(l.Output, voice.SampleRate, r.channels); err != nil {
		return nil, err
	}
	defer r.file.Close()
	err = l.capture(ctx, nil, func(packet []byte) { link.send(r.now, packet) }, func() {
		if err := r.step(voice.FrameSamples); err != nil {
			l.fail(err)
		}
	})
	return link.speaker, cmp.Or(err, r.finish(l.length()))
}

// playToSpeaker plays on its own goroutine, as a session does, because the speaker's clock differs from the input's.
func (l *loopback) playToSpeaker(ctx context.Context) (*voice.Speaker, error) {
	out, err := device.OpenOutput(l.OutputDevice)
	if err != nil {
		return nil, problem.Hint(err, "--output none shows the meter without playing anything")
	}
	defer out.Close()
	mixer, link, err := l.newMixer(voice.MixerConfig{Rate: out.Rate(), Stereo: true})
	if err != nil {
		return nil, err
	}
	if l.Input == sound.Mic && l.EchoCancel == sound.Off {
		l.out.Logf("Playing to %s. %s, or the microphone will hear it and howl.", ui.Accent(out.Name()), ui.Bold("Wear headphones"))
	} else if l.Input == sound.Mic {
		l.out.Logf("Playing to %s. Its echo is cancelled, but headphones let you judge the sound best.", ui.Accent(out.Name()))
	}
	start, played := time.Now(), make(chan error, 1)
	// Playback outlasts a --for, so that the end is heard.
	playing, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		err := out.Run(playing, func(samples []float32) {
			link.deliver(time.Since(start))
			mixer.Read(samples)
		})
		l.fail(err)
		played <- err
	}()
	err = l.capture(ctx, mixer, func(packet []byte) { link.send(time.Since(start), packet) }, func() {})
	if err == nil && (ctx.Err() == nil || errors.Is(context.Cause(ctx), errEnough)) {
		time.Sleep(min(l.Link[0].Up.Delay+link.speaker.Stats().Delay+300*time.Millisecond, 2*time.Second))
	}
	stop()
	return link.speaker, cmp.Or(<-played, err)
}

// senderConfig takes the echo's reference from --far, or else from the mixer that plays aloud, if there is one.
func (l *loopback) senderConfig(aloud *voice.Mixer) voice.SenderConfig {
	live := l.Input == sound.Mic
	config := l.SenderConfig(sound.Source{Rate: l.in.Rate(), Microphone: live, Echo: l.far != nil || live && aloud != nil})
	switch {
	case !config.EchoCancel:
	case l.far != nil:
		config.Reference = l.far.reference
	case aloud != nil:
		config.Reference = aloud.Reference()
	default:
		l.out.Warnf("--echo-cancel does nothing without --far or a speaker")
		config.EchoCancel = false
	}
	return config
}

// capture runs the input through a sender until it ends, the run is stopped or something fails.
func (l *loopback) capture(ctx context.Context, aloud *voice.Mixer, send func([]byte), eachFrame func()) (err error) {
	config := l.senderConfig(aloud)
	l.meter = newVoiceMeter(l.out, l.Levels, config)
	config.OnFrame = func(f voice.Frame) {
		l.meter.frame(f)
		eachFrame()
	}
	if l.sender, err = voice.NewSender(config, send); err != nil {
		return err
	}
	l.write = l.sender.Write
	if l.Input != sound.Mic {
		l.write = sound.WithoutOffset(l.in.Rate(), l.write)
	}
	if l.saved, err = sound.Create(l.Record, l.in.Rate(), 1); err != nil {
		return err
	}
	if mic, ok := l.in.(*device.Input); ok {
		l.out.Logf("Listening to %s at %d Hz. Ctrl-C stops.", ui.Accent(mic.Name()), mic.Rate())
	}
	if l.Gate == voice.PushToTalk && l.Input != sound.Stdin && l.Far != sound.Stdin {
		l.out.Logf("Press Enter to start or stop talking.")
		go l.followEnterKey()
	}
	err = l.in.Run(ctx, l.take)
	l.sender.Flush()
	if l.far != nil && l.far.err != nil {
		err = cmp.Or(err, fmt.Errorf("--far: %w", l.far.err))
	}
	return cmp.Or(err, l.saved.Close())
}

func (l *loopback) take(samples []float32) {
	if left := math.Round(l.Duration.Seconds()*float64(l.in.Rate())) - float64(l.taken); l.Duration > 0 && left <= float64(len(samples)) {
		samples = samples[:int(left)]
		l.fail(errEnough)
	}
	if err := l.saved.Write(samples); err != nil {
		l.fail(err)
	}
	// However long --chunk is, the far sound must not run ahead of the input.
	for piece := range slices.Chunk(samples, l.in.Rate()/100) {
		l.taken += int64(len(piece))
		if l.far != nil {
			l.far.playUntil(l.taken, l.in.Rate())
		}
		l.write(piece)
	}
}

func (l *loopback) length() time.Duration {
	return time.Duration(math.Round(float64(l.taken) / float64(l.in.Rate()) * float64(time.Second)))
}

func (l *loopback) followEnterKey() {
	keys := l.stdin
	if file := tty.Keyboard(keys); file != nil {
		keys = tty.ForegroundReader(file)
	}
	lines := bufio.NewScanner(keys)
	for talking := true; lines.Scan(); talking = !talking {
		l.sender.SetTalk(talking)
	}
}

type deviceEvent struct {
	Name          string `json:"name"`
	System        string `json:"system"`
	Rate          int    `json:"rate"`
	Inputs        int    `json:"inputs"`
	Outputs       int    `json:"outputs"`
	DefaultInput  bool   `json:"default_input"`
	DefaultOutput bool   `json:"default_output"`
}

// ListDevices shows the audio devices.
func ListDevices(out *ui.Output) error {
	devices, err := device.List()
	if err != nil {
		return sound.ExplainDevice(err)
	}
	if len(devices) == 0 {
		out.Logf("This machine has no audio devices.")
		return nil
	}
	table := ui.NewTable("Device", "System", ">Rate", ">In", ">Out", "Default")
	for _, d := range devices {
		var roles []string
		if d.DefaultInput {
			roles = append(roles, sound.Mic)
		}
		if d.DefaultOutput {
			roles = append(roles, sound.Speaker)
		}
		table.Row(d.Name, d.System, fmt.Sprint(d.Rate, " Hz"), d.Inputs, d.Outputs, strings.Join(roles, ", "))
		out.Event("device", deviceEvent(d), "")
	}
	out.Print(table.Text())
	return nil
}
