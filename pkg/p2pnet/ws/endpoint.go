package ws

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/deadline"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

const (
	queueLength = 256 // datagrams that wait, each way; past it, writes are dropped as on UDP
	closeLinger = 250 * time.Millisecond
)

type datagram struct {
	from net.Addr
	data []byte
}

// An endpoint is the half of net.PacketConn that a server and a client share.
type endpoint struct {
	local    net.Addr
	received chan datagram
	deadline deadline.Deadline
	// closing ends at Close or with a panic as its cause, and the connections then have closeLinger to finish.
	closing context.Context
	close   context.CancelCauseFunc
}

func newEndpoint(local net.Addr) *endpoint {
	e := &endpoint{local: local, received: make(chan datagram, queueLength)}
	e.closing, e.close = context.WithCancelCause(context.Background())
	return e
}

// guard runs f, on one of the endpoint's goroutines. A panic closes the endpoint, and ReadFrom reports it to the session.
func (e *endpoint) guard(f func()) {
	if err := guard.Run(f); err != nil {
		e.close(err)
	}
}

// ReadFrom returns the next datagram.
func (e *endpoint) ReadFrom(p []byte) (int, net.Addr, error) {
	d, err := deadline.Receive(&e.deadline, e.received, e.closing.Done())
	if err != nil && guard.IsPanic(context.Cause(e.closing)) {
		err = context.Cause(e.closing)
	}
	return copy(p, d.data), d.from, err
}

// LocalAddr returns this end's address, whose network is "websocket".
func (e *endpoint) LocalAddr() net.Addr { return e.local }

// SetDeadline is SetReadDeadline, since writes never wait.
func (e *endpoint) SetDeadline(t time.Time) error { return e.SetReadDeadline(t) }

// SetReadDeadline bounds the wait of ReadFrom.
func (e *endpoint) SetReadDeadline(t time.Time) error {
	e.deadline.Set(t)
	return nil
}

// SetWriteDeadline does nothing, since writes never wait.
func (e *endpoint) SetWriteDeadline(time.Time) error { return nil }

// enqueue drops the datagram if the queue is full or nil.
func (e *endpoint) enqueue(queue chan<- []byte, p []byte) (int, error) {
	if e.closing.Err() != nil {
		return 0, net.ErrClosed
	}
	select {
	case queue <- append([]byte(nil), p...):
	default:
	}
	return len(p), nil
}

// carry moves datagrams both ways until the connection fails, is silent for
// idle, or the endpoint closes.
func (e *endpoint) carry(conn socket, remote net.Addr, queue <-chan []byte, idle time.Duration) {
	defer conn.abort()
	ctx, cut := context.WithCancel(context.Background())
	silence := time.AfterFunc(idle, cut)
	defer silence.Stop()
	defer context.AfterFunc(e.closing, func() { time.AfterFunc(closeLinger, cut) })()

	var writing sync.WaitGroup
	writing.Go(func() {
		defer cut()
		e.guard(func() { e.write(ctx, conn, queue) })
	})
	for {
		data, err := conn.read(ctx)
		if err != nil {
			break
		}
		silence.Reset(idle)
		select {
		case e.received <- datagram{from: remote, data: data}:
		case <-e.closing.Done():
		case <-ctx.Done():
		}
	}
	cut()
	writing.Wait()
}

func (e *endpoint) write(ctx context.Context, conn socket, queue <-chan []byte) {
	for {
		select {
		case data := <-queue:
			if conn.write(ctx, data) != nil {
				return
			}
		case <-ctx.Done():
			return
		case <-e.closing.Done():
			if len(queue) == 0 {
				conn.finish(ctx)
				return
			}
		}
	}
}
