package bluetooth

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/deadline"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	// queueLength is short because the link is slow. Past it datagrams are dropped, as on UDP, and the session slows down.
	queueLength = 32
	// freshLength is how many of the datagrams that waited for a connection are still worth sending.
	freshLength = 4

	maxCallers = 4  // channels from one adapter
	maxDialled = 16 // adapters that are connected, being dialled or waiting to be dialled again

	dialTimeout = 6 * time.Second
	firstRedial = 100 * time.Millisecond
	lastRedial  = 3 * time.Second  // longer than Linux keeps an unused link, so that a broken one is replaced
	idleTimeout = 15 * time.Second // a session sends twice a second, so nobody is using the channel
	closeLinger = 250 * time.Millisecond
)

type datagram struct {
	from net.Addr
	data []byte
}

// A conn is a net.PacketConn over an L2CAP channel for each peer. The end
// that dialled a channel dials again if it breaks, and the session carries on.
type conn struct {
	adapter  *Adapter
	tasks    *tasks
	received chan datagram
	deadline deadline.Deadline

	mu     sync.Mutex
	queues map[addr]chan []byte
}

func newConn(a *Adapter) *conn {
	return &conn{adapter: a, tasks: newTasks(a.tasks.ctx), received: make(chan datagram, 256), queues: map[addr]chan []byte{}}
}

func (c *conn) ReadFrom(p []byte) (int, net.Addr, error) {
	d, err := deadline.Receive(&c.deadline, c.received, c.tasks.ctx.Done())
	if cause := context.Cause(c.tasks.ctx); err != nil && guard.IsPanic(cause) {
		err = cause
	}
	return copy(p, d.data), d.from, err
}

// WriteTo never waits. It dials in the background, and a peer that cannot be reached is so much loss.
func (c *conn) WriteTo(p []byte, to net.Addr) (int, error) {
	peer, ok := to.(addr)
	if !ok || len(p) > sock.MaxDatagram {
		return 0, fmt.Errorf("cannot send %d bytes to %v over Bluetooth", len(p), to)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tasks.ctx.Err() != nil {
		return 0, net.ErrClosed
	}
	select {
	case c.queueTo(peer) <- slices.Clone(p):
	default:
	}
	return len(p), nil
}

// queueTo returns nil if there is no way to peer. A caller that has hung up is not called back.
func (c *conn) queueTo(peer addr) chan<- []byte {
	if queue := c.queues[peer]; queue != nil || peer.caller > 0 {
		return queue
	}
	if queue := c.queues[addr{peer.mac, 1}]; queue != nil { // it has called us already
		return queue
	}
	if peer.mac == c.adapter.address || c.dialled() >= maxDialled {
		return nil
	}
	queue := make(chan []byte, queueLength)
	c.queues[peer] = queue
	c.tasks.start(func() { c.keepDialling(peer, queue) })
	return queue
}

func (c *conn) dialled() (count int) {
	for peer := range c.queues {
		if peer.caller == 0 {
			count++
		}
	}
	return count
}

// joiners returns the adapters that have called us.
func (c *conn) joiners() map[mac]bool {
	joiners := map[mac]bool{}
	for peer := range c.queues {
		if peer.caller > 0 {
			joiners[peer.mac] = true
		}
	}
	return joiners
}

// keepDialling connects to peer for as long as the session has something to send to it.
func (c *conn) keepDialling(peer addr, queue chan []byte) {
	for wait := firstRedial; ; wait = min(2*wait, lastRedial) {
		ctx, cancel := context.WithTimeout(c.tasks.ctx, dialTimeout)
		ch, err := c.adapter.radio.dial(ctx, peer.mac, sessionPort)
		cancel()
		if err == nil {
			trim(queue, freshLength)
			if c.carry(ch, peer, queue) {
				wait = firstRedial
			}
		}
		trim(queue, 0)
		if !sleep(c.tasks.ctx, wait) || c.forgetIfUnused(peer) {
			return
		}
	}
}

// trim drops the oldest datagrams. Only the queue's reader may call it.
func trim(queue <-chan []byte, keep int) {
	for len(queue) > keep {
		<-queue
	}
}

func (c *conn) forgetIfUnused(peer addr) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	unused := len(c.queues[peer]) == 0
	if unused {
		delete(c.queues, peer)
	}
	return unused
}

func (c *conn) serve(l listener, release func()) {
	defer release()
	serve(c.tasks.ctx, l, c.admit)
}

func (c *conn) admit(ch channel, from mac) {
	peer, queue := c.addCaller(from)
	if queue == nil {
		_ = ch.Close()
		return
	}
	c.tasks.start(func() {
		defer c.removeCaller(peer)
		c.carry(ch, peer, queue)
	})
}

// addCaller returns no queue if there is no room.
func (c *conn) addCaller(from mac) (addr, chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if joiners := c.joiners(); len(joiners) >= MaxJoiners && !joiners[from] {
		return addr{}, nil
	}
	for peer := (addr{from, 1}); peer.caller <= maxCallers; peer.caller++ {
		if c.queues[peer] == nil {
			c.queues[peer] = make(chan []byte, queueLength)
			c.adapter.full.Store(len(c.joiners()) >= MaxJoiners)
			return peer, c.queues[peer]
		}
	}
	return addr{}, nil
}

func (c *conn) removeCaller(peer addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.queues, peer)
	c.adapter.full.Store(len(c.joiners()) >= MaxJoiners)
}

// carry moves datagrams both ways until the channel breaks or falls silent, or
// the conn closes. It reports whether the peer sent anything.
func (c *conn) carry(ch channel, peer addr, queue <-chan []byte) (answered bool) {
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	context.AfterFunc(ctx, func() { _ = ch.Close() })
	silence := time.AfterFunc(idleTimeout, cut)
	defer silence.Stop()
	// Closing a channel discards what it has not yet sent, and that may be the session's goodbye.
	defer context.AfterFunc(c.tasks.ctx, func() { time.AfterFunc(closeLinger, cut) })()

	written := make(chan struct{})
	c.tasks.start(func() {
		defer close(written)
		defer cut()
		write(ctx, ch, queue)
	})
	buf := make([]byte, sock.MaxDatagram)
	for {
		n, err := ch.Read(buf)
		if err != nil {
			break
		}
		answered = true
		silence.Reset(idleTimeout)
		select {
		case c.received <- datagram{peer, slices.Clone(buf[:n])}:
		default:
		}
	}
	cut()
	<-written
	return answered
}

func write(ctx context.Context, ch channel, queue <-chan []byte) {
	for {
		select {
		case data := <-queue:
			if _, err := ch.Write(data); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// Resolve implements p2pnet.Resolver.
func (c *conn) Resolve(target string) (net.Addr, error) {
	peer, err := parseTarget(target)
	if err != nil {
		return nil, err
	}
	return peer, nil
}

func (c *conn) LocalAddr() net.Addr { return c.adapter.Addr() }

func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

func (c *conn) SetReadDeadline(t time.Time) error {
	c.deadline.Set(t)
	return nil
}

// SetWriteDeadline does nothing, since writes never wait.
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) Close() error {
	c.mu.Lock()
	c.tasks.cancel(nil) // under the lock, so that WriteTo starts no task after the wait below
	c.mu.Unlock()
	c.tasks.stop()
	return nil
}
