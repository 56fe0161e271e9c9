// Package sound opens the two ends of the voice chain, which may be devices or files.
package sound

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

// The words that an input or output flag takes in place of a file.
const (
	Mic     = "mic"
	Speaker = "speaker"
	None    = "none"
	Stdin   = "-"
)

// An End is a device or a file, at either end of the voice chain.
type End interface {
	Rate() int
	Run(ctx context.Context, samples func([]float32)) error
	Close() error
}

// Open starts reading a WAV file, or stdin.
func Open(ctx context.Context, path string, stdin io.Reader) (*audiofile.Reader, error) {
	name, open := path, func() (io.ReadCloser, error) { return os.Open(path) }
	if path == Stdin {
		name, open = "stdin", func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
	}
	reader, err := audiofile.NewReader(ctx, open)
	if unreadable, ok := errors.AsType[*os.PathError](err); ok {
		return nil, problem.Usagef("cannot read the sound: %w", unreadable)
	}
	if err == nil {
		if _, err = voice.NewResampler(reader.Rate(), voice.SampleRate); err != nil {
			reader.Close()
		}
	}
	if err != nil {
		return nil, problem.Hint(problem.Usagef("%s: %w", name, err), "the input must be PCM, float or mu-law WAV; `ffmpeg -i FILE out.wav` converts others")
	}
	return reader, nil
}

// Create starts a WAV file, or a writer that keeps nothing.
func Create(path string, rate, channels int) (*audiofile.Writer, error) {
	switch path {
	case None, "":
		return audiofile.Discard(rate, channels), nil
	case Stdin:
		return nil, problem.Hint(problem.Usagef("sound cannot go to stdout, which carries the results"), "name a file")
	}
	writer, err := audiofile.Create(path, rate, channels)
	if err != nil {
		return nil, problem.Usagef("cannot save the sound: %w", err)
	}
	return writer, nil
}

// RefuseShared keeps an output from destroying the input, or another output.
func RefuseShared(stdin io.Reader, input string, outputs ...string) error {
	var seen []os.FileInfo
	if file, ok := stdin.(*os.File); ok && input == Stdin {
		if info, err := file.Stat(); err == nil {
			seen = append(seen, info)
		}
	}
	paths := map[string]bool{}
	for _, path := range append([]string{input}, outputs...) {
		switch path {
		case "", Mic, Speaker, None, Stdin, os.DevNull:
			continue
		}
		absolute, _ := filepath.Abs(path)
		shared := paths[absolute]
		paths[absolute] = true
		if info, err := os.Stat(path); err == nil {
			for _, other := range seen {
				shared = shared || os.SameFile(info, other)
			}
			seen = append(seen, info)
		}
		if shared {
			return problem.Hint(problem.Usagef("%s is named twice, and would be overwritten", path), "give each its own file")
		}
	}
	return nil
}

// ExplainDevice adds what to try to an error from a device, and passes others on.
func ExplainDevice(err error) error {
	switch {
	case errors.Is(err, device.ErrNotBuilt):
		return problem.Hint(err, "%s", device.InstallHint())
	case errors.Is(err, device.ErrNotFound):
		return problem.Hint(err, `"p2pnet voice-loopback --list-devices" shows the devices`)
	case errors.Is(err, device.ErrStalled):
		return problem.Hint(err, "check that it is plugged in, and that the sound server runs")
	}
	return err
}

// Tuning holds the flags that voice-loopback shares with the session commands.
type Tuning struct {
	Gate                          voice.Gate
	Codec                         voice.Codec
	Sensitivity                   float64 // as the library takes it
	Hangover                      time.Duration
	EchoCancel, Denoise, AutoGain Stage
	Filters                       bridge.Filters
	InputDevice, OutputDevice     string
	InputChannel                  int // counted from 1; 0 mixes them
}

// CheckCodec fails for a codec that was left out of this build.
func (t Tuning) CheckCodec() error {
	if t.Codec.Available() {
		return nil
	}
	return problem.Hint(problem.Usagef("--codec %v is not in this build", t.Codec), `use a release build, or "go build -tags opus"`)
}

// OpenInput is [Open] for a file that stands in for the microphone.
func (t Tuning) OpenInput(ctx context.Context, path string, stdin io.Reader) (*audiofile.Reader, error) {
	reader, err := Open(ctx, path, stdin)
	if err != nil {
		return nil, err
	}
	if err := reader.UseChannel(t.InputChannel); err != nil {
		reader.Close()
		return nil, problem.Usagef("--input-channel: %w", err)
	}
	return reader, nil
}

// SenderConfig is for that input. To cancel echo, it still needs a Reference.
func (t Tuning) SenderConfig(in Source) voice.SenderConfig {
	hangover := cmp.Or(t.Hangover, -1) // to the library, 0 is the default
	return voice.SenderConfig{
		Rate: in.Rate, Gate: t.Gate, Codec: t.Codec, Sensitivity: t.Sensitivity, Hangover: hangover,
		HighPass:   in.Microphone,
		EchoCancel: t.EchoCancel.runs(in.Echo),
		Denoise:    t.Denoise.runs(in.Microphone),
		AutoGain:   t.AutoGain.runs(in.Microphone),
	}
}
