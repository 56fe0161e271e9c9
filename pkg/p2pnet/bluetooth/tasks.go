package bluetooth

import (
	"context"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// tasks are goroutines that end together. A panic in one ends them all, as the cause of ctx.
type tasks struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
}

func newTasks(parent context.Context) *tasks {
	t := &tasks{}
	t.ctx, t.cancel = context.WithCancelCause(parent)
	return t
}

func (t *tasks) start(f func()) {
	t.running.Go(func() {
		if err := guard.Run(f); err != nil {
			t.cancel(err)
		}
	})
}

func (t *tasks) stop() {
	t.cancel(nil)
	t.running.Wait()
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// notify leaves a signal in c, which has room for one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
