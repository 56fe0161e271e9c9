package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tool"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const frameInterval = 10 * time.Millisecond

// A runner is the game loop of host, join and play. One goroutine updates the
// session and runs the console, so features need no locks.
type runner struct {
	*app
	network *networkFlags
	config  p2pnet.Config
	console *console.Console

	// superseded, if set, reports that the session has given way to another, which must be opened.
	superseded func() bool

	features  []feature
	duration  time.Duration
	strict    bool
	exitOnEOF bool

	interruption context.Context // ends at a signal or Ctrl-C
	interrupt    context.CancelFunc

	stop   context.CancelCauseFunc // leaves the session, and fails the command unless given nil
	lines  <-chan textio.Line
	editor *console.Editor
	// scriptOver is set once stdin has ended, or a line of it has said to leave.
	scriptOver bool
	*attachment
}

// An attachment is what lasts as long as one session.
type attachment struct {
	session   *p2pnet.Session
	world     *world.World
	synced    bool
	endForAll bool
	stats     []func()
	quitting  []func() bool
	leaving   []func() bool
	closers   []func()
}

// newRunner defines the flags that host, join and play share.
func newRunner(a *app, cmd *cobra.Command, port uint16) *runner {
	r := &runner{app: a}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&r.config.Name, "name", "", "the `NAME` that others see")
	flags.StringVar(&r.config.Game, "game", "", "the game's `ID`; players of other games are refused")
	flags.DurationVar(&r.duration, "for", 0, "leave after `D`")
	flags.BoolVar(&r.strict, "strict", false, "exit 1 at the first console command that fails")
	flags.BoolVar(&r.exitOnEOF, "exit-on-eof", false, "leave at the end of stdin")
	r.features = sessionFeatures(cmd)
	r.network = addNetworkFlags(a, cmd, port)
	return r
}

// onStats adds to what /stats and --stats print.
func (r *runner) onStats(report func()) { r.stats = append(r.stats, report) }

// beforeQuit delays /quit until ready. What has been sent by then is waited for too.
func (r *runner) beforeQuit(ready func() bool) { r.quitting = append(r.quitting, ready) }

// beforeLeave delays leaving, while the session is still updated, until ready or for leavePatience.
func (r *runner) beforeLeave(ready func() bool) { r.leaving = append(r.leaving, ready) }

// onClose adds what to do once the session has closed. The last one added runs first.
func (r *runner) onClose(f func()) { r.closers = append(r.closers, f) }

// every calls f in the first update after each interval.
func (r *runner) every(interval time.Duration, f func()) { onEvery(r.session, interval, f) }

func onEvery(s *p2pnet.Session, interval time.Duration, f func()) {
	due := time.Now().Add(interval)
	s.OnUpdate(func() {
		if late := time.Since(due); late >= 0 {
			due = due.Add(late.Truncate(interval) + interval)
			f()
		}
	})
}

