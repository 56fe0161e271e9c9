// Package sock adapts any net.PacketConn to batched reads and writes with
// comparable addresses. A *net.UDPConn on Linux gets a fast path.
package sock

import (
	"net"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/internal/detour"
)

// MaxDatagram is the longest datagram that is sent or accepted.
const MaxDatagram = 1200

// kernelBuffer absorbs bursts. The kernel spends it only on queued datagrams.
const kernelBuffer = 4 << 20

// A Key identifies a remote address on one socket.
type Key struct {
	IP   netip.AddrPort // for a *net.UDPAddr; never IPv4-mapped
	Name string         // for any other net.Addr
}

// An Addr is where a datagram came from or goes.
type Addr struct {
	Key Key
	// Local is the address that a datagram arrived on, if the socket has
	// several. An answer must leave from it to pass the sender's NAT.
	Local netip.Addr
	// Other is the original address, unless that is a *net.UDPAddr.
	Other net.Addr
}

// AddrOf converts a transport's address.
func AddrOf(addr net.Addr) Addr {
	switch addr := addr.(type) {
	case nil:
		return Addr{}
	case *net.UDPAddr:
		return AddrOfIP(addr.AddrPort())
	default:
		return Addr{Key: Key{Name: addr.String()}, Other: addr}
	}
}

// AddrOfIP converts a UDP address.
func AddrOfIP(addr netip.AddrPort) Addr {
	return Addr{Key: Key{IP: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())}}
}

// Net is the reverse of [AddrOf].
func (a Addr) Net() net.Addr {
	if a.Other != nil {
		return a.Other
	}
	return net.UDPAddrFromAddrPort(a.Key.IP)
}

// String returns the address as its transport prints it.
func (a Addr) String() string {
	if a.Other != nil {
		return a.Key.Name
	}
	return a.Key.IP.String()
}

// A Datagram is one received datagram.
type Datagram struct {
	From Addr
	Data []byte
}

// A Socket moves datagrams in batches.
type Socket interface {
	// Read blocks for at least one datagram of 1 to MaxDatagram bytes. The
	// data is writable, and valid until the next Read. Passing errors are
	// skipped: an error means closed for good. One goroutine may call it.
	Read() ([]Datagram, error)
	// Write sends a batch, which it neither keeps nor resets. It drops
	// datagrams rather than block. Any goroutine may call it.
	Write(*Batch)
	// Close gives queued writes a moment to leave, and closes the connection.
	Close() error
}

// An Interrupter is a Socket for a reader in a hurry, whose Read can be cut short.
type Interrupter interface {
	// ReadSoon is Read for a caller that expects an answer at once. It may poll briefly before it sleeps.
	ReadSoon() ([]Datagram, error)
	// Interrupt makes the current or the next Read return no datagram and no error.
	Interrupt()
}

// New takes over conn.
func New(conn net.PacketConn) Socket {
	if conn, ok := conn.(*detour.Conn); ok {
		return newReroutable(conn)
	}
	_ = conn.SetDeadline(time.Time{}) // not every transport has deadlines
	if udp, ok := conn.(*net.UDPConn); ok {
		growBuffer(udp.SetReadBuffer)
		growBuffer(udp.SetWriteBuffer)
		if fast := newFast(udp); fast != nil {
			return fast
		}
	}
	return newPortable(conn)
}

// growBuffer settles for less where the system refuses a size instead of capping it.
func growBuffer(set func(bytes int) error) {
	for size := kernelBuffer; size >= kernelBuffer/16; size /= 2 {
		if set(size) == nil {
			return
		}
	}
}

// pauseAfter keeps a socket that fails at every read from taking a whole core,
// without slowing one that reports a burst of resets.
func pauseAfter(failures int) {
	switch {
	case failures > 1024:
		time.Sleep(50 * time.Millisecond)
	case failures > 64:
		time.Sleep(time.Millisecond)
	}
}
