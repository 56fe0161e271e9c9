package embedded

import (
	"fmt"
	"slices"
	"sync"
)

// A Table gives sessions the numbers by which a game knows them. The zero value is ready, and safe from any goroutine.
type Table struct {
	mu      sync.RWMutex
	last    int64
	open    map[int64]running
	closing []chan struct{} // of sessions that have been closed, and may still be saying goodbye
}

type running struct {
	*Session
	done chan struct{}
}

// A Preparer checks a session's options, and returns a function that runs the session and gives its exit status.
type Preparer func(s *Session, options string) (run func() int, err error)

// Command prepares host, join or play. Importing the package cmd sets it.
var Command Preparer

// Open starts a session, and returns its handle.
func (t *Table) Open(prepare Preparer, options string) (int64, error) {
	s := running{newSession(), make(chan struct{})}
	run, err := prepare(s.Session, options)
	if err != nil {
		s.cancel()
		return 0, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[int64]running{}
	}
	t.last++
	t.open[t.last] = s
	go s.runAfter(slices.Clone(t.closing), run)
	return t.last, nil
}

// runAfter first lets the sessions that were closed earlier give up their ports and files.
func (s running) runAfter(earlier []chan struct{}, run func() int) {
	defer close(s.done)
	defer s.cancel()
	for _, done := range earlier {
		<-done
	}
	status := 1
	err := Guard(func() error {
		if s.ctx.Err() == nil {
			status = run()
		}
		return nil
	})
	if err != nil {
		s.refuseMore()
		s.events.log(err.Error())
	}
	s.events.encode("closed", "", closedEvent{status})
}

// Find returns the session of a handle.
func (t *Table) Find(handle int64) (*Session, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s, ok := t.open[handle]
	if !ok {
		return nil, fmt.Errorf("%w: %d", ErrBadHandle, handle)
	}
	return s.Session, nil
}

// Close frees a handle, and tells its session to leave. It ignores a bad one.
func (t *Table) Close(handle int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.close(handle)
}

// CloseAll closes every session.
func (t *Table) CloseAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for handle := range t.open {
		t.close(handle)
	}
}

func (t *Table) close(handle int64) {
	if s, ok := t.open[handle]; ok {
		delete(t.open, handle)
		s.events.discard()
		s.cancel()
		t.closing = append(slices.DeleteFunc(t.closing, isDone), s.done)
	}
}

// Closing returns how many sessions have been closed, but have not yet ended.
func (t *Table) Closing() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = slices.DeleteFunc(t.closing, isDone)
	return len(t.closing)
}

func isDone(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
