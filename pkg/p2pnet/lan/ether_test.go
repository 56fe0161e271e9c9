package lan

import (
	"net"
	"net/netip"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// ether is an in-memory broadcast network.
type ether struct {
	mu    sync.Mutex
	ports []*etherPort
	apart func(a, b netip.Addr) bool
}

type etherPort struct {
	ether  *ether
	ip     netip.Addr
	inbox  chan simDatagram
	closed chan struct{}
}

func (e *ether) attach(ip netip.Addr) *etherPort {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := &etherPort{ether: e, ip: ip, inbox: make(chan simDatagram, 64), closed: make(chan struct{})}
	e.ports = append(e.ports, p)
	return p
}

func (e *ether) separate(apart func(a, b netip.Addr) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.apart = apart
}

func (p *etherPort) Send(datagram []byte) {
	e := p.ether
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, other := range e.ports {
		if e.apart != nil && e.apart(p.ip, other.ip) {
			continue
		}
		select {
		case other.inbox <- simDatagram{from: p.ip, data: datagram}:
		default:
		}
	}
}

func (p *etherPort) Receive(buf []byte) (int, discovery.Origin, error) {
	select {
	case d := <-p.inbox:
		return copy(buf, d.data), discovery.Origin{IP: d.from}, nil
	case <-p.closed:
		return 0, discovery.Origin{}, net.ErrClosed
	}
}

func (p *etherPort) Traits() discovery.Traits { return discovery.Traits{} }

func (p *etherPort) Maintain() {}

func (p *etherPort) Close() { close(p.closed) }
