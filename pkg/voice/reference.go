package voice

import (
	"cmp"

	"github.com/p2pnet/p2pnet/pkg/voice/internal/enhance"
)

// A Reference tells a [Sender] what the loudspeakers play, so that it can cancel the echo.
// [Mixer.Reference] returns one that needs no care. A game that plays sound of its own makes one, and writes its whole output to it.
type Reference struct {
	tape     enhance.Tape
	channels []referenceChannel
	next     int // the channel of the next sample
}

type referenceChannel struct {
	resampler *Resampler
	input     []float32
	ready     []float32 // at SampleRate
}

// NewReference returns a Reference for sound of that sample rate, in Hz. Zero is [SampleRate].
// Stereo sound has left and right interleaved.
func NewReference(rate int, stereo bool) (*Reference, error) {
	rate = cmp.Or(rate, SampleRate)
	r := &Reference{channels: make([]referenceChannel, 1, 2)}
	if stereo {
		r.channels = r.channels[:2]
	}
	for i := range r.channels {
		resampler, err := NewResampler(rate, SampleRate)
		if err != nil {
			return nil, err
		}
		r.channels[i] = referenceChannel{resampler, make([]float32, 0, rate/100), make([]float32, 0, FrameSamples)}
	}
	return r, nil
}

// Write takes the next samples, any number at a time, before they are played. Write silence too.
// The calls may come unevenly, and up to about half a second before the microphone's samples have the echo.
//
// Write is for one goroutine at a time, which need not be the Sender's. It does not allocate.
func (r *Reference) Write(samples []float32) {
	last := &r.channels[len(r.channels)-1]
	for _, v := range samples {
		channel := &r.channels[r.next]
		channel.input = append(channel.input, clampSample(v))
		r.next = (r.next + 1) % len(r.channels)
		if len(last.input) == cap(last.input) {
			r.record()
		}
	}
	r.record()
}

// record moves the whole pairs of input to the tape.
func (r *Reference) record() {
	last := &r.channels[len(r.channels)-1]
	n := len(last.input)
	for i := range r.channels {
		c := &r.channels[i]
		c.ready = c.resampler.Append(c.ready[:0], c.input[:n])
		c.input = c.input[:copy(c.input, c.input[n:])]
	}
	r.tape.Write(r.channels[0].ready, last.ready)
}
