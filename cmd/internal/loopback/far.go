package loopback

import (
	"context"
	"io"
	"iter"

	"github.com/p2pnet/p2pnet/cmd/internal/audiofile"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// A farFile writes a recording of the loudspeaker to a reference, in step with the input.
type farFile struct {
	reference *voice.Reference
	file      *audiofile.Reader
	next      func() ([]float32, bool)
	stop      func()
	err       error // why the recording ended early

	unwritten []float32
	written   int64
	silence   [voice.FrameSamples]float32 // after the recording's end
}

func openFar(ctx context.Context, path string, stdin io.Reader) (*farFile, error) {
	file, err := sound.Open(ctx, path, stdin)
	if err != nil {
		return nil, err
	}
	f := &farFile{file: file}
	if f.reference, err = voice.NewReference(file.Rate(), false); err != nil {
		file.Close()
		return nil, err
	}
	f.next, f.stop = iter.Pull(func(yield func([]float32) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		f.err = file.Run(ctx, func(samples []float32) {
			if !yield(samples) {
				cancel()
			}
		})
	})
	return f, nil
}

// playUntil writes the recording up to the time of that many samples at that rate.
func (f *farFile) playUntil(samples int64, rate int) {
	for due := samples * int64(f.file.Rate()) / int64(rate); f.written < due; {
		if len(f.unwritten) == 0 {
			var more bool
			if f.unwritten, more = f.next(); !more {
				f.unwritten = f.silence[:]
			}
		}
		n := min(int64(len(f.unwritten)), due-f.written)
		f.reference.Write(f.unwritten[:n])
		f.unwritten, f.written = f.unwritten[n:], f.written+n
	}
}

func (f *farFile) close() {
	f.file.Close()
	f.stop()
}
