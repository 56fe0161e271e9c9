package relay

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// ServerConfig sets up a relay. The zero value serves anyone on [DefaultPort].
type ServerConfig struct {
	// Listen is the UDP address on which hosts register; ":7788" if empty.
	// The ports that are lent out are opened on the same IP.
	Listen string
	// Advertise is the IP that goes into join codes. By default it is the one
	// at which each host reached the relay.
	Advertise netip.Addr
	// Token, if set, must be known to hosts. It is proved, never sent.
	Token string
	// FirstPort and LastPort bound the ports that are lent out; 20000 to 29999 if zero.
	FirstPort, LastPort uint16
	// MaxSessions caps the ports lent out at once; 1024 if zero.
	MaxSessions int
	// MaxPerIP caps those lent to one IP address or IPv6 /64; 32 if zero.
	MaxPerIP int
	// Rate caps each port's bytes a second, in each direction; 4 MiB if zero.
	Rate int
	// Idle is how long a silent host keeps its port; 30 s if zero, and at least 5 s.
	Idle time.Duration
	// Logger gets a record for each port lent and returned. Nil is silent.
	Logger *slog.Logger
	// ListenPacket replaces UDP, for example with an in-memory network.
	ListenPacket func(address string) (net.PacketConn, error)

	credentialLifetime time.Duration // shorter in tests
}

const minIdle = 5 * time.Second // more than two of a host's refreshes

func (c ServerConfig) withDefaults() (ServerConfig, error) {
	c.Listen = cmp.Or(c.Listen, ":"+strconv.Itoa(DefaultPort))
	if c.FirstPort == 0 && c.LastPort == 0 {
		c.FirstPort, c.LastPort = 20000, 29999
	}
	c.MaxSessions = cmp.Or(c.MaxSessions, 1024)
	c.MaxPerIP = cmp.Or(c.MaxPerIP, 32)
	c.Rate = cmp.Or(c.Rate, 4<<20)
	c.Idle = cmp.Or(c.Idle, 30*time.Second)
	c.credentialLifetime = cmp.Or(c.credentialLifetime, credentialLifetime)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.ListenPacket == nil {
		c.ListenPacket = listenUDP
	}
	switch {
	case c.FirstPort == 0 || c.LastPort < c.FirstPort:
		return c, fmt.Errorf("%w: %d to %d is not a range of ports", p2pnet.ErrBadConfig, c.FirstPort, c.LastPort)
	case c.MaxSessions < 0 || c.MaxPerIP < 0 || c.Rate < 0:
		return c, fmt.Errorf("%w: a relay's limits cannot be negative", p2pnet.ErrBadConfig)
	case c.Idle < minIdle:
		return c, fmt.Errorf("%w: an idle time of %v is under the least, %v", p2pnet.ErrBadConfig, c.Idle, minIdle)
	}
	return c, nil
}

func listenUDP(address string) (net.PacketConn, error) { return net.ListenPacket("udp", address) }

// Stats are a relay's counters. Sessions and Visitors are as of now, and the
// rest are totals since it started.
type Stats struct {
	Sessions int // ports lent out
	Visitors int // addresses that use those ports

	Registered uint64 // ports lent
	Refused    uint64 // registrations turned down
	Expired    uint64 // ports taken back from silent hosts
	Packets    uint64 // datagrams forwarded, both ways
	Bytes      uint64 // their size, without the relay's framing
	Limited    uint64 // datagrams dropped for exceeding the rate
	Challenges uint64 // sent to addresses not yet proved
	STUN       uint64 // requests answered
}

type counters struct {
	registered, refused, expired, packets, bytes, limited, challenges, stun atomic.Uint64
}

// A Server is a running relay. Its methods are safe from any goroutine.
type Server struct {
	config    ServerConfig
	host      string // the IP of config.Listen, for the lent ports
	addr      netip.AddrPort
	control   sock.Socket
	tokenKeys []key // heirs' credentials derive from the first
	nonceKey  key
	count     counters

	mu     sync.Mutex
	leases map[leaseID]*lease
	places perip.Quota // of the leases
	closed bool

	stop    chan struct{}
	running sync.WaitGroup
}

// Listen starts a relay, which serves until Close.
func Listen(config ServerConfig) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	host, _, err := net.SplitHostPort(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", p2pnet.ErrBadConfig, err)
	}
	conn, err := config.ListenPacket(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("starting the relay: %w", err)
	}
	s := &Server{
		config:    config,
		host:      host,
		addr:      sock.AddrOf(conn.LocalAddr()).Key.IP,
		control:   sock.New(conn),
		tokenKeys: tokenKeys(config.Token),
		leases:    make(map[leaseID]*lease),
		places:    perip.Quota{Most: config.MaxSessions, MostPerIP: config.MaxPerIP},
		stop:      make(chan struct{}),
	}
	_, _ = rand.Read(s.nonceKey[:]) // never fails
	s.running.Go(s.serveControl)
	s.running.Go(s.sweepLoop)
	return s, nil
}

// Addr returns the local address on which hosts register.
func (s *Server) Addr() netip.AddrPort { return s.addr }

// Stats returns the counters.
func (s *Server) Stats() Stats {
	stats := Stats{
		Registered: s.count.registered.Load(),
		Refused:    s.count.refused.Load(),
		Expired:    s.count.expired.Load(),
		Packets:    s.count.packets.Load(),
		Bytes:      s.count.bytes.Load(),
		Limited:    s.count.limited.Load(),
		Challenges: s.count.challenges.Load(),
		STUN:       s.count.stun.Load(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.Sessions = len(s.leases)
	for _, l := range s.leases {
		stats.Visitors += l.visitorCount()
	}
	return stats
}

// Close stops the relay and closes its ports. Hosts keep trying to register.
func (s *Server) Close() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	for _, l := range s.leases {
		s.endLease(l, "relay closed")
	}
	s.mu.Unlock()
	close(s.stop)
	err := s.control.Close()
	s.running.Wait()
	return err
}

func (s *Server) sweepLoop() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case now := <-ticker.C:
			s.sweep(now)
		}
	}
}

func (s *Server) sweep(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.leases {
		if now.Sub(l.refreshed) > s.config.Idle {
			s.count.expired.Add(1)
			s.endLease(l, "idle")
		} else {
			l.forgetIdleVisitors(now)
		}
	}
}

// endLease needs s.mu.
func (s *Server) endLease(l *lease, why string) {
	delete(s.leases, l.id)
	l.release()
	s.running.Go(func() { _ = l.socket.Close() }) // which may wait for queued writes
	s.config.Logger.Info("port returned", "port", l.port, "why", why)
}
