package ws

import (
	"net"
	"net/netip"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
)

// A quota caps connections, in all and from each IP address. It is safe for concurrent use.
type quota struct {
	most, mostPerIP int

	mu    sync.Mutex
	total int
	perIP map[netip.Prefix]int
}

func newQuota(most, mostPerIP int) *quota {
	return &quota{most: most, mostPerIP: mostPerIP, perIP: make(map[netip.Prefix]int)}
}

// take counts a connection until release is called, unless it is one too many.
func (q *quota) take(from netip.AddrPort) (release func(), ok bool) {
	network := perip.Network(from.Addr())
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.most || q.perIP[network] >= q.mostPerIP {
		return nil, false
	}
	q.total++
	q.perIP[network]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.total--
		q.perIP[network]--
		if q.perIP[network] == 0 {
			delete(q.perIP, network)
		}
	}), true
}

// A quotaListener hangs up on connections past its quota, so it also counts those that never send a request.
type quotaListener struct {
	net.Listener
	quota *quota
}

func (l quotaListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if release, ok := l.quota.take(originOf(conn.RemoteAddr().String())); ok {
			return countedConn{conn, release}, nil
		}
		_ = conn.Close() // nothing was written to it
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// originOf returns the zero address for one that is not IP, as behind a Unix socket.
func originOf(remoteAddr string) netip.AddrPort {
	origin, _ := netip.ParseAddrPort(remoteAddr)
	return origin
}
