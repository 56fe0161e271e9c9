package relay

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	maxVisitors      = 1024
	maxVisitorsPerIP = 320 // a full session from one place, with room for some to come back
	visitorIdle      = time.Minute
)

// A lease is one port, lent to one host.
type lease struct {
	server *Server
	id     leaseID
	port   uint16
	socket sock.Socket
	// release frees its place in the quota of the address that first registered, even if the host has moved since.
	release func()

	// Guarded by the server's mutex.
	group     groupID
	contest   contest
	refreshed time.Time
	hosting   bool // it is the session's host, and so gets fresh credentials for the heirs

	mu       sync.Mutex
	host     sock.Addr
	visitors map[netip.AddrPort]*visitor
	places   perip.Quota // of the visitors
	in, out  *rate.Limiter
}

// A visitor is an address that has answered a challenge.
type visitor struct {
	addr    sock.Addr
	heard   time.Time
	release func()
}

func newLease(s *Server, id leaseID, group groupID, port uint16, socket sock.Socket) *lease {
	return &lease{
		server: s, id: id, group: group, port: port, socket: socket,
		visitors: make(map[netip.AddrPort]*visitor),
		places:   perip.Quota{Most: maxVisitors, MostPerIP: maxVisitorsPerIP},
		in:       newByteLimiter(s.config.Rate), out: newByteLimiter(s.config.Rate),
	}
}

func (l *lease) hostAddr() sock.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.host
}

func (l *lease) setHostAddr(addr sock.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.host = addr
}

func (l *lease) visitorCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.visitors)
}

// serve carries what visitors send to the host.
func (l *lease) serve() {
	var toHost, challenges sock.Batch
	for {
		datagrams, err := l.socket.Read()
		if err != nil {
			return
		}
		now := time.Now()
		l.mu.Lock()
		for i := range datagrams {
			l.handle(&datagrams[i], now, &toHost, &challenges)
		}
		l.mu.Unlock()
		l.server.control.Write(&toHost)
		l.socket.Write(&challenges)
		toHost.Reset()
		challenges.Reset()
	}
}

func (l *lease) handle(d *sock.Datagram, now time.Time, toHost, challenges *sock.Batch) {
	from := withoutZone(d.From.Key.IP)
	switch k, v := kind(d.Data[0]), l.visitors[from]; {
	case k < wire.FirstOurs || k == wire.RelayChallenge:
		// No player sends these. Answering could make two relays challenge each other for ever.
	case k == wire.RelayAnswer:
		if v == nil && len(d.Data) == wire.RelayChallengeSize && l.server.nonceKey.issued(nonce(d.Data[1:]), l.port, from, now) {
			l.admit(from, d.From, now)
		}
	case v != nil:
		v.addr, v.heard = d.From, now
		framed := appendData(toHost.Tail(), l.id, from, d.Data)
		if len(framed) <= sock.MaxDatagram && l.charge(l.in, len(d.Data), now) {
			toHost.Add(l.host, framed)
		}
	case len(d.Data) >= wire.RelayChallengeSize:
		l.server.count.challenges.Add(1)
		n := l.server.nonceKey.nonceFor(l.port, from, now)
		challenges.Add(d.From, append(append(challenges.Tail(), wire.RelayChallenge), n[:]...))
	}
}

// withoutZone gives the address as the host will name it.
func withoutZone(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().WithZone(""), addr.Port())
}

func (l *lease) admit(from netip.AddrPort, addr sock.Addr, now time.Time) {
	if release, ok := l.places.Take(from.Addr()); ok {
		l.visitors[from] = &visitor{addr: addr, heard: now, release: release}
	}
}

// routeOut lets the host send only to addresses that have proved they want it.
func (l *lease) routeOut(to netip.AddrPort, size int, now time.Time) (sock.Addr, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := l.visitors[to]
	if v == nil || !l.charge(l.out, size, now) {
		return sock.Addr{}, false
	}
	return v.addr, true
}

// charge counts a datagram as forwarded, or as over the rate. The last quarter of a
// burst is kept for small datagrams, so that play goes on beside a transfer.
func (l *lease) charge(limiter *rate.Limiter, size int, now time.Time) bool {
	count := &l.server.count
	reserved := size > sock.MaxDatagram/2 && limiter.TokensAt(now) < float64(size+limiter.Burst()/4)
	if reserved || !limiter.AllowN(now, size) {
		count.limited.Add(1)
		return false
	}
	count.packets.Add(1)
	count.bytes.Add(uint64(size))
	return true
}

func (l *lease) forgetIdleVisitors(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for from, v := range l.visitors {
		if now.Sub(v.heard) > visitorIdle {
			delete(l.visitors, from)
			v.release()
		}
	}
}

// newByteLimiter limits bytes a second, and allows a quarter of a second's worth at once.
func newByteLimiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), max(perSecond/4, 2*sock.MaxDatagram))
}
