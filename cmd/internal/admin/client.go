package admin

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// mostOutput bounds what a host can make its admin hold.
const mostOutput = 256 << 20

// A client is the admin's end. It updates its session only while it waits, so it belongs to one goroutine.
type client struct {
	session *p2pnet.Session
	timeout time.Duration // for the answer to a call
	result  output        // of the line that is running
}

// A commandError says that a line has reached the host, and failed there.
type commandError string

func (e commandError) Error() string { return string(e) }

// logIn proves the token, and has the host prove it too.
func logIn(ctx context.Context, s *p2pnet.Session, token string, timeout time.Duration) (*client, error) {
	s.Update()
	c := &client{session: s, timeout: timeout}
	if err := outputEvent.On(s, c.onOutput); err != nil {
		return nil, err
	}
	host, _ := s.Peer(s.HostID())
	hash, _ := tap.HandshakeHash(s, uint32(host.ID)) // without a link, the call fails
	k := newKey(token, host.Key)
	proof, err := call(ctx, c, loginCall, k.proof(asAdmin, hash))
	if refused, ok := errors.AsType[*p2pnet.RemoteError](err); ok {
		return nil, problem.Mark(fmt.Errorf("refused by the host: %s", refused.Message), problem.Refusal)
	}
	switch {
	case errors.Is(err, p2pnet.ErrNoHandler):
		return nil, problem.Hint(problem.Mark(errors.New("the host has no admin"), problem.Refusal), "start it with --admin-token")
	case err != nil:
		return nil, err
	case !hmac.Equal(proof, k.proof(asHost, hash)):
		return nil, problem.Mark(errors.New("the host does not know the admin token, so it is not yours"), problem.Refusal)
	}
	return c, nil
}

func call[Req, Resp any](ctx context.Context, c *client, which p2pnet.Call[Req, Resp], req Req) (resp Resp, failure error) {
	answered := false
	err := which.Go(c.session, c.session.HostID(), req, c.timeout, func(r Resp, err error) { resp, failure, answered = r, err, true })
	if err == nil {
		err = c.wait(ctx, func() bool { return answered })
	}
	switch {
	case err != nil:
		return resp, err
	case errors.Is(failure, context.DeadlineExceeded):
		return resp, fmt.Errorf("the host did not answer within %v", c.timeout)
	}
	return resp, failure
}

func (c *client) wait(ctx context.Context, done func() bool) error {
	s, frames := c.session, time.NewTicker(20*time.Millisecond)
	defer frames.Stop()
	for {
		over := s.Err() // read before Update, so that one last Update delivers what is left
		s.Update()
		switch {
		case done():
			return nil
		case over != nil:
			return over
		}
		select {
		case <-s.Arrived():
		case <-frames.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *client) onOutput(_ p2pnet.PeerID, piece output) {
	switch {
	case c.result.Done:
	case len(c.result.Data) > mostOutput:
		c.result = output{Done: true, Error: fmt.Sprintf("the output is longer than %d MiB", mostOutput>>20)}
	default:
		c.result = output{append(c.result.Data, piece.Data...), piece.Done, piece.Error}
	}
}

// run returns what a line has printed on the host, also with a commandError.
func (c *client) run(ctx context.Context, r request) ([]byte, error) {
	if len(r.Line) > longestLine {
		return nil, commandError(fmt.Sprintf("the line is longer than %d KiB", longestLine>>10))
	}
	c.result = output{}
	if _, err := call(ctx, c, runCall, r); err != nil {
		return nil, err
	}
	if err := c.wait(ctx, func() bool { return c.result.Done }); err != nil {
		return nil, err
	}
	if c.result.Error != "" {
		return c.result.Data, commandError(c.result.Error)
	}
	return c.result.Data, nil
}
