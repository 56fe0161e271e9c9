package netsim

import (
	"bytes"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	closeWait = 5 * time.Second
	// socketBuffer absorbs the bursts that a delay line releases; the system may grant less.
	socketBuffer = 4 << 20
)

// Wrap impairs a real socket, or any other PacketConn, in each direction. Each
// remote address has a link of its own. The result owns pc: it reads from it
// and closes it.
func Wrap(pc net.PacketConn, link Link) *Conn {
	enlargeBuffers(pc)
	s := &socket{pc: sock.KeepSource(pc)}
	s.conn = newConn(s, link, 0, true)
	go func() {
		s.guard(func() { s.conn.fail(readAll(s.pc, s.conn.in.send)) })
		<-s.conn.in.finish()
		s.conn.inbox.close()
	}()
	return s.conn
}

// Unwrap returns what was passed to [Wrap], or nil for an endpoint of a [Network].
// A session finds a wrapped transport's resolver through it.
func (c *Conn) Unwrap() net.PacketConn {
	if s, ok := c.under.(*socket); ok {
		return s.pc
	}
	return nil
}

// socket is the medium of a wrapped PacketConn.
type socket struct {
	pc   net.PacketConn
	conn *Conn
}

func (s *socket) localAddr() net.Addr { return s.pc.LocalAddr() }

func (s *socket) check(net.Addr) error { return nil }

func (s *socket) transmit(d datagram) {
	s.guard(func() { _, _ = s.pc.WriteTo(d.data, d.remote) }) // the writer has long gone: an error is one more loss
}

func (s *socket) guard(f func()) { s.conn.fail(guard.Run(f)) }

func (s *socket) close(sent <-chan struct{}) error {
	limit := time.NewTimer(closeWait)
	defer limit.Stop()
	select {
	case <-sent:
	case <-limit.C:
		s.conn.out.discard()
	}
	return s.pc.Close()
}

func enlargeBuffers(pc net.PacketConn) {
	if udp, ok := pc.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(socketBuffer)
		_ = udp.SetWriteBuffer(socketBuffer)
	}
}

// readAll hands a copy of each datagram to receive until pc is closed or broken. The
// system's errors pass: it reports a reset when an earlier datagram bounced.
func readAll(pc net.PacketConn, receive func([]byte, net.Addr)) error {
	buf := make([]byte, maxDatagram)
	for failures := 0; ; {
		n, from, err := pc.ReadFrom(buf)
		if err == nil {
			failures = 0
			receive(bytes.Clone(buf[:n]), from)
			continue
		}
		failures++
		_, passing := errors.AsType[syscall.Errno](err)
		switch persistent := failures > 8; {
		case errors.Is(err, net.ErrClosed), guard.IsPanic(err), persistent && !passing:
			return err
		case persistent:
			time.Sleep(10 * ms)
		}
	}
}
