package device

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	blocksPerSecond = 100

	openTimeout     = 5 * time.Second
	transferTimeout = 3 * time.Second
	closeTimeout    = time.Second
)

// A port is an open device whose calls may block for ever.
type port struct {
	info     Info
	channels int
	buffer   []float32    // one block
	transfer func() error // fills or plays buffer
	close    func() error
}

// A worker makes such calls on a thread of its own, so that the caller can give up on them.
// After one call is given up, do must not be called again.
type worker struct {
	calls    chan func() error
	results  chan error
	timer    *time.Timer
	stopping chan struct{}
	stopped  chan struct{}
	once     sync.Once
	last     func()
}

func newWorker() *worker {
	w := &worker{
		calls: make(chan func() error, 1), results: make(chan error, 1), timer: time.NewTimer(0),
		stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
	go w.serve()
	return w
}

func (w *worker) serve() {
	runtime.LockOSThread() // some sound systems keep state for each thread
	defer runtime.UnlockOSThread()
	defer close(w.stopped)
	for {
		select {
		case call := <-w.calls:
			w.results <- call()
		case <-w.stopping:
			if w.last != nil {
				w.last()
			}
			return
		}
	}
}

func (w *worker) do(ctx context.Context, limit time.Duration, call func() error) error {
	w.calls <- call
	w.timer.Reset(limit)
	defer w.timer.Stop()
	for extended := false; ; extended = true {
		select {
		case err := <-w.results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-w.stopping:
			return os.ErrClosed
		case <-w.timer.C:
			if extended {
				return ErrStalled
			}
			// The whole process may have been suspended, so the device gets a little more time now that it is awake.
			w.timer.Reset(limit / 10)
		}
	}
}

// stop ends the worker with a last call, which waits for any that is stuck.
func (w *worker) stop(last func()) {
	w.once.Do(func() {
		w.last = last
		close(w.stopping)
	})
}

// A stream is a port behind a worker.
type stream struct {
	label    string
	worker   *worker
	port     *port
	closeErr error
	running  sync.Once
}

func openStream(d direction, open func() (*port, error)) (*stream, error) {
	s := &stream{worker: newWorker()}
	err := s.worker.do(context.Background(), openTimeout, func() (err error) {
		s.port, err = open()
		return err
	})
	if err != nil {
		s.worker.stop(s.closePort)
		return nil, fmt.Errorf("cannot open the %s: %w", d, err)
	}
	s.label = fmt.Sprintf("%s %q", d, s.port.info.Name)
	return s, nil
}

// run moves blocks until it is stopped, calling before and after around each.
func (s *stream) run(ctx context.Context, before, after func()) error {
	first := false
	s.running.Do(func() { first = true })
	if !first {
		return fmt.Errorf("%s has already run", s.label)
	}
	var pace pacer
	for ctx.Err() == nil {
		before()
		err := s.worker.do(ctx, transferTimeout, s.port.transfer)
		if ctx.Err() != nil || errors.Is(err, os.ErrClosed) {
			break
		}
		if err != nil {
			return fmt.Errorf("%s failed: %w", s.label, err)
		}
		after()
		pace.wait()
	}
	return nil
}

func (s *stream) closePort() {
	if s.port != nil {
		s.closeErr = s.port.close()
	}
}

func (s *stream) close() error {
	s.worker.stop(s.closePort)
	select {
	case <-s.worker.stopped:
		return s.closeErr
	case <-time.After(closeTimeout):
		return fmt.Errorf("closing %s: %w", s.label, ErrStalled)
	}
}

// A pacer keeps a device that has no clock, such as ALSA's null device, near real time.
// It is a little faster than any real device, and so never holds one back.
type pacer struct{ due time.Time }

func (p *pacer) wait() {
	const (
		block = time.Second / blocksPerSecond * 98 / 100
		burst = 250 * time.Millisecond
	)
	now := time.Now()
	if p.due.IsZero() {
		p.due = now.Add(-burst / 5)
	} else if oldest := now.Add(-burst); p.due.Before(oldest) {
		p.due = oldest
	}
	p.due = p.due.Add(block)
	time.Sleep(p.due.Sub(now))
}
