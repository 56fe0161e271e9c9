package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/tool"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// leavePatience bounds the wait for features that have something left to send.
const leavePatience = 5 * time.Second

func (r *runner) addLeaveCommands(ctx context.Context) {
	r.console.Add(
		console.Define("quit", "leave, once everything has been sent", func(call *console.Call, _ struct{}) error {
			r.quit(ctx, call)
			return nil
		}),
		console.Define("end", "end the session for all (host only)", func(*console.Call, struct{}) error {
			if !r.session.IsHost() {
				return p2pnet.ErrNotHost
			}
			r.endForAll, r.scriptOver = true, true
			r.stop(nil)
			return nil
		}),
	)
}

// quit waits for the host's acknowledgement through an outage that Close would
// not sit out. A host does not wait, or one vanished player would hold it.
func (r *runner) quit(ctx context.Context, call *console.Call) {
	s, acked := r.session, make(chan struct{})
	r.scriptOver = true
	awaitAck := sync.OnceFunc(func() {
		if s.IsHost() {
			close(acked)
			return
		}
		go func() {
			defer close(acked)
			moving, watchdog := tool.Watch(ctx, s, r.network.timeout)
			defer watchdog.Stop()
			// If the session ends first, leave reports why.
			if stalled, ok := errors.AsType[*tool.StallError](watchdog.Explain(s.WaitAcked(moving))); ok && s.Err() == nil {
				r.stop(fmt.Errorf("the host did not acknowledge everything: %w", stalled))
			}
		}()
	})
	call.Await("acknowledgement", 0, func() (bool, error) {
		if s.Err() != nil {
			r.stop(nil)
			return true, nil
		}
		if allReady(r.quitting) {
			awaitAck()
		}
		select {
		case <-acked:
			r.stop(nil)
			return true, nil
		default:
			return false, nil
		}
	})
}

func allReady(checks []func() bool) bool {
	return !slices.ContainsFunc(checks, func(ready func() bool) bool { return !ready() })
}

type disconnectedEvent struct {
	Reason  p2pnet.Reason `json:"reason"`
	Message string        `json:"message"`
}

// leave closes the session, unless it is over already, and reports how it ended.
func (r *runner) leave(interrupted bool) error {
	s := r.session
	for start := time.Now(); s.Err() == nil && time.Since(start) < leavePatience && !allReady(r.leaving); {
		time.Sleep(frameInterval)
		s.Update()
	}
	var undelivered error
	switch {
	case s.Err() != nil:
	case r.endForAll:
		undelivered = s.End()
	default:
		undelivered = s.Close()
	}
	s.Update()

	failure := sessionEnd(s)
	if end, ok := errors.AsType[*p2pnet.DisconnectError](s.Err()); ok {
		var text ui.Text
		if end.Reason == p2pnet.ReasonEnded && !s.IsHost() {
			text = ui.Dim("* The host ended the session")
		}
		event := disconnectedEvent{end.Reason, end.Message}
		if !interrupted {
			r.console.CutShort(end, "disconnected", event)
		}
		r.console.Abandon(end)
		if !interrupted && r.strictFailure() == nil {
			r.skipUnreadLines(end)
		}
		r.out.Event("disconnected", event, text)
	}
	if failure == nil && undelivered != nil {
		r.out.Warnf("%v", undelivered)
	}
	if failure == nil && !interrupted {
		return r.strictFailure()
	}
	return failure
}
