package steam

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// A Client is this process's connection to Steam. It is safe for concurrent use.
type Client struct {
	lib                                                    *library
	utils, networkingUtils, messages, friends, matchmaking object

	id          ID
	channel     int32
	packing     packing
	invitations chan Invitation
	searching   chan struct{} // held during a search for lobbies, since Steam keeps the results of only one

	// closing ends at Close, or with a panic as its cause. The workers then finish, and may still call Steam.
	closing context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	finish  func() // lets go of the library, once

	mu       sync.Mutex // held during each call to Steam, and guards what follows
	conn     *Conn
	failures failureList
}

// newClient calls release when it fails, and otherwise at Close.
func newClient(lib *library, config Config, release func()) (*Client, error) {
	c := &Client{
		lib: lib, utils: lib.utils(), networkingUtils: lib.networkingUtils(),
		messages: lib.messages(), friends: lib.friends(), matchmaking: lib.matchmaking(),
		channel: int32(config.Channel), packing: systemPacking(),
		invitations: make(chan Invitation, 1), searching: make(chan struct{}, 1),
		finish: sync.OnceFunc(release),
	}
	user := lib.user()
	if slices.Contains([]object{user, c.utils, c.networkingUtils, c.messages, c.friends, c.matchmaking}, 0) {
		release()
		return nil, errors.New("the Steam client needs an update: it lacks an interface that the library asks for")
	}
	if !lib.loggedOn(user) {
		release()
		return nil, errors.New("the Steam client is offline")
	}
	c.id = lib.steamID(user)
	c.closing, c.stop = context.WithCancelCause(context.Background())
	lib.initRelayAccess(c.networkingUtils) // it takes seconds, which the first connection would otherwise wait for
	return c, nil
}

// ID is the user who is logged in.
func (c *Client) ID() ID { return c.id }

// Close closes the Conn, leaves the lobbies and, after Open, shuts Steam down.
// Close sessions first, so that their goodbyes get out.
func (c *Client) Close() error {
	c.locked(func() { c.stop(net.ErrClosed) })
	c.workers.Wait()
	c.finish()
	return nil
}

// do calls Steam, unless the Client is closed.
func (c *Client) do(f func()) (err error) {
	c.locked(func() {
		err = context.Cause(c.closing)
		if err == nil {
			f()
		}
	})
	return err
}

// locked is do for workers, which Close waits for.
func (c *Client) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// spawn starts a worker. Call it inside do, so that Close cannot miss it.
func (c *Client) spawn(work func()) {
	c.workers.Go(func() {
		if err := guard.Run(work); err != nil {
			c.stop(err)
		}
	})
}
