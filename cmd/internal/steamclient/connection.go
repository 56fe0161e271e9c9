//go:build steam

package steamclient

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/steam"
)

// connection is opened at its first use, and lasts until the program ends.
type connection struct {
	once   sync.Once
	client *steam.Client
	err    error
}

func (o *Options) connect() (*steam.Client, error) {
	o.once.Do(func() { o.client, o.err = steam.Open(steam.Config{Library: o.Library, AppID: o.AppID}) })
	switch {
	case errors.Is(o.err, steam.ErrNoLibrary):
		return nil, problem.Hint(o.err, "name the copy in the Steamworks SDK's redistributable_bin with --steam-lib FILE, or put it beside p2pnet")
	case errors.Is(o.err, steam.ErrNotRunning):
		return nil, problem.Hint(o.err, "start Steam and log in, as the same user of this machine")
	case errors.Is(o.err, steam.ErrNoAppID):
		return nil, problem.Hint(o.err, "give the game's id with --steam-app N; 480 is Valve's for trying things out")
	}
	return o.client, o.err
}

// Close shuts Steam down, if it was used.
func (o *Options) Close() {
	if o.client != nil {
		_ = o.client.Close()
	}
}

// Listen opens the transport for a session.
func (o *Options) Listen(context.Context) (net.PacketConn, error) {
	client, err := o.connect()
	if err != nil {
		return nil, err
	}
	return client.Listen()
}
