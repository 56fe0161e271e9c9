package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"sync"
)

// A destination is where a transfer's content goes. Its methods may block.
type destination interface {
	// open returns how much of the content is there already, and writes that much to sum.
	open(ctx context.Context, sum hash.Hash) (int64, error)
	io.Writer
	// commit takes the content as whole and checked, and returns the path of its file, if it has one.
	commit() (path string, err error)
	// abandon follows any failure. With keep, a later transfer may go on from what was written.
	abandon(keep bool)
}

// A stream is the game's own writer as a destination.
type stream struct{ io.Writer }

func (stream) open(context.Context, hash.Hash) (int64, error) { return 0, nil }
func (stream) commit() (string, error)                        { return "", nil }
func (stream) abandon(bool)                                   {}

// A writer checks and writes one transfer's content, on a goroutine of its own. The sender's credit bounds what waits in it.
type writer struct {
	to   destination
	wake chan struct{}
	stop context.CancelCauseFunc

	mu      sync.Mutex
	waiting []byte
	current writerState
}

type writerState struct {
	ready, ended     bool
	skipped, written int64 // written includes skipped
	path             string
	err              error
}

func startWriter(ctx context.Context, to destination, size int64, sum [sha256.Size]byte) *writer {
	ctx, stop := context.WithCancelCause(ctx)
	w := &writer{to: to, wake: make(chan struct{}, 1), stop: stop}
	go func() {
		defer stop(nil)
		path, err := w.run(ctx, size, sum)
		if err != nil {
			to.abandon(errors.Is(err, ErrInterrupted))
		}
		w.change(func(s *writerState) { s.ended, s.path, s.err, w.waiting = true, path, err, nil })
	}()
	return w
}

func (w *writer) add(data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, data...)
	poke(w.wake)
}

// take returns what has arrived, and reuses spare for what comes next.
func (w *writer) take(spare []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	data := w.waiting
	w.waiting = spare[:0]
	return data
}

func (w *writer) state() writerState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current
}

func (w *writer) change(f func(*writerState)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(&w.current)
}

func (w *writer) run(ctx context.Context, size int64, want [sha256.Size]byte) (path string, err error) {
	sum := sha256.New()
	written, err := w.to.open(ctx, sum)
	if err != nil {
		return "", err
	}
	w.change(func(s *writerState) { s.ready, s.skipped, s.written = written < size, written, written })
	for data := []byte(nil); written < size; {
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
		stopped := context.Cause(ctx)
		// What came before an interruption is still written, and may even be all of it.
		data = w.take(data)
		if stopped != nil && (len(data) == 0 || !errors.Is(stopped, ErrInterrupted)) {
			return "", stopped
		}
		if err := writeAll(io.MultiWriter(w.to, sum), data); err != nil {
			return "", err
		}
		written += int64(len(data))
		w.change(func(s *writerState) { s.written = written })
	}
	if [sha256.Size]byte(sum.Sum(nil)) != want {
		return "", ErrDamaged
	}
	return w.to.commit()
}

func writeAll(w io.Writer, data []byte) (err error) {
	if len(data) > 0 {
		_, err = w.Write(data)
	}
	return err
}
