// Package watchdog ends work in a session that stands still, while a slow link may take its time.
package watchdog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A StallError says that the host was still there, but that the work made no progress.
type StallError struct{ After time.Duration }

func (e *StallError) Error() string { return fmt.Sprintf("nothing got through for %v", e.After) }

// A Watchdog ends a context when a session's work stands still. The session's own
// time-out cannot do that: keepalives pass a path that drops large datagrams, and
// they come from a host whose game has stopped calling Update.
type Watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

// Watch returns a context that ends once there has been no progress for timeout, so that a
// slow link may take as long as it needs. Progress is a call of [Watchdog.Progress], more of
// the snapshot, fewer bytes waiting for an acknowledgement, or large packets coming in.
func Watch(ctx context.Context, s *p2pnet.Session, timeout time.Duration) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &Watchdog{ctx, cancel, time.AfterFunc(timeout, func() { cancel(&StallError{timeout}) }), timeout}
	go w.follow(s)
	return ctx, w
}

// Progress starts the time-out again.
func (w *Watchdog) Progress() { w.timer.Reset(w.timeout) }

// Stop ends the context.
func (w *Watchdog) Stop() { w.cancel(nil) }

// Explain returns a [*StallError] in place of the error of an operation that the watchdog cut short.
func (w *Watchdog) Explain(err error) error {
	if stalled, ok := errors.AsType[*StallError](context.Cause(w.ctx)); ok && err != nil {
		return stalled
	}
	return err
}

func (w *Watchdog) follow(s *p2pnet.Session) {
	const (
		largePacket = 400 // bytes, which no acknowledgement or keepalive reaches
		leastAcked  = 200 // bytes: more than the library's own messages and bookkeeping, and less than any full packet
	)
	defer w.timer.Stop()
	var last p2pnet.Stats
	var lastSnapshot int
	for ticks := time.Tick(max(min(w.timeout/4, 100*time.Millisecond), time.Millisecond)); w.ctx.Err() == nil; {
		var link p2pnet.Stats
		if links := s.Stats(); len(links) > 0 {
			link = links[0]
		}
		snapshot, _ := s.SyncProgress()
		receiving := link.BytesIn-last.BytesIn > largePacket*(link.PacketsIn-last.PacketsIn)
		if snapshot != lastSnapshot || link.QueuedBytes < last.QueuedBytes-leastAcked || receiving {
			w.Progress()
		}
		last, lastSnapshot = link, snapshot
		select {
		case <-ticks:
		case <-w.ctx.Done():
		}
	}
}
