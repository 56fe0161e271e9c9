package sock

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/p2pnet/p2pnet/internal/detour"
)

// reroutable is a Socket that can be put behind a wrapper while it is in use.
type reroutable struct {
	inner      *innerConn
	wrapped    atomic.Pointer[portable]
	handedOver bool // the wrapper reads the socket; only Read uses this
}

func newReroutable(conn *detour.Conn) *reroutable {
	r := &reroutable{inner: &innerConn{
		PacketConn: conn.Unwrap(), socket: New(conn.Unwrap()), handover: make(chan []Datagram, 1), closed: make(chan struct{}),
	}}
	conn.Adopt(func(wrap detour.Wrapper) {
		select {
		case <-r.inner.closed: // a wrapper would never be closed
		default:
			r.wrapped.Store(newPortable(wrap(r.inner)))
		}
	})
	return r
}

// Read may be waiting on the socket when the wrapper comes. What it then gets is the wrapper's first input.
func (r *reroutable) Read() ([]Datagram, error) {
	if !r.handedOver {
		datagrams, err := r.inner.socket.Read()
		if err != nil || r.wrapped.Load() == nil {
			return datagrams, err
		}
		r.handedOver = true
		r.inner.handover <- datagrams
	}
	return r.wrapped.Load().Read()
}

func (r *reroutable) Write(batch *Batch) {
	if wrapped := r.wrapped.Load(); wrapped != nil {
		wrapped.Write(batch)
	} else {
		r.inner.socket.Write(batch)
	}
}

func (r *reroutable) Close() error {
	if wrapped := r.wrapped.Load(); wrapped != nil {
		return wrapped.Close()
	}
	return r.inner.Close()
}

// innerConn is what a wrapper gets. It reads through the Socket, because the kernel may by now be joining datagrams.
type innerConn struct {
	net.PacketConn
	socket   Socket
	arrivals arrivals

	handover chan []Datagram
	reading  bool // the handover has come
	unread   []Datagram

	writing sync.Mutex
	batch   Batch

	closing sync.Once
	closed  chan struct{}
}

func (c *innerConn) ReadFrom(p []byte) (n int, from net.Addr, err error) {
	if !c.reading {
		select {
		case c.unread = <-c.handover:
			c.reading = true
		case <-c.closed:
			return 0, nil, net.ErrClosed
		}
	}
	for len(c.unread) == 0 {
		if c.unread, err = c.socket.Read(); err != nil {
			return 0, nil, err
		}
	}
	d := c.unread[0]
	c.unread = c.unread[1:]
	c.arrivals.note(d.From)
	return copy(p, d.Data), d.From.Net(), nil
}

func (c *innerConn) WriteTo(p []byte, to net.Addr) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.batch.Reset()
	c.batch.Add(c.arrivals.restore(to), p)
	c.socket.Write(&c.batch)
	return len(p), nil
}

func (c *innerConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.socket.Close()
}
