package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/tool"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A visit is a session that this program has joined.
type visit struct {
	*p2pnet.Session
	transport io.Closer
	target    string
	timeout   time.Duration
}

// leave says goodbye, but does not wait long for a link that is stuck: a tool has
// either seen its work done by now, or given up on it.
func (v *visit) leave() {
	defer time.AfterFunc(time.Second, func() { _ = v.transport.Close() }).Stop()
	_ = v.Close()
}

// work runs f with a context that ends when nothing has got through for --timeout.
func (v *visit) work(ctx context.Context, f func(ctx context.Context, progress func()) error) error {
	ctx, watchdog := tool.Watch(ctx, v.Session, v.timeout)
	defer watchdog.Stop()
	err := watchdog.Explain(f(ctx, watchdog.Progress))
	if _, stalled := errors.AsType[*tool.StallError](err); stalled {
		err = withHint(err, "the host may be busy or gone, or the path may drop large datagrams; \"p2pnet doctor %s\" tests that", v.target)
		return withHint(err, "--timeout sets how long to wait")
	}
	return err
}

// unfinished turns an interrupt into a failure, for a command whose exit status 0 says that it did its work.
func unfinished(ctx context.Context, err error, before string) error {
	if errors.Is(err, context.Canceled) && !errors.Is(context.Cause(ctx), ui.ErrReaderGone) {
		return errors.New("interrupted before " + before)
	}
	return err
}

// joinAsTool joins without a player's slot, and asks for no snapshot until Sync.
func (n *networkFlags) joinAsTool(ctx context.Context, target string) (*visit, error) {
	config := p2pnet.Config{Tool: true, ManualSync: true}
	if err := n.configure(&config); err != nil {
		return nil, err
	}
	return n.join(ctx, target, config)
}

// keepUpdating drains what others send to a tool, which would otherwise hold them up.
func keepUpdating(s *p2pnet.Session) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.Run(ctx) // the command sees the session's end for itself
	}()
	return func() {
		cancel()
		<-done
	}
}

// checkSize refuses a payload before anything of it is sent.
func checkSize(s *p2pnet.Session, channel p2pnet.Channel, size int) error {
	limit := p2pnet.MaxUnreliable
	if channel == p2pnet.ReliableOrdered {
		limit = s.Limits().Message
	}
	if size <= limit {
		return nil
	}
	err := usageErrorf("%d bytes is too large: the limit on the %v channel is %d bytes (%s)", size, channel, limit, ui.Size(limit))
	if channel != p2pnet.ReliableOrdered {
		return withHint(err, "--channel reliable takes up to %s", ui.Size(s.Limits().Message))
	}
	return fmt.Errorf("%w; nothing was sent", err)
}

// toolEnd tells why a probe's session is over, and returns the command's outcome.
func toolEnd(out *ui.Output, s *p2pnet.Session) error {
	err := sessionEnd(s)
	if end, ok := errors.AsType[*p2pnet.DisconnectError](s.Err()); ok && err == nil {
		out.EndLive()
		if end.Message == "" {
			out.Logf("The host ended the session.")
		} else {
			out.Logf("Disconnected: %s.", end.Message)
		}
	}
	return err
}
