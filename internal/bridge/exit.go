package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/watchdog"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// An exit runs quit and end, and remembers that it is time to leave.
type exit struct {
	session   *p2pnet.Session
	timeout   time.Duration
	outbox    *outbox
	glides    *glides
	files     *files
	providers *providers

	quitting, requested, forAll bool
	failure                     error
}

func attachExit(d *command.Dispatcher, s *p2pnet.Session, timeout time.Duration, outbox *outbox, glides *glides) *exit {
	e := &exit{session: s, timeout: timeout, outbox: outbox, glides: glides}
	d.Add(
		command.Define("quit", "leave, once everything has been sent", e.quit),
		command.Define("end", "end the session for all (host only)", e.end),
	)
	return e
}

func (e *exit) request(failure error) { e.requested, e.failure = true, cmp.Or(e.failure, failure) }

func (e *exit) end(call *command.Call, _ struct{}) error {
	if !e.session.IsHost() {
		return p2pnet.ErrNotHost
	}
	e.quitting, e.forAll = true, true
	e.providers.finish()
	call.Await("files", 0, func() (bool, error) {
		if e.filesSent() && !e.providers.awaiting() {
			e.request(nil)
		}
		return e.requested, e.failure
	})
	return nil
}

func (e *exit) filesSent() bool {
	done, err := e.files.sent(e.timeout)
	if err != nil {
		e.request(err)
	}
	return done
}

func (e *exit) quit(call *command.Call, _ struct{}) error {
	e.quitting = true
	e.providers.finish()
	acked := make(chan error, 1)
	var waiting bool
	call.Await("acknowledgement", 0, func() (bool, error) {
		// After a change of host, nothing can be sent until the new host's snapshot has come.
		if !waiting && e.outbox.empty() && e.filesSent() && e.glides.finish() && !e.providers.awaiting() && e.session.Synced() {
			waiting = true
			e.glides.world.Flush()
			e.awaitAck(acked)
		}
		switch {
		case e.session.Err() != nil:
			e.request(nil)
		case len(acked) > 0:
			e.request(<-acked)
		}
		return e.requested, e.failure
	})
	return nil
}

// awaitAck waits until the host has acknowledged everything, even through an outage that Close would
// give up on. A host does not wait, because one player who has vanished would keep it from leaving.
func (e *exit) awaitAck(acked chan<- error) {
	if e.session.IsHost() {
		acked <- nil
		return
	}
	go func() {
		ctx, dog := watchdog.Watch(context.Background(), e.session, e.timeout)
		defer dog.Stop()
		var failure error // if the session ends first, Disconnected says why
		if stalled, ok := errors.AsType[*watchdog.StallError](dog.Explain(e.session.WaitAcked(ctx))); ok {
			failure = fmt.Errorf("the host did not acknowledge everything: %w", stalled)
		}
		acked <- failure
	}()
}

func (e *exit) close() (undelivered error) {
	if e.session.Err() != nil {
		return nil
	}
	e.glides.stopAll()
	e.glides.world.Flush()
	if e.forAll {
		return e.session.End()
	}
	return e.session.Close()
}
