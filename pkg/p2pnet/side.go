package p2pnet

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/deadline"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// sideQueue is how many datagrams a side connection holds before it drops, as a socket's buffer would.
const sideQueue = 2048

// SideConn shares the session's socket with another protocol, such as STUN or the relay's, so
// that both pass a router by the same mapping. It reads the datagrams whose first byte is below 0x40
// and that accept, which must be quick, returns true for. Closing it leaves the socket open.
func (s *Session) SideConn(accept func(datagram []byte) bool) net.PacketConn {
	c := &sideConn{session: s, accept: accept, queue: make(chan sock.Datagram, sideQueue), closed: make(chan struct{})}
	over := get(s, func(core *core) bool {
		c.socket, s.sides = s.first.socket, append(slices.Clone(s.sides), c)
		return core.life.phase == phaseDone
	})
	if over {
		_ = c.Close() // never fails
	}
	return c
}

type sideConn struct {
	session  *Session
	socket   sock.Socket
	accept   func([]byte) bool
	queue    chan sock.Datagram
	deadline deadline.Deadline
	closing  sync.Once
	closed   chan struct{}

	mu  sync.Mutex
	out sock.Batch
}

func offerToSides(sides []*sideConn, datagrams []sock.Datagram) {
	for _, d := range datagrams {
		for _, c := range sides {
			if d.Data[0] >= wire.FirstOurs || c.accept != nil && !c.accept(d.Data) {
				continue
			}
			select {
			case c.queue <- sock.Datagram{From: d.From, Data: bytes.Clone(d.Data)}:
			default:
			}
		}
	}
}

func (c *sideConn) ReadFrom(p []byte) (int, net.Addr, error) {
	d, err := deadline.Receive(&c.deadline, c.queue, c.closed)
	if err != nil {
		return 0, nil, err
	}
	return copy(p, d.Data), d.From.Net(), nil
}

func (c *sideConn) WriteTo(p []byte, addr net.Addr) (int, error) {
	select {
	case <-c.closed:
		return 0, net.ErrClosed
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.Add(sock.AddrOf(addr), p)
	c.socket.Write(&c.out)
	c.out.Reset()
	return len(p), nil
}

func (c *sideConn) Close() error {
	c.closing.Do(func() {
		close(c.closed)
		s := c.session
		s.do(func(*core) {
			s.sides = slices.DeleteFunc(slices.Clone(s.sides), func(other *sideConn) bool { return other == c })
		})
	})
	return nil
}

func (c *sideConn) LocalAddr() net.Addr { return c.session.localAddr }

func (c *sideConn) SetReadDeadline(t time.Time) error {
	c.deadline.Set(t)
	return nil
}

func (c *sideConn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline has nothing to do: a write never blocks.
func (c *sideConn) SetWriteDeadline(time.Time) error { return nil }
