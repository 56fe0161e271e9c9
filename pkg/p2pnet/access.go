package p2pnet

import (
	"io"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// flushDelay is how long a raised message waits for others to share its packet.
const flushDelay = time.Millisecond

func init() {
	guard.EndSession = func(session io.Closer, cause error) {
		if s, ok := session.(*Session); ok {
			s.fail(cause)
		}
	}
}

// do is the one way into the core, the view and the shell. Work must not wait or call the game's code.
// What it queues leaves within flushDelay. If it panics, the session ends with the stack as its error.
func (s *Session) do(work func(*core)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if value := recover(); value != nil {
			s.core.life.crash(guard.Caught(value))
			s.schedule()
		}
	}()
	work(s.core)
	s.schedule()
}

// get is do for work with a result, which is the zero value after a panic.
func get[T any](s *Session, work func(*core) T) (result T) {
	s.do(func(c *core) { result = work(c) })
	return result
}

// try is do for work that can fail. After a panic it returns the session's error.
func (s *Session) try(work func(*core) error) (err error) {
	finished := false
	s.do(func(c *core) { err, finished = work(c), true })
	if !finished {
		return s.Err()
	}
	return err
}

// pump is do for work that depends on the time, or whose packets should leave at once. Work may be nil.
func (s *Session) pump(work func(*core)) {
	written := true
	s.do(func(c *core) {
		c.advance(s.now())
		c.out.sendBatch()
		if work != nil {
			work(c)
		}
		c.poll()
		c.mail.news, s.flushDue = true, false
		s.setTimer(c.deadline())
		written = !slices.ContainsFunc(s.transports, func(t *transport) bool { return t.port.Out.Len() > 0 })
	})
	if !written {
		s.write()
	}
}

func (s *Session) fail(cause error) { s.do(func(c *core) { c.life.crash(cause) }) }

// schedule arranges for the goroutines that the last piece of work has given something to do.
func (s *Session) schedule() {
	c := s.core
	switch {
	case c.life.phase == phaseDone:
		s.setTimer(c.env.now)
	case !s.flushDue && (len(c.links.dirty) > 0 || c.out.batch != nil):
		s.flushDue = true
		s.setTimer(s.now().Add(flushDelay))
	}
	if c.mail.news {
		c.mail.news = false
		s.signal()
	}
}

// setTimer only ever brings the timer forward: waking early is cheaper than resetting it for every packet.
func (s *Session) setTimer(at time.Time) {
	if s.timer != nil && at.Before(s.timerAt) {
		s.timerAt = at
		s.timer.Reset(at.Sub(s.now()))
	}
}

// asHost is do for work that only a host does. It does nothing on a client, or once the session is over.
func (s *Session) asHost(work func(*host)) {
	s.do(func(c *core) {
		if h := c.hosting(); h != nil {
			c.out.sendBatch()
			work(h)
		}
	})
}

// asClient is do for work that only a client does.
func (s *Session) asClient(work func(*client)) {
	s.do(func(c *core) {
		if c.client != nil && c.life.running() {
			work(c.client)
		}
	})
}
