// Package device connects package voice to microphones and loudspeakers, through PortAudio.
//
// PortAudio is a C library, so it is only compiled in with cgo and the build tag "portaudio".
// Without them the package still builds, and every function returns [ErrNotBuilt].
//
// Devices run at their own sample rate; give [Input.Rate] and [Output.Rate] to the sender and the mixer.
// No call hangs on a broken device: after a few seconds it returns [ErrStalled].
package device

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/p2pnet/p2pnet/internal/downmix"
)

var (
	// ErrNotBuilt means that the program was built without PortAudio. [InstallHint] says how to get it.
	ErrNotBuilt = errors.New("this build has no support for audio devices")
	// ErrNotFound means that there is no such device, or that a name fits several.
	ErrNotFound = errors.New("no audio device")
	// ErrStalled means that a device stopped taking or giving sound.
	ErrStalled = errors.New("the device does not respond")
)

// InstallHint says, in a line, how to build a program with devices on this operating system.
func InstallHint() string {
	return "install PortAudio with " + installCommand(runtime.GOOS, os.DirFS("/")) + ", then build with `go build -tags portaudio`"
}

func installCommand(system string, root fs.FS) string {
	const apt, dnf = "`sudo apt install portaudio19-dev gcc pkg-config`", "`sudo dnf install portaudio-devel gcc`"
	has := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	switch {
	case system == "darwin":
		return "`brew install portaudio pkg-config`"
	case system == "windows":
		return "`pacman -S mingw-w64-ucrt-x86_64-{portaudio,gcc,pkgconf}` in MSYS2"
	case has("etc/debian_version"):
		return apt
	case has("etc/redhat-release"):
		return dnf
	}
	return apt + " or " + dnf
}

// Info describes a device.
type Info struct {
	Name            string
	System          string // such as ALSA, Core Audio or MME
	Rate            int    // its own sample rate, in Hz
	Inputs, Outputs int    // channels

	DefaultInput, DefaultOutput bool
}

// List returns the devices that this machine has now. Looking for them interrupts the open ones for a
// moment, so call it when a player opens a menu, and not on a timer.
func List() ([]Info, error) {
	var devices []Info
	w := newWorker()
	defer w.stop(nil)
	err := w.do(context.Background(), openTimeout, func() (err error) {
		devices, err = listDevices()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing audio devices: %w", err)
	}
	return devices, nil
}

// An Input is an open microphone.
type Input struct {
	stream  *stream
	channel int // counted from 1; 0 mixes them
}

// OpenInput opens the microphone with that name, or with that in its name, in any letter case. "" is the default one.
// It mixes the device's first two inputs, leaving out one that is silent and turning over one that is inverted.
func OpenInput(name string) (*Input, error) { return OpenInputChannel(name, 0) }

// OpenInputChannel is [OpenInput] for one input of the device, counted from 1. Channel 0 is the usual mix.
func OpenInputChannel(name string, channel int) (*Input, error) {
	s, err := openStream(input, func() (*port, error) { return openPort(input, name, channel) })
	if err != nil {
		return nil, err
	}
	return &Input{s, channel}, nil
}

// Name is the device's full name.
func (in *Input) Name() string { return in.stream.port.info.Name }

// Rate is the sample rate, in Hz.
func (in *Input) Rate() int { return in.stream.port.info.Rate }

// Run records, and passes each 10 ms of mono samples to write, which is usually a Sender's Write.
// It returns nil when ctx ends or the device is closed, and an error when the device fails. Call it once.
func (in *Input) Run(ctx context.Context, write func(samples []float32)) error {
	p := in.stream.port
	mono := make([]float32, len(p.buffer)/p.channels)
	mixer := downmix.New(p.info.Rate, p.channels, in.channel)
	return in.stream.run(ctx, func() {}, func() {
		for i := range mono {
			mono[i] = mixer.Mix(p.buffer[i*p.channels:][:p.channels])
		}
		write(mono)
	})
}

// Close releases the device. It is safe from any goroutine.
func (in *Input) Close() error { return in.stream.close() }

// An Output is an open loudspeaker or pair of headphones.
type Output struct{ stream *stream }

// OpenOutput opens the output with that name, or with that in its name, in any letter case. "" is the default one.
func OpenOutput(name string) (*Output, error) {
	s, err := openStream(output, func() (*port, error) { return openPort(output, name, 0) })
	if err != nil {
		return nil, err
	}
	return &Output{s}, nil
}

// Name is the device's full name.
func (out *Output) Name() string { return out.stream.port.info.Name }

// Rate is the sample rate, in Hz.
func (out *Output) Rate() int { return out.stream.port.info.Rate }

// Run plays, and asks read, which is usually a stereo Mixer's Read, for each 10 ms of interleaved left and right samples.
// It returns nil when ctx ends or the device is closed, and an error when the device fails. Call it once.
func (out *Output) Run(ctx context.Context, read func(samples []float32)) error {
	p := out.stream.port
	stereo := make([]float32, 2*len(p.buffer)/p.channels)
	return out.stream.run(ctx, func() {
		read(stereo)
		fitStereo(p.buffer, stereo)
	}, func() {})
}

// Close releases the device. It is safe from any goroutine.
func (out *Output) Close() error { return out.stream.close() }

// fitStereo copies src, or averages its pairs if dst is half as long.
func fitStereo(dst, src []float32) {
	if len(dst) == len(src) {
		copy(dst, src)
		return
	}
	for i := range dst {
		dst[i] = (src[2*i] + src[2*i+1]) / 2
	}
}
