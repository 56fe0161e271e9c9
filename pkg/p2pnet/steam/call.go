package steam

import (
	"context"
	"errors"
	"time"
)

// callTimeout bounds the wait for Steam's servers.
const callTimeout = 30 * time.Second

// await returns the result of a call. It polls, since after Attach the callback that announces a result goes to the game.
func (c *Client) await(ctx context.Context, pending call, id int32, size int) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errors.New("no answer from Steam's servers"))
	defer cancel()
	result := make([]byte, size)
	failed := pending == 0
	err := c.poll(ctx, func() bool {
		if failed || !c.lib.callCompleted(c.utils, pending, &failed) {
			return failed
		}
		fetched := c.lib.callResult(c.utils, pending, &result[0], int32(size), id, &failed)
		failed = failed || !fetched
		return true
	})
	if err == nil && failed {
		err = errors.New("the request did not reach Steam's servers")
	}
	return result, err
}

// poll calls done, which may call Steam, until it reports true.
func (c *Client) poll(ctx context.Context, done func() bool) error {
	ticker := time.NewTicker(dispatchInterval)
	defer ticker.Stop()
	for {
		var finished bool
		if err := c.do(func() { finished = done() }); err != nil || finished {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
