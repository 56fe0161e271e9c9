package sock

import (
	"net"
	"net/netip"
	"sync"
)

const maxArrivals = 4096 // senders in each half of an arrivals table

// An arrivals table keeps [Addr.Local] for each recent sender, while its datagrams pass through
// code that knows only a net.Addr. It is safe for concurrent use.
type arrivals struct {
	mu           sync.Mutex
	newer, older map[netip.AddrPort]netip.Addr
}

func (a *arrivals) note(from Addr) {
	if !from.Local.IsValid() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.newer == nil || len(a.newer) >= maxArrivals {
		a.newer, a.older = map[netip.AddrPort]netip.Addr{}, a.newer
	}
	a.newer[from.Key.IP] = from.Local
}

// restore is [AddrOf], with the local address that was noted.
func (a *arrivals) restore(to net.Addr) Addr {
	addr := AddrOf(to)
	a.mu.Lock()
	defer a.mu.Unlock()
	local, ok := a.newer[addr.Key.IP]
	if !ok {
		local = a.older[addr.Key.IP]
	}
	addr.Local = local
	return addr
}

// KeepSource returns a connection that answers each sender from the address at which its latest
// datagram arrived. That is conn itself, unless it is a UDP socket on several addresses.
// One goroutine may read the result.
func KeepSource(conn net.PacketConn) net.PacketConn {
	udp, ok := conn.(*net.UDPConn)
	if !ok {
		return conn
	}
	socket := newUDPSocket(udp)
	if !socket.wildcard {
		return conn
	}
	return &sourceKeeper{PacketConn: conn, socket: socket}
}

type sourceKeeper struct {
	net.PacketConn
	socket   *udpSocket
	arrivals arrivals
	writing  sync.Mutex
}

func (k *sourceKeeper) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := k.socket.read(p)
	if err != nil {
		return 0, nil, err
	}
	k.arrivals.note(from)
	return n, from.Net(), nil
}

func (k *sourceKeeper) WriteTo(p []byte, to net.Addr) (int, error) {
	k.writing.Lock()
	defer k.writing.Unlock()
	return k.socket.write(p, k.arrivals.restore(to))
}
