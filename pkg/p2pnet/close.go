package p2pnet

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"
)

// loopGrace is how long Close leaves a change of host to the game's own calls of Update.
const loopGrace = 100 * time.Millisecond

// Close leaves the session. It waits until the others have what was queued and the
// goodbye, however slow their links, but not for one who makes no progress for a few seconds; the error
// is then [ErrNotDelivered]. Closing again does nothing.
//
// When the host closes, the session ends for all, unless it has Migrate and an heir. A change
// of host needs Update, so Close leaves it to the game's loop or Run, and calls Update itself
// if neither does within 100 ms. From inside a callback it then returns at once, and the
// Update under way completes the change.
func (s *Session) Close() error {
	s.announceClose()
	pending := false
	s.pump(func(c *core) { pending = c.close() })
	if pending && s.updating.Load() && insideUpdate() {
		return nil
	}
	for pending && !s.endsWithin(loopGrace) {
		if s.running.Load() == 0 {
			s.Update()
		}
	}
	return s.awaitEnd()
}

// endsWithin gives the game's own goroutine the chance to run the callbacks, which need no locks there.
func (s *Session) endsWithin(grace time.Duration) bool {
	poke(s.arrived)
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	return s.wait(ctx, func(c *core) bool { return c.life.why != nil }) == nil
}

// insideUpdate reports whether Update is on this goroutine's stack. Go has no other way to tell
// a callback, which must not wait for Update, from another goroutine, which must.
func insideUpdate() bool {
	stack := make([]uintptr, 1024)
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack)])
	self, more := frames.Next()
	update := strings.TrimSuffix(self.Function, "insideUpdate") + "(*Session).Update"
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function == update {
			return true
		}
	}
	return false
}

// End is Close for a host that ends the session for everyone, even with Migrate.
func (s *Session) End() error {
	if !s.IsHost() {
		return ErrNotHost
	}
	s.announceClose()
	s.pump(func(c *core) {
		switch {
		case !c.life.running():
		case c.host != nil:
			c.host.end()
		default: // it has yielded, and the game has not heard of that yet
			c.life.end(errReplaced)
		}
	})
	return s.awaitEnd()
}

func (s *Session) awaitEnd() error {
	<-s.done
	lost := get(s, func(c *core) bool { return c.links.undelivered || c.out.outbox.waiting() > 0 })
	if !lost || s.lossReported.Swap(true) {
		return nil
	}
	return fmt.Errorf("%w: the last messages may not have arrived", ErrNotDelivered)
}

// handOver passes the state on, once Update has dispatched everyone's last message.
func (s *Session) handOver() {
	s.drainLocal()
	sealed := false
	s.asHost(func(h *host) { sealed = h.sealHandover() })
	if sealed {
		state := s.providers.gather(Viewer{Full: true}, anyProvider).encode()
		s.asHost(func(h *host) { h.handOver(state) })
	}
}
