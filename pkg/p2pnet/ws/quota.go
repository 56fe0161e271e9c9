package ws

import (
	"net"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
)

// A quotaListener hangs up on connections past its quota, so it also counts those that never send a request.
type quotaListener struct {
	net.Listener
	quota   *perip.Quota
	proxies proxies
	proxied *perip.Quota // for the proxies, whose connections are many players'
}

func (l quotaListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		ip, quota := originOf(conn.RemoteAddr().String()).Addr(), l.quota
		if l.proxies.contain(ip) {
			quota = l.proxied
		}
		release, ok := quota.Take(ip)
		if ok {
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
