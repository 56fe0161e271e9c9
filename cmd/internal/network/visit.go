package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/watchdog"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A Visit is a session that this program has joined.
type Visit struct {
	*p2pnet.Session
	Target  string
	Timeout time.Duration

	out        *ui.Output
	transports []net.PacketConn
}

// Leave says goodbye, but does not wait long for a link that is stuck: a tool has
// either seen its work done by now, or given up on it.
func (v *Visit) Leave() {
	defer time.AfterFunc(time.Second, func() { closeAll(v.transports...) }).Stop()
	_ = v.Close()
}

// Work runs f with a context that ends when nothing has got through for --timeout.
func (v *Visit) Work(ctx context.Context, f func(ctx context.Context, progress func()) error) error {
	ctx, dog := watchdog.Watch(ctx, v.Session, v.Timeout)
	defer dog.Stop()
	err := dog.Explain(f(ctx, dog.Progress))
	if _, stalled := errors.AsType[*watchdog.StallError](err); stalled {
		err = problem.Hint(err, "the host may be busy or gone, or the path may drop large datagrams; \"p2pnet doctor %s\" tests that", v.Target)
		return problem.Hint(err, "--timeout sets how long to wait")
	}
	return err
}

// JoinAsTool joins without a player's slot, and asks for no snapshot until Sync.
func (n *Options) JoinAsTool(ctx context.Context, target string) (*Visit, error) {
	config := p2pnet.Config{Tool: true, ManualSync: true}
	if err := n.Configure(&config); err != nil {
		return nil, err
	}
	return n.Join(ctx, target, config)
}

// KeepUpdating drains what others send to a tool, which would otherwise hold them up.
func (v *Visit) KeepUpdating() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = v.Run(ctx) // the command sees the session's end for itself
	}()
	return func() {
		cancel()
		<-done
	}
}

// CheckSize refuses a payload before anything of it is sent.
func (v *Visit) CheckSize(channel p2pnet.Channel, size int) error {
	limit := p2pnet.MaxUnreliable
	if channel == p2pnet.ReliableOrdered {
		limit = v.Limits().Message
	}
	if size <= limit {
		return nil
	}
	err := problem.Usagef("%d bytes is too large: the limit on the %v channel is %d bytes (%s)", size, channel, limit, ui.Size(limit))
	if channel != p2pnet.ReliableOrdered {
		return problem.Hint(err, "--channel reliable takes up to %s", ui.Size(v.Limits().Message))
	}
	return fmt.Errorf("%w; nothing was sent", err)
}

// Ended tells why the session is over, and returns the command's outcome.
func (v *Visit) Ended() error {
	err := Outcome(v.Session)
	if end, ok := errors.AsType[*p2pnet.DisconnectError](v.Err()); ok && err == nil {
		v.out.EndLive()
		if end.Message == "" {
			v.out.Logf("The host ended the session.")
		} else {
			v.out.Logf("Disconnected: %s.", end.Message)
		}
	}
	return err
}
