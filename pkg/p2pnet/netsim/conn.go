package netsim

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// Conn is a net.PacketConn behind a simulated link. It is safe for concurrent use.
type Conn struct {
	under    medium
	out, in  *line
	inbox    *inbox
	closed   atomic.Bool
	panicked atomic.Pointer[error] // in the wrapped socket
}

var _ net.PacketConn = (*Conn)(nil)

// medium is what lies beyond the link: a real socket or a place on a Network.
type medium interface {
	localAddr() net.Addr
	// check refuses an address that transmit could not use.
	check(to net.Addr) error
	transmit(datagram)
	// close may wait for sent, which closes when the last datagram has been transmitted.
	close(sent <-chan struct{}) error
}

func newConn(under medium, link Link, stream uint64, perPath bool) *Conn {
	c := &Conn{under: under, inbox: newInbox()}
	c.out = newLine(link, 2*stream, perPath, under.transmit)
	c.in = newLine(link, 2*stream+1, perPath, c.inbox.put)
	return c
}

// SetLink impairs what this endpoint sends and, separately, what it receives, so
// a round trip takes twice the Delay. Datagrams already under way keep their fate.
func (c *Conn) SetLink(link Link) { c.SetSchedule(Schedule{{Up: link, Down: link}}) }

// SetSchedule is SetLink for a path that differs by direction or changes over time.
// Either replaces the phases that are still to come.
func (c *Conn) SetSchedule(s Schedule) {
	up, down := s.changes()
	c.out.setChanges(up)
	c.in.setChanges(down)
}

// ReadFrom waits for the next datagram. Like UDP, it cuts one that is longer than p.
func (c *Conn) ReadFrom(p []byte) (int, net.Addr, error) {
	d, err := c.inbox.take()
	if cause := c.panicked.Load(); cause != nil {
		err = *cause
	}
	if err != nil {
		return 0, nil, c.opError("read", err)
	}
	return copy(p, d.data), d.remote, nil
}

// fail makes reads report err if that is a caught panic, which ends the session that reads.
func (c *Conn) fail(err error) {
	if guard.IsPanic(err) {
		cause := err // a copy, so that only a panic costs an allocation
		c.panicked.CompareAndSwap(nil, &cause)
		c.inbox.close()
	}
}

// WriteTo sends a copy of p. It never blocks, and does not report a lost datagram.
func (c *Conn) WriteTo(p []byte, to net.Addr) (int, error) {
	var err error
	switch {
	case c.closed.Load():
		err = net.ErrClosed
	case to == nil:
		err = errors.New("missing address")
	case len(p) > maxDatagram:
		err = errors.New("message too long")
	default:
		err = c.under.check(to)
	}
	if err != nil {
		return 0, c.opError("write", err)
	}
	if udp, ok := to.(*net.UDPAddr); ok { // the caller may reuse it while the datagram waits
		to = &net.UDPAddr{IP: slices.Clone(udp.IP), Port: udp.Port, Zone: udp.Zone}
	}
	c.out.send(bytes.Clone(p), to)
	return len(p), nil
}

// Close ends the endpoint. What it has sent still arrives: a wrapped socket
// stays open, and Close waits, until that has left or 5 s have passed.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return c.opError("close", net.ErrClosed)
	}
	c.in.discard()
	c.inbox.close()
	return c.under.close(c.out.finish())
}

// LocalAddr returns the endpoint's address.
func (c *Conn) LocalAddr() net.Addr { return c.under.localAddr() }

// SetDeadline is SetReadDeadline, since writes never block.
func (c *Conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetReadDeadline makes current and later reads fail once t has passed. Zero means never.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.inbox.deadline.Set(t)
	return nil
}

// SetWriteDeadline does nothing, since writes never block.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

func (c *Conn) opError(op string, err error) error {
	local := c.LocalAddr()
	return &net.OpError{Op: op, Net: "netsim", Source: local, Err: err}
}