// run plays in the session that open returns until it ends or this peer leaves.
func (r *runner) run(ctx context.Context, open func(context.Context) (*p2pnet.Session, error)) error {
	if err := r.configure(ctx); err != nil {
		return err
	}
	r.interruption, r.interrupt = context.WithCancel(ctx)
	defer r.interrupt()
	ctx, r.stop = context.WithCancelCause(r.interruption)
	defer r.stop(nil)
	defer r.closeEditor()
	if r.duration > 0 && r.superseded != nil {
		defer r.stopAfter(r.duration)() // a search may never end, so it counts
	}
	r.console = console.New(r.out)
	for {
		session, err := open(ctx)
		if err == nil {
			err = r.play(ctx, session)
		}
		if errors.Is(err, errSuperseded) {
			continue
		}
		if cause := context.Cause(ctx); cause != nil && r.interruption.Err() == nil && (err == nil || errors.Is(err, context.Canceled)) {
			err = cause
		}
		if errors.Is(err, context.Canceled) && session == nil && r.interruption.Err() == nil {
			r.skipUnreadLines(errors.New("no session was found in time"))
			return r.strictFailure()
		}
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
}

var errSuperseded = errors.New("the session gave way to another")

func (r *runner) stopAfter(d time.Duration) (cancel func() bool) {
	return time.AfterFunc(d, func() { r.stop(nil) }).Stop
}

func (r *runner) configure(ctx context.Context) error {
	if err := r.network.configure(&r.config); err != nil {
		return err
	}
	return r.runSteps(ctx, func(f feature) step { return f.configure })
}

func (r *runner) runSteps(ctx context.Context, which func(feature) step) error {
	for _, f := range r.features {
		if step := which(f); step != nil {
			if err := step(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) play(ctx context.Context, session *p2pnet.Session) error {
	r.attachment = &attachment{session: session}
	// Features keep their context through a signal, so that they can still say goodbye.
	sessionCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		_ = session.Close() // already closed, unless a step failed
		cancel()
		for _, closer := range slices.Backward(r.closers) {
			closer()
		}
	}()
	interruptible := context.AfterFunc(ctx, cancel)
	if err := r.runSteps(sessionCtx, func(f feature) step { return f.prepare }); err != nil {
		return err
	}
	r.announce()
	r.addLeaveCommands(sessionCtx)
	if err := r.runSteps(sessionCtx, func(f feature) step { return f.attach }); err != nil {
		return err
	}
	interruptible()
	if r.duration > 0 {
		defer r.stopAfter(r.duration)()
	}

	if !session.Synced() {
		go r.watchSync(sessionCtx, session)
	}

	r.loop(ctx)
	if r.isSuperseded() && ctx.Err() == nil {
		if !r.console.Pausing() {
			r.console.Abandon(errSuperseded)
		}
		return errSuperseded
	}
	r.closeEditor()
	return r.leave(r.interruption.Err() != nil)
}

func (r *runner) isSuperseded() bool { return r.superseded != nil && r.superseded() }

func (r *runner) loop(ctx context.Context) {
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	for {
		over := r.session.Err() != nil // read first: one more Update delivers what is left
		r.update()
		if over || ctx.Err() != nil || r.isSuperseded() {
			return
		}
		var lines <-chan textio.Line
		if r.synced && !r.console.Busy() {
			lines = r.lines
		}
		select {
		case line, ok := <-lines:
			r.runLine(line, ok)
		case <-r.session.Arrived():
		case <-frames.C:
		case <-r.session.Done():
		case <-ctx.Done():
		}
	}
}

func (r *runner) update() {
	r.session.Update()
	if !r.synced && r.session.Synced() {
		r.synced = true
		r.out.Event("synced", nil, "")
		r.openInput()
	}
	r.console.Poll()
	if err := r.strictFailure(); err != nil {
		r.stop(err)
	}
}

func (r *runner) strictFailure() error {
	if err := r.console.Failure(); err != nil && r.strict {
		return statusError{fmt.Errorf("stopped by --strict at %w", err), exitFailed}
	}
	return nil
}

// watchSync speaks up if the session's state makes no progress for --timeout. A host that is loading
// a level will still send it, so only a path that cannot carry it is a reason to give up.
func (r *runner) watchSync(ctx context.Context, s *p2pnet.Session) {
	synced, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.OnSync(func(*p2pnet.Snapshot, error) { cancel() })()
	waiting, _ := tool.Watch(synced, s, r.network.timeout)
	<-waiting.Done()
	if synced.Err() != nil || s.Synced() {
		return
	}
	if largest, ok := tool.LargestMessage(synced, s); ok && largest < p2pnet.MaxUnreliable {
		r.stop(fmt.Errorf("the session's state does not arrive: the path drops datagrams that carry more than %d bytes", largest))
	} else if synced.Err() == nil && s.Err() == nil {
		r.out.Warnf("the host has sent nothing of the session's state for %v; still waiting", r.network.timeout)
	}
}
