package relay

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/lookup"
)

// Config names the relay that a host registers with.
type Config struct {
	// Addr is HOST or HOST:PORT, with [DefaultPort] if there is none.
	Addr string
	// Token is the relay's token, if it has one.
	Token string
	// Seed is a long random secret from which the port follows, so that a restarted host gets the same code
	// unless the relay has lent that port to another meanwhile. By default it derives from the session's identity.
	// Sessions that run at once with one identity keep their codes apart only if each has a Seed of its own.
	Seed string
	// OnChange, if set, runs inside the session's Update when the port is lost,
	// with the cause, and when it is held again, with nil. The port, and so
	// the session's code, changes only if the relay cannot lend the same one.
	OnChange func(addr netip.AddrPort, err error)
}

// A Client is a host's port on a relay. It ends with its session.
type Client struct {
	link   *link
	detach func()
}

// Register gets a public port for the session and puts it into the session's
// code and invite. It tries each address of the relay's name, and gives up with
// [p2pnet.ErrNoAnswer] after 5 s, or later if there are several; ctx bounds only
// this first registration. From then on the port is kept in the background, also
// across restarts of the relay.
func Register(ctx context.Context, s *p2pnet.Session, config Config) (*Client, error) {
	servers, err := lookup.Server(ctx, config.Addr, DefaultPort)
	if err != nil {
		return nil, fmt.Errorf("relay: %w", err)
	}
	l, err := newApplicant(s, config).apply(ctx, servers)
	if err != nil {
		return nil, fmt.Errorf("relay %w", err)
	}

	var heirs heirs
	told := l.status()
	detach := s.OnUpdate(func() {
		heirs.offer(s, l)
		now := l.status()
		if now.public == told.public && (now.err == nil) == (told.err == nil) {
			return
		}
		told = now
		if config.OnChange != nil && s.Err() == nil {
			config.OnChange(now.public, now.err)
		}
	})
	return &Client{link: l, detach: detach}, nil
}

// Addr returns the public address at which joiners reach the session.
func (c *Client) Addr() netip.AddrPort { return c.link.status().public }

// Close gives the port back and takes it out of the session's code. Peers that
// have no other path are cut off. Closing the session does this too.
func (c *Client) Close() error {
	c.detach()
	c.link.close()
	return nil
}
