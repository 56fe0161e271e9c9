package loopback

import (
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// A voiceLink carries packets to a speaker over a simulated link. Both ends may be on different goroutines.
type voiceLink struct {
	speaker *voice.Speaker
	phases  netsim.Schedule // those to come
	model   *netsim.Model

	mu     sync.Mutex
	flying []voiceInFlight
}

type voiceInFlight struct {
	arrival time.Duration
	packet  []byte
}

func (l *voiceLink) send(now time.Duration, packet []byte) {
	const sessionOverhead = 44 // bytes around a message, which count against a link's rate
	for len(l.phases) > 0 && l.phases[0].At <= now {
		l.model, l.phases = netsim.NewModel(l.phases[0].Up), l.phases[1:]
	}
	arrival, copies := l.model.Send(now, len(packet)+sessionOverhead)
	l.mu.Lock()
	defer l.mu.Unlock()
	for range copies {
		l.flying = append(l.flying, voiceInFlight{arrival, slices.Clone(packet)})
	}
}

func (l *voiceLink) deliver(now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flying = slices.DeleteFunc(l.flying, func(f voiceInFlight) bool {
		if f.arrival <= now {
			_ = l.speaker.Receive(f.packet) // our own sender made it, and the link damages nothing
		}
		return f.arrival <= now
	})
}

// renderDelay is the mixer's fixed delay when it plays into a file. The file leaves it out.
const renderDelay = 500 * time.Millisecond

// A rendering plays a mixer into a file on the input's clock, so that the two line up.
type rendering struct {
	mixer    *voice.Mixer
	link     *voiceLink
	ahead    time.Duration // the link's constant delay, which is left out too
	file     *audiofile.Writer
	channels int

	now     time.Duration
	written int64
	buffer  [2 * voice.FrameSamples]float32
}

// step plays one frame's time, and saves at most limit samples of it.
func (r *rendering) step(limit int64) error {
	r.link.deliver(r.now + r.ahead)
	frame := r.buffer[:voice.FrameSamples*r.channels]
	r.mixer.Read(frame)
	r.now += voice.FrameDuration
	if r.now <= renderDelay {
		return nil
	}
	n := min(limit, voice.FrameSamples)
	r.written += n
	return r.file.Write(frame[:int(n)*r.channels])
}

// finish plays what is still delayed, until the file has as many samples as the input.
func (r *rendering) finish(length time.Duration) error {
	const sample = time.Second / voice.SampleRate
	for total := int64(length.Round(sample) / sample); r.written < total; {
		if err := r.step(total - r.written); err != nil {
			return err
		}
	}
	return r.file.Close()
}
