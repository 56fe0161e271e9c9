package netsim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/netif"
)

const (
	maxClients = 1024
	clientIdle = 2 * time.Minute
)

// Counters are the running totals of one direction.
type Counters struct {
	// Packets and Bytes count the datagrams offered to the link, and their payloads.
	Packets, Bytes uint64
	// Dropped counts those that were lost, too large, or met a full queue.
	Dropped uint64
	// Duplicated counts those that arrive twice.
	Duplicated uint64
}

func (c *Counters) count(size, copies int) {
	c.Packets++
	c.Bytes += uint64(size)
	switch copies {
	case 0:
		c.Dropped++
	case 2:
		c.Duplicated++
	}
}

// ProxyStats describes the traffic of a [Proxy].
type ProxyStats struct {
	// Clients is how many addresses have used the proxy in the last two minutes.
	Clients int
	// Up is the traffic from the clients to the server, and Down the answers.
	Up, Down Counters
}

// Proxy forwards UDP between clients and one server over a simulated link. Each
// client has its own link, and its own source port towards the server. It serves
// up to 1,024 clients, and forgets one after two minutes of silence.
// It is safe for concurrent use.
type Proxy struct {
	front   *Conn
	server  netip.AddrPort
	running sync.WaitGroup
	closing sync.Once
	closed  chan struct{}

	mu      sync.Mutex
	clients map[string]*proxyClient
}

type proxyClient struct {
	upstream *net.UDPConn
	lastUsed time.Time
}

// ListenProxy opens a proxy at the UDP address listen, for the server at the
// address server. It forwards until Close.
func ListenProxy(listen, server string, link Link) (*Proxy, error) {
	to, err := net.ResolveUDPAddr("udp", server)
	if err != nil {
		return nil, fmt.Errorf("server address: %w", err)
	}
	if to.Port == 0 || to.IP == nil || to.IP.IsUnspecified() {
		return nil, fmt.Errorf("server address: %w", &net.AddrError{Err: "needs a host and a port", Addr: server})
	}
	pc, err := net.ListenPacket("udp", listen)
	if err != nil {
		return nil, err
	}
	if local, _ := pc.LocalAddr().(*net.UDPAddr); reaches(to, local) {
		_ = pc.Close()
		return nil, fmt.Errorf("server address: %w", &net.AddrError{Err: "is the proxy itself", Addr: server})
	}
	p := &Proxy{
		front: Wrap(pc, link), server: unmap(to.AddrPort()),
		closed: make(chan struct{}), clients: map[string]*proxyClient{},
	}
	p.running.Go(func() { _ = readAll(p.front, p.forward) })
	p.running.Go(p.sweep)
	return p, nil
}

// reaches reports whether a datagram for to would arrive at the local socket.
func reaches(to, local *net.UDPAddr) bool {
	if to.Port != local.Port {
		return false
	}
	if !local.IP.IsUnspecified() {
		return local.IP.Equal(to.IP)
	}
	own, _ := netif.List() // without a list, only loopback is caught
	return to.IP.IsLoopback() || slices.ContainsFunc(own, func(a netif.Address) bool { return to.IP.Equal(a.Prefix.Addr().AsSlice()) })
}

// Addr returns the address that clients send to.
func (p *Proxy) Addr() netip.AddrPort {
	local, _ := p.front.LocalAddr().(*net.UDPAddr)
	return unmap(local.AddrPort())
}

// SetSchedule replaces the link of every client. Up is from the clients to the server.
func (p *Proxy) SetSchedule(s Schedule) {
	up, down := s.changes()
	p.front.in.setChanges(up)
	p.front.out.setChanges(down)
}

// Stats returns the totals so far.
func (p *Proxy) Stats() ProxyStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return ProxyStats{Clients: len(p.clients), Up: p.front.in.count(), Down: p.front.out.count()}
}

// Close stops the proxy, after what is on its way to the clients has left.
func (p *Proxy) Close() error {
	p.closing.Do(func() {
		close(p.closed)
		_ = p.front.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, client := range p.clients { // which stay listed, for Stats
			_ = client.upstream.Close()
		}
	})
	p.running.Wait()
	return nil
}

func (p *Proxy) sweep() {
	ticker := time.NewTicker(clientIdle / 8)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.forgetIdle()
		case <-p.closed:
			return
		}
	}
}

func (p *Proxy) forward(data []byte, from net.Addr) {
	if upstream, err := p.upstreamFor(from); err == nil {
		_, _ = upstream.Write(data) // if the server is down, the clients see silence, as they would without the proxy
	}
}

func (p *Proxy) upstreamFor(from net.Addr) (*net.UDPConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if client := p.clients[from.String()]; client != nil {
		client.lastUsed = time.Now()
		return client.upstream, nil
	}
	if len(p.clients) >= maxClients || p.front.closed.Load() {
		return nil, errors.New("no room for another client")
	}
	upstream, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(p.server))
	if err != nil {
		return nil, err
	}
	enlargeBuffers(upstream)
	client := &proxyClient{upstream: upstream, lastUsed: time.Now()}
	p.clients[from.String()] = client
	p.running.Go(func() {
		_ = readAll(upstream, func(data []byte, _ net.Addr) {
			p.mu.Lock()
			client.lastUsed = time.Now()
			p.mu.Unlock()
			p.front.out.send(data, from)
		})
	})
	return upstream, nil
}

func (p *Proxy) forgetIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, client := range p.clients {
		if time.Since(client.lastUsed) > clientIdle {
			_ = client.upstream.Close()
			delete(p.clients, key)
		}
	}
}
