//go:build portaudio && cgo

package device

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gordonklaus/portaudio"
)

// Less than this underruns when a game keeps the processors busy.
const minLatency = 30 * time.Millisecond

// A nativeStream is PortAudio's side of a port. It has one direction: a duplex stream damages playback under PulseAudio.
type nativeStream struct {
	port      *port
	direction direction

	busy    chan struct{}     // a lock that can be given up on, held during a transfer or a scan
	stream  *portaudio.Stream // nil from a scan until the next transfer
	started bool
}

// openPort opens a device with at least that many channels.
func openPort(d direction, name string, least int) (*port, error) {
	portAudio.enter()
	defer portAudio.leave()
	i, err := portAudio.find(func(infos []Info) (int, error) { return choose(infos, d, name) })
	if err != nil {
		return nil, err
	}
	info := portAudio.infos[i]
	counts, err := channelCounts(info, d, least)
	for _, channels := range counts {
		p := &port{info: info, channels: channels, buffer: make([]float32, info.Rate/blocksPerSecond*channels)}
		s := &nativeStream{port: p, direction: d, busy: make(chan struct{}, 1)}
		err = s.connect(portAudio.devices[i])
		if err == nil {
			p.transfer, p.close = s.transfer, s.close
			portAudio.open = append(portAudio.open, s)
			return p, nil
		}
		if !errors.Is(err, portaudio.InvalidChannelCount) {
			break
		}
	}
	return nil, fmt.Errorf("%q: %w", info.Name, err)
}

func (s *nativeStream) connect(device *portaudio.DeviceInfo) error {
	p := s.port
	params := portaudio.StreamParameters{SampleRate: float64(p.info.Rate), FramesPerBuffer: len(p.buffer) / p.channels}
	side, latency := &params.Output, device.DefaultLowOutputLatency
	if s.direction == input {
		side, latency = &params.Input, device.DefaultLowInputLatency
	}
	*side = portaudio.StreamDeviceParameters{Device: device, Channels: p.channels, Latency: max(latency, minLatency)}
	stream, err := portaudio.OpenStream(params, p.buffer)
	if err == nil {
		s.stream, s.started = stream, false
	}
	return err
}

func (s *nativeStream) disconnect() error {
	if s.stream == nil {
		return nil
	}
	err := s.stream.Close()
	s.stream = nil
	return err
}

// reconnect opens the same device after a scan, which may have moved it in the list.
func (s *nativeStream) reconnect() error {
	portAudio.enter()
	defer portAudio.leave()
	i, err := portAudio.find(func(infos []Info) (int, error) { return findAgain(infos, s.direction, s.port.info) })
	if err != nil {
		return err
	}
	return s.connect(portAudio.devices[i])
}

func (s *nativeStream) transfer() error {
	for {
		s.busy <- struct{}{}
		if s.stream != nil {
			defer func() { <-s.busy }()
			return s.move()
		}
		<-s.busy // a scan takes the two locks in the other order
		if err := s.reconnect(); err != nil {
			return err
		}
	}
}

func (s *nativeStream) move() error {
	// Starting only now keeps stale sound from piling up between opening and running.
	if !s.started {
		s.started = true
		if err := s.stream.Start(); err != nil {
			return err
		}
	}
	move := (*portaudio.Stream).Write
	if s.direction == input {
		move = (*portaudio.Stream).Read
	}
	err := move(s.stream)
	if errors.Is(err, portaudio.InputOverflowed) || errors.Is(err, portaudio.OutputUnderflowed) {
		return nil // a glitch, from which the stream has recovered
	}
	return err
}

func (s *nativeStream) close() error {
	portAudio.enter()
	defer portAudio.leave()
	portAudio.open = slices.DeleteFunc(portAudio.open, func(other *nativeStream) bool { return other == s })
	return s.disconnect()
}

// findAgain returns the index in a newer list of a device that was open.
func findAgain(devices []Info, d direction, old Info) (int, error) {
	i := slices.IndexFunc(devices, func(info Info) bool {
		channels, _ := d.of(info)
		return channels > 0 && info.Name == old.Name && info.System == old.System
	})
	if i < 0 {
		return 0, fmt.Errorf("%w has that name any more", ErrNotFound)
	}
	return i, nil
}
