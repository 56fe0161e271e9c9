// Package audiofile lets WAV files stand in for a microphone and a loudspeaker.
package audiofile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	wav "github.com/tphakala/go-wav"
	"github.com/tphakala/go-wav/pcm"

	"github.com/p2pnet/p2pnet/internal/downmix"
)

const (
	sampleBytes = 4 // as the decoder is asked to deliver them
	readBytes   = 64 << 10
)

// A Reader plays a WAV stream of any sample format as mono.
type Reader struct {
	Chunk int  // samples in each write; zero is 10 ms
	Paced bool // in real time, rather than at full speed

	pipe     *io.PipeReader
	decoder  *pcm.Decoder
	rate     int
	channels int
	mixer    *downmix.Mixer
	instant  []float32 // one sample of each channel
}

// NewReader reads the header of what open returns, and closes that in the end. Once ctx ends, it stops waiting for open and for reads.
func NewReader(ctx context.Context, open func() (io.ReadCloser, error)) (*Reader, error) {
	// Opening or reading a pipe cannot be interrupted, so another goroutine does it.
	pipe, feed := io.Pipe()
	go func() {
		defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
		source, err := open()
		if err == nil {
			defer source.Close()
			_, err = io.Copy(feed, source)
		}
		feed.CloseWithError(err)
	}()
	decoder, err := pcm.NewDecoder(pipe, pcm.WithConvertTo(8*sampleBytes))
	if err != nil {
		pipe.Close()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, wav.ErrNotRIFF):
			return nil, errors.New("not a WAV file")
		}
		if _, cause, ok := strings.Cut(err.Error(), "go-wav: "); ok {
			err = errors.New(cause) // without the library's package paths
		}
		return nil, err
	}
	rate, channels := decoder.Info().SampleRate, decoder.Info().Channels
	return &Reader{
		pipe: pipe, decoder: decoder, rate: rate, channels: channels,
		mixer: downmix.New(rate, channels, 0), instant: make([]float32, channels),
	}, nil
}

// UseChannel reads one channel alone, counted from 1. Channel 0 is the usual mix.
func (r *Reader) UseChannel(channel int) error {
	if channel < 0 || channel > r.channels {
		return fmt.Errorf("there is no channel %d: the file has %d", channel, r.channels)
	}
	r.mixer = downmix.New(r.rate, r.channels, channel)
	return nil
}

// Rate is the sample rate, in Hz.
func (r *Reader) Rate() int { return r.rate }

// Run passes the samples to write until they or ctx end.
func (r *Reader) Run(ctx context.Context, write func([]float32)) error {
	defer context.AfterFunc(ctx, func() { r.Close() })()
	chunk := r.Chunk
	if chunk == 0 {
		chunk = max(min(r.rate/100, readBytes), 1)
	}
	samples := make([]float32, chunk)
	raw := make([]byte, max(min(chunk, readBytes/sampleBytes/r.channels), 1)*sampleBytes*r.channels)
	pace := newClock(r.rate)
	for {
		n, err := r.fill(samples, raw)
		if r.Paced {
			pace.wait(ctx, n)
		}
		if ctx.Err() != nil {
			return nil
		}
		write(samples[:n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the voice input: %w", err)
		}
	}
}

// fill reads into the buffer raw, and mixes the channels into samples.
func (r *Reader) fill(samples []float32, raw []byte) (n int, err error) {
	width := sampleBytes * r.channels
	for n < len(samples) && err == nil {
		var got int
		got, err = io.ReadFull(r.decoder, raw[:min(len(raw), (len(samples)-n)*width)])
		for data := raw[:got]; len(data) >= width; data = data[width:] {
			for i := range r.instant {
				r.instant[i] = float32(int32(binary.LittleEndian.Uint32(data[i*sampleBytes:]))) / (1 << 31)
			}
			samples[n] = r.mixer.Mix(r.instant)
			n++
		}
	}
	return n, err
}

// Close stops reading.
func (r *Reader) Close() error { return r.pipe.Close() }

// A clock paces a file in real time, as a sound card paces a device.
type clock struct {
	start   time.Time
	rate    int
	samples int64
}

func newClock(rate int) *clock { return &clock{start: time.Now(), rate: rate} }

// wait returns when n more samples have had their time, or ctx has ended.
func (c *clock) wait(ctx context.Context, n int) {
	c.samples += int64(n)
	due := c.start.Add(time.Duration(float64(c.samples) / float64(c.rate) * float64(time.Second)))
	select {
	case <-time.After(time.Until(due)):
	case <-ctx.Done():
	}
}
