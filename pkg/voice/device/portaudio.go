//go:build portaudio && cgo

package device

/*
#cgo linux LDFLAGS: -ldl
#include <stdio.h>
#ifdef __linux__
#include <dlfcn.h>
#endif

// PortAudio 19.6 aborts the process if ALSA's configuration is missing or defines no PCM.
// ALSA is looked up at run time, since PortAudio may have been built without it.
static int alsa_is_unconfigured(void) {
#ifdef __linux__
	int (*update)(void) = dlsym(NULL, "snd_config_update");
	int (*search)(void *, const char *, void **) = dlsym(NULL, "snd_config_search");
	void **config = dlsym(NULL, "snd_config"), *found;
	if (update && search && config) {
		return update() < 0 || !*config || search(*config, "pcm", &found) < 0;
	}
#endif
	return 0;
}

// ALSA and JACK print a hundred lines while PortAudio probes them, and more at every underrun.
// Swapping C's stream, rather than descriptor 2, leaves what Go prints alone.
static void silence_c_stderr(int on) {
#ifdef __GLIBC__
	static FILE *null, *original;
	if (!null) {
		null = fopen("/dev/null", "we");
		original = stderr;
	}
	if (null) {
		stderr = on ? null : original;
	}
#endif
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gordonklaus/portaudio"
)

// Less than this underruns when a game keeps the processors busy.
const minLatency = 30 * time.Millisecond

// library guards PortAudio's global state, which is not safe for concurrent use.
var library struct {
	sync.Mutex
	users int
}

// acquire starts PortAudio and returns its devices. Unless it fails, release must follow.
func acquire() ([]*portaudio.DeviceInfo, []Info, error) {
	C.silence_c_stderr(1)
	library.users++
	err := fmt.Errorf("%w is in ALSA's configuration", ErrNotFound)
	if C.alsa_is_unconfigured() == 0 {
		err = portaudio.Initialize()
	}
	var devices []*portaudio.DeviceInfo
	if err == nil {
		devices, err = portaudio.Devices()
	}
	if err != nil {
		release()
		return nil, nil, fmt.Errorf("starting PortAudio: %w", err)
	}
	defaultInput, _ := portaudio.DefaultInputDevice() // having none is no error here
	defaultOutput, _ := portaudio.DefaultOutputDevice()
	infos := make([]Info, len(devices))
	for i, d := range devices {
		infos[i] = Info{
			Name: d.Name, System: d.HostApi.Name, Rate: int(d.DefaultSampleRate + 0.5),
			Inputs: d.MaxInputChannels, Outputs: d.MaxOutputChannels,
			DefaultInput: d == defaultInput, DefaultOutput: d == defaultOutput,
		}
	}
	return devices, infos, nil
}

func release() {
	_ = portaudio.Terminate() // fails only if Initialize did
	library.users--
	if library.users == 0 {
		C.silence_c_stderr(0)
	}
}

func listDevices() ([]Info, error) {
	library.Lock()
	defer library.Unlock()
	_, infos, err := acquire()
	if err == nil {
		release()
	}
	return infos, err
}

func openPort(d direction, name string) (p *port, err error) {
	library.Lock()
	defer library.Unlock()
	devices, infos, err := acquire()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	i, err := choose(infos, d, name)
	if err != nil {
		return nil, err
	}
	// Some hardware works with only one of these channel counts.
	preferred := map[direction][]int{input: {1, 2}, output: {2, 1}}
	for _, channels := range preferred[d] {
		p = &port{info: infos[i], channels: channels, buffer: make([]float32, infos[i].Rate/blocksPerSecond*channels)}
		if err = p.open(d, devices[i]); err == nil {
			return p, nil
		}
		if !errors.Is(err, portaudio.InvalidChannelCount) {
			break
		}
	}
	return nil, fmt.Errorf("%q: %w", infos[i].Name, err)
}

// open makes a stream in one direction: a duplex stream damages playback under PulseAudio.
func (p *port) open(d direction, device *portaudio.DeviceInfo) error {
	params := portaudio.StreamParameters{SampleRate: float64(p.info.Rate), FramesPerBuffer: len(p.buffer) / p.channels}
	side, latency, move := &params.Output, device.DefaultLowOutputLatency, (*portaudio.Stream).Write
	if d == input {
		side, latency, move = &params.Input, device.DefaultLowInputLatency, (*portaudio.Stream).Read
	}
	*side = portaudio.StreamDeviceParameters{Device: device, Channels: p.channels, Latency: max(latency, minLatency)}
	stream, err := portaudio.OpenStream(params, p.buffer)
	if err != nil {
		return err
	}
	started := false
	p.transfer = func() error {
		// Starting only now keeps stale sound from piling up between opening and running.
		if !started {
			started = true
			if err := stream.Start(); err != nil {
				return err
			}
		}
		err := move(stream)
		if errors.Is(err, portaudio.InputOverflowed) || errors.Is(err, portaudio.OutputUnderflowed) {
			return nil // a glitch, from which the stream has recovered
		}
		return err
	}
	p.close = func() error {
		library.Lock()
		defer library.Unlock()
		defer release()
		return stream.Close()
	}
	return nil
}
