package ws

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	clientIdle  = 10 * time.Second // a host sends twice a second, so the connection is dead
	dialTimeout = 5 * time.Second
	firstRedial = 100 * time.Millisecond
	lastRedial  = 2 * time.Second
)

// A Conn is a joiner's net.PacketConn to one host. If its connection breaks,
// it dials again until it is closed, and the session carries on.
type Conn struct {
	*endpoint
	url    string
	config Config
	remote *addr
	queue  chan []byte
	done   chan struct{}
}

// Dial connects to a ws:// or wss:// URL. Put the result first in
// Config.Transports, and Join the same URL. The error wraps
// p2pnet.ErrBadTarget if the URL is malformed.
func Dial(ctx context.Context, target string, config Config) (*Conn, error) {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Hostname() == "" {
		return nil, fmt.Errorf("%w: %q is not like ws://HOST:PORT or wss://HOST/PATH", p2pnet.ErrBadTarget, target)
	}
	c := &Conn{
		endpoint: newEndpoint(&addr{name: "websocket"}),
		url:      u.String(),
		config:   config,
		remote:   &addr{name: u.Redacted()},
		queue:    make(chan []byte, queueLength),
		done:     make(chan struct{}),
	}
	conn, err := dial(ctx, c.url, c.config)
	if err != nil {
		c.close(nil)
		return nil, fmt.Errorf("connecting to %v: %w", c.remote, err)
	}
	go func() {
		defer close(c.done)
		c.guard(func() { c.run(conn) })
	}()
	return c, nil
}

func (c *Conn) run(conn socket) {
	for conn != nil {
		c.carry(conn, c.remote, c.queue, clientIdle)
		conn = c.redial()
	}
}

// redial returns nil once the Conn is closed.
func (c *Conn) redial() socket {
	for wait := firstRedial; ; wait = min(2*wait, lastRedial) {
		select {
		case <-c.closing.Done():
			return nil
		case <-time.After(wait):
		}
		ctx, cancel := context.WithTimeout(c.closing, dialTimeout)
		conn, err := dial(ctx, c.url, c.config)
		cancel()
		if err == nil {
			for len(c.queue) > 0 {
				<-c.queue // stale by now: the session resends what still matters
			}
			return conn
		}
	}
}

// Resolve implements p2pnet.Resolver: whatever the target, it is the host that was dialled.
func (c *Conn) Resolve(string) (net.Addr, error) { return c.remote, nil }

// WriteTo queues a datagram for the host. It is dropped if the connection is far behind.
func (c *Conn) WriteTo(p []byte, to net.Addr) (int, error) {
	if to.String() != c.remote.name {
		return 0, fmt.Errorf("a WebSocket to %v cannot reach %v", c.remote, to)
	}
	return c.enqueue(c.queue, p)
}

// Close gives queued datagrams a moment to leave, and ends the connection.
func (c *Conn) Close() error {
	c.close(nil)
	<-c.done
	return nil
}
