package ui

import (
	"container/list"
	"io"
	"sync"
	"time"
)

const (
	thinAbove  = 16 << 10 // a backlog that shows the reader to be slow
	blockAbove = 4 << 20
	batchSize  = 16 << 10
)

// queue stands between the program and a pipe, so that a reader that pauses
// does not stall a session at once, and one that stops cannot use up memory.
type queue struct {
	w      io.Writer
	failed func(error)

	mu       sync.Mutex
	changed  sync.Cond
	waiting  list.List                // of chunk
	newest   map[string]*list.Element // by chunk key
	backlog  int                      // bytes waiting or being written
	writing  bool
	broken   bool
	stopping bool
}

type chunk struct {
	key  string
	data []byte
}

func newQueue(w io.Writer, failed func(error)) *queue {
	q := &queue{w: w, failed: failed, newest: map[string]*list.Element{}}
	q.changed.L = &q.mu
	return q
}

// put blocks while the queue is full. For a slow reader, data with a key
// replaces what still waits under that key.
func (q *queue) put(key string, data []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if old, ok := q.newest[key]; ok && q.backlog > thinAbove {
		q.backlog -= len(q.take(old))
	}
	for q.backlog > blockAbove && !q.broken && !q.stopping {
		q.changed.Wait()
	}
	if q.broken || q.backlog > 2*blockAbove {
		return // data is dropped only when the pipe is broken, or the user has interrupted and nobody reads
	}
	element := q.waiting.PushBack(chunk{key, data})
	if key != "" {
		q.newest[key] = element
	}
	q.backlog += len(data)
	if !q.writing {
		q.writing = true
		go q.write()
	}
}

func (q *queue) take(element *list.Element) []byte {
	c, _ := q.waiting.Remove(element).(chunk)
	if q.newest[c.key] == element {
		delete(q.newest, c.key)
	}
	return c.data
}

func (q *queue) write() {
	q.mu.Lock()
	defer q.mu.Unlock()
	var batch []byte
	for q.waiting.Len() > 0 && !q.broken {
		batch = batch[:0]
		for q.waiting.Len() > 0 && len(batch) < batchSize {
			batch = append(batch, q.take(q.waiting.Front())...)
		}
		q.mu.Unlock()
		_, err := q.w.Write(batch)
		if err != nil {
			q.failed(err)
		}
		q.mu.Lock()
		q.broken = err != nil
		q.backlog -= len(batch)
		q.changed.Broadcast()
	}
	q.writing = false
}

// stop makes put and flush give up on a reader that does not read.
func (q *queue) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopping = true
	q.changed.Broadcast()
}

// flush waits until everything is written. After stop, it gives up when the reader makes no progress for a second.
func (q *queue) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.writing && !q.stopping {
		q.changed.Wait()
	}
	for before := 0; q.writing && q.backlog != before; {
		before = q.backlog
		q.waitAtMost(time.Second)
	}
}

// settle waits briefly for stdout to be written, so that stdout and stderr stay
// in order when both go to the same pipe or file.
func (q *queue) settle() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.backlog <= thinAbove {
		q.waitAtMost(20 * time.Millisecond)
	}
}

func (q *queue) waitAtMost(d time.Duration) {
	expired := false
	timer := time.AfterFunc(d, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		expired = true
		q.changed.Broadcast()
	})
	defer timer.Stop()
	for q.writing && !expired {
		q.changed.Wait()
	}
}
