package sock

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

const (
	maxQueued   = 2048 // datagrams that wait for a slow transport
	closeLinger = 250 * time.Millisecond
)

// portable works on any net.PacketConn. WriteTo may block, so a goroutine
// calls it from a bounded queue.
type portable struct {
	conn net.PacketConn
	udp  *udpSocket // conn, if that is UDP

	buffer   [MaxDatagram + 1]byte // one more shows that a datagram is too long
	received [1]Datagram

	mu    sync.Mutex
	queue Batch

	wake        chan struct{}
	closing     chan struct{}
	drained     chan struct{}
	closed      chan struct{}
	closeCalled atomic.Bool
	panicked    atomic.Pointer[error] // in a write
}

func newPortable(conn net.PacketConn) *portable {
	p := &portable{
		conn:    conn,
		wake:    make(chan struct{}, 1),
		closing: make(chan struct{}),
		drained: make(chan struct{}),
		closed:  make(chan struct{}),
	}
	if udp, ok := conn.(*net.UDPConn); ok {
		p.udp = newUDPSocket(udp)
	}
	go p.writeLoop()
	return p
}

func (p *portable) Read() ([]Datagram, error) {
	for failures := 0; ; {
		n, from, err := p.readOne()
		switch {
		case p.panicked.Load() != nil:
			return nil, *p.panicked.Load()
		case err == nil && n > 0 && n <= MaxDatagram:
			p.received[0] = Datagram{From: from, Data: p.buffer[:n]}
			return p.received[:], nil
		case err == nil:
			failures = 0
		case isFinal(err) || p.isClosing():
			return nil, err
		default:
			failures++
			pauseAfter(failures)
		}
	}
}

func (p *portable) readOne() (int, Addr, error) {
	if p.udp != nil {
		return p.udp.read(p.buffer[:])
	}
	n, from, err := p.conn.ReadFrom(p.buffer[:])
	if err != nil {
		return 0, Addr{}, err
	}
	return n, AddrOf(from), nil
}

func isFinal(err error) bool {
	return errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || guard.IsPanic(err)
}

func (p *portable) isClosing() bool {
	select {
	case <-p.closing:
		return true
	default:
		return false
	}
}

func (p *portable) Write(batch *Batch) {
	if batch.Len() == 0 || p.isClosing() {
		return
	}
	p.mu.Lock()
	for to, packet := range batch.All() {
		if p.queue.Len() >= maxQueued {
			break
		}
		p.queue.Add(to, packet)
	}
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *portable) writeLoop() {
	defer close(p.drained)
	var sending Batch
	for last := false; !last; {
		select {
		case <-p.wake:
		case <-p.closing:
			last = true
		}
		p.mu.Lock()
		sending, p.queue = p.queue, sending
		p.mu.Unlock()
		err := guard.Run(func() {
			for to, packet := range sending.All() {
				p.writeOne(to, packet)
			}
		})
		if err != nil && p.panicked.CompareAndSwap(nil, &err) {
			_ = guard.Run(func() { _ = p.conn.Close() }) // which makes Read report the first panic
		}
		sending.Reset()
	}
}

// writeOne ignores errors: a datagram that cannot be sent is a lost datagram.
func (p *portable) writeOne(to Addr, packet []byte) {
	if p.udp != nil {
		_, _ = p.udp.write(packet, to)
		return
	}
	if addr, err := to.destination(); err == nil {
		_, _ = p.conn.WriteTo(packet, addr)
	}
}

// Close makes later callers wait on a channel, not a lock, so that virtual time can pass meanwhile.
func (p *portable) Close() error {
	if p.closeCalled.Swap(true) {
		<-p.closed
		return net.ErrClosed
	}
	defer close(p.closed)
	close(p.closing)
	select {
	case <-p.drained:
	case <-time.After(closeLinger):
	}
	return p.conn.Close()
}
