//go:build portaudio && cgo

package device

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gordonklaus/portaudio"
)

// pauseTimeout is how long a scan waits for the open devices to finish their blocks.
const pauseTimeout = time.Second

// A library is PortAudio's global state, which is not safe for concurrent use. PortAudio runs while a
// device is open or a call is under way. The other methods are for use between enter and leave.
type library struct {
	mu      sync.Mutex
	started bool
	devices []*portaudio.DeviceInfo
	infos   []Info // in the same order
	open    []*nativeStream
}

var portAudio library

func (l *library) enter() {
	l.mu.Lock()
	silenceC()
}

func (l *library) leave() {
	if len(l.open) == 0 {
		l.stop()
		unsilenceC()
	}
	l.mu.Unlock()
}

func (l *library) stop() {
	if l.started {
		_ = portaudio.Terminate() // fails only if PortAudio is not running
	}
	l.started, l.devices, l.infos = false, nil, nil
}

// scan brings the list of devices up to date. PortAudio looks for devices only as it starts, so the
// open ones are closed, and each opens again for its next block. While one is stuck, the old list stays.
func (l *library) scan() error {
	if err := prepareALSA(); err != nil {
		return fmt.Errorf("starting PortAudio: %w", err)
	}
	timeout := time.After(pauseTimeout)
	for _, s := range l.open {
		select {
		case s.busy <- struct{}{}:
			defer func() { <-s.busy }()
		case <-timeout:
			return nil
		}
	}
	for _, s := range l.open {
		_ = s.disconnect() // if the device has failed, opening it again says so
	}
	l.stop()
	if err := l.start(); err != nil {
		l.stop()
		return fmt.Errorf("starting PortAudio: %w", err)
	}
	return nil
}

func (l *library) start() (err error) {
	if err := portaudio.Initialize(); err != nil {
		return err
	}
	l.started = true
	if l.devices, err = portaudio.Devices(); err != nil {
		return err
	}
	defaultInput, _ := portaudio.DefaultInputDevice() // having none is no error here
	defaultOutput, _ := portaudio.DefaultOutputDevice()
	for _, d := range l.devices {
		l.infos = append(l.infos, Info{
			Name: d.Name, System: d.HostApi.Name, Rate: int(d.DefaultSampleRate + 0.5),
			Inputs: d.MaxInputChannels, Outputs: d.MaxOutputChannels,
			DefaultInput: d == defaultInput, DefaultOutput: d == defaultOutput,
		})
	}
	return nil
}

// find returns the index of the device that pick chooses. It scans only if the present list has none, to spare the open devices.
func (l *library) find(pick func([]Info) (int, error)) (int, error) {
	if i, err := pick(l.infos); err == nil {
		return i, nil
	}
	if err := l.scan(); err != nil {
		return 0, err
	}
	return pick(l.infos)
}

func listDevices() ([]Info, error) {
	portAudio.enter()
	defer portAudio.leave()
	if err := portAudio.scan(); err != nil {
		return nil, err
	}
	return slices.Clone(portAudio.infos), nil
}
