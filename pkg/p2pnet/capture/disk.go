package capture

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
)

// patience is how long Close waits for a disk that takes nothing.
const patience = 5 * time.Second

var errSlowDisk = errors.New("the disk does not keep up")

// disk compresses and writes chunks on a goroutine of its own, so that the game never waits for it.
// After its first failure it takes nothing more, which leaves a file that is whole as far as it goes.
// The methods of a nil disk do nothing.
type disk struct {
	limit    int
	wake     chan struct{}
	progress chan struct{} // is signalled after each chunk, and closed at the end

	mu       sync.Mutex
	queue    []capturefile.Chunk
	bytes    int
	finished bool
	failure  error
}

func startDisk(file io.WriteCloser, header *capturefile.Header, limit int) *disk {
	d := &disk{limit: limit, wake: make(chan struct{}, 1), progress: make(chan struct{}, 1)}
	go func() {
		defer close(d.progress)
		d.fail(errors.Join(writeAll(file, header, d.chunks), file.Close()))
	}()
	return d
}

// writeAll marks the capture as complete unless it gets an error in place of a chunk.
func writeAll(to io.Writer, header *capturefile.Header, chunks iter.Seq2[capturefile.Chunk, error]) error {
	w, err := capturefile.NewWriter(to, header)
	if err != nil {
		return err
	}
	for c, err := range chunks {
		if err == nil {
			err = w.Write(c)
		}
		if err != nil {
			return err
		}
	}
	return w.End()
}

func (d *disk) chunks(yield func(capturefile.Chunk, error) bool) {
	for range d.wake {
		d.mu.Lock()
		queue, finished, failure := d.queue, d.finished, d.failure
		d.queue, d.bytes = nil, 0
		d.mu.Unlock()
		for _, c := range queue {
			if !yield(c, nil) {
				return
			}
			signal(d.progress)
		}
		if failure != nil {
			yield(capturefile.Chunk{}, failure)
		}
		if finished || failure != nil {
			return
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (d *disk) change(work func()) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	work()
	signal(d.wake)
}

func (d *disk) write(c capturefile.Chunk) {
	d.change(func() {
		if d.failure == nil && d.bytes > d.limit {
			d.failure = errSlowDisk
		}
		if d.failure == nil {
			d.queue, d.bytes = append(d.queue, c), d.bytes+len(c.Body)+chunkOverhead
		}
	})
}

func (d *disk) finish() { d.change(func() { d.finished = true }) }

func (d *disk) fail(err error) {
	d.change(func() {
		if d.failure == nil {
			d.failure = err
		}
	})
}

func (d *disk) err() error {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return fmt.Errorf("cannot write the capture: %w", d.failure)
	}
	return nil
}

func (d *disk) wait() {
	for working := d != nil; working; {
		select {
		case _, working = <-d.progress:
		case <-time.After(patience):
			d.fail(errSlowDisk)
			return
		}
	}
}
