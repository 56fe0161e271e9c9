package audiofile

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math"
	"os"

	"github.com/tphakala/go-wav/pcm"
)

// A Writer saves samples as a 16-bit WAV file.
type Writer struct {
	rate, channels int
	file           *os.File // nil discards
	encoder        *pcm.Encoder
	pending        []byte
	err            error
}

// Discard returns a Writer that keeps nothing.
func Discard(rate, channels int) *Writer { return &Writer{rate: rate, channels: channels} }

// Create starts a file, in place of any that is there.
func Create(path string, rate, channels int) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	var sink io.Writer = file
	if _, err := file.Seek(0, io.SeekCurrent); err != nil {
		sink = struct{ io.Writer }{file} // a pipe cannot seek, so the header stays without a length
	}
	// RF64Never keeps the plain 44-byte header that every reader knows. It holds 18 hours of stereo.
	encoder, err := pcm.NewEncoder(sink, pcm.Config{SampleRate: rate, BitDepth: 16, Channels: channels, RF64: pcm.RF64Never})
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Writer{rate: rate, channels: channels, file: file, encoder: encoder}, nil
}

// Rate is the sample rate, in Hz.
func (w *Writer) Rate() int { return w.rate }

// Write appends interleaved samples. After a failure, it and Close keep returning that error.
func (w *Writer) Write(samples []float32) error {
	if w.file == nil || w.err != nil {
		return w.err
	}
	for _, v := range samples {
		whole := max(math.MinInt16, min(math.Round(float64(v)*32768), math.MaxInt16))
		w.pending = binary.LittleEndian.AppendUint16(w.pending, uint16(int16(whole)))
	}
	if len(w.pending) >= 8<<10 {
		w.flush()
	}
	return w.err
}

func (w *Writer) flush() {
	if w.err == nil {
		_, w.err = w.encoder.Write(w.pending)
	}
	w.pending = w.pending[:0]
}

// Run saves what read gives for each 10 ms of real time, until ctx ends.
func (w *Writer) Run(ctx context.Context, read func([]float32)) error {
	samples := make([]float32, w.rate/100*w.channels)
	for pace := newClock(w.rate); ctx.Err() == nil; pace.wait(ctx, w.rate/100) {
		read(samples)
		if err := w.Write(samples); err != nil {
			return err
		}
	}
	return nil
}

// Close completes the file. It may be called again.
func (w *Writer) Close() error {
	if w.file != nil {
		w.flush()
		w.err, w.file = cmp.Or(w.err, w.encoder.Close(), w.file.Close()), nil
	}
	return w.err
}
