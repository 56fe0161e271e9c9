package ws

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
)

const (
	serverIdle    = 30 * time.Second // a session's peers send twice a second
	headerTimeout = 5 * time.Second
)

// A Server is a net.PacketConn whose datagrams come from WebSocket clients.
// Give it to Session.AddTransport, and the session closes it.
type Server struct {
	*endpoint
	config Config
	quota  *perip.Quota
	http   *http.Server // nil if it is mounted in the caller's

	clientsMu sync.Mutex
	clients   map[string]chan []byte
	accepted  uint64
	running   sync.WaitGroup
}

// NewServer returns a server that listens nowhere: mount it as a handler in an
// HTTP server of your own.
func NewServer(config Config) *Server {
	return &Server{
		endpoint: newEndpoint(&addr{name: "websocket"}),
		config:   config,
		quota:    &perip.Quota{Most: cmp.Or(config.MaxConns, 1024), MostPerIP: cmp.Or(config.MaxPerIP, 320)},
		clients:  make(map[string]chan []byte),
	}
}

// Listen serves on a TCP address such as ":8080", at any path. The server's
// LocalAddr prints as its URL.
func Listen(address string, config Config) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening for WebSocket: %w", err)
	}
	s := NewServer(config)
	s.local = &addr{name: "ws://" + listener.Addr().String()}
	// Twice the caps, so that a client past the real caps still gets an HTTP error that says why.
	listener = quotaListener{
		Listener: listener,
		quota:    &perip.Quota{Most: 2 * s.quota.Most, MostPerIP: 2 * s.quota.MostPerIP},
		proxies:  config.TrustedProxies,
		proxied:  &perip.Quota{Most: 2 * s.quota.Most, MostPerIP: 2 * s.quota.Most},
	}
	if config.TLS != nil {
		s.local = &addr{name: "wss://" + listener.Addr().String()}
		listener = tls.NewListener(listener, config.TLS)
	}
	s.http = &http.Server{
		Handler: s, ReadTimeout: headerTimeout, WriteTimeout: headerTimeout, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // strangers' mistakes are not the game's output
	}
	s.running.Go(func() { s.guard(func() { _ = s.http.Serve(listener) }) })
	return s, nil
}

// ServeHTTP upgrades a request, and returns when its connection ends.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	remote, queue, forget := s.admit(r)
	if remote == nil {
		w.Header().Set("Connection", "close") // or it would keep its place in the listener's quota
		http.Error(w, "this host takes no more connections", http.StatusServiceUnavailable)
		return
	}
	defer forget()
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:   []string{subprotocol},
		OriginPatterns: s.config.Origins,
		// This skips the check of the page's origin, not of a certificate.
		InsecureSkipVerify: len(s.config.Origins) == 0,
	})
	if err == nil { // otherwise Accept has answered
		s.guard(func() { s.carry(newTCPSocket(conn), remote, queue, serverIdle) })
	}
}

// admit returns a nil address if the server is full or closed.
func (s *Server) admit(r *http.Request) (remote *addr, queue chan []byte, forget func()) {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	if s.closing.Err() != nil {
		return nil, nil, nil
	}
	origin, from := proxies(s.config.TrustedProxies).clientOf(r), r.RemoteAddr
	if origin != originOf(from) {
		from = origin.Addr().String()
	}
	release, ok := s.quota.Take(origin.Addr())
	if !ok {
		return nil, nil, nil
	}
	s.accepted++
	remote = &addr{name: fmt.Sprintf("%s via websocket %d", from, s.accepted), origin: origin}
	queue = make(chan []byte, queueLength)
	s.clients[remote.name] = queue
	s.running.Add(1)
	return remote, queue, func() {
		s.clientsMu.Lock()
		defer s.clientsMu.Unlock()
		delete(s.clients, remote.name)
		release()
		s.running.Done()
	}
}

// WriteTo queues a datagram for a client. It is dropped if that client is gone or far behind.
func (s *Server) WriteTo(p []byte, to net.Addr) (int, error) {
	s.clientsMu.Lock()
	queue := s.clients[to.String()]
	s.clientsMu.Unlock()
	return s.enqueue(queue, p)
}

// Close gives queued datagrams a moment to leave, and ends every connection.
func (s *Server) Close() (err error) {
	s.clientsMu.Lock()
	s.close(nil)
	s.clientsMu.Unlock()
	if s.http != nil {
		err = s.http.Close()
	}
	s.running.Wait()
	return err
}
