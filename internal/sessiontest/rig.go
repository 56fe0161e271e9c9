// Package sessiontest runs several sessions on an in-memory network and virtual time, one frame at a time.
// The test's goroutine is every peer's game loop.
package sessiontest

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// Frame is the usual time between two Updates of a session.
const Frame = time.Second / 60

// Blackout is a link that carries nothing.
var Blackout = netsim.Link{Loss: 1}

// Rig is a network and the peers on it.
type Rig struct {
	Network *netsim.Network
	// Frame is the time that one Step takes.
	Frame time.Duration

	t       testing.TB
	peers   []*Peer
	sockets int
	leaving sync.WaitGroup
}

// Peer is a session and its place on the network.
type Peer struct {
	*p2pnet.Session
	Conn *netsim.Conn
	// Loop is what the peer's game does in each frame. It is the session's Update unless the test replaces it.
	Loop func()
	// Stalled keeps the rig from calling Loop, as if the game were loading a level.
	Stalled bool
}

// Run calls test in a synctest bubble, and closes the sessions afterwards.
// The test fails if any of them ended with a panic.
func Run(t *testing.T, test func(*testing.T, *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &Rig{Network: netsim.NewNetwork(), Frame: Frame, t: t}
		defer r.close()
		test(t, r)
	})
}

func (r *Rig) close() {
	// A test that cuts a link leaves messages undelivered, so the errors mean nothing here.
	for _, p := range slices.Backward(r.peers) {
		_ = p.End()
		_ = p.Close()
		<-p.Done()
	}
	r.leaving.Wait()
}

// Listen opens a socket behind link, at an IP address of its own.
func (r *Rig) Listen(link netsim.Link) *netsim.Conn {
	r.t.Helper()
	address := fmt.Sprintf("10.0.%d.%d:7777", r.sockets/250, 1+r.sockets%250)
	r.sockets++
	return r.ListenAt(address, link)
}

// ListenAt opens a socket behind link, at the given address.
func (r *Rig) ListenAt(address string, link netsim.Link) *netsim.Conn {
	r.t.Helper()
	conn, err := r.Network.Listen(address)
	r.Check(err)
	conn.SetLink(link)
	return conn
}

// Host starts a session on a perfect link.
func (r *Rig) Host(cfg p2pnet.Config) *Peer {
	r.t.Helper()
	conn := r.Listen(netsim.Link{})
	s, err := p2pnet.Host(withTransport(cfg, conn))
	r.Check(err)
	return r.Add(s, conn)
}

// Join adds a peer behind link, while the others play on. Its first Update comes with the next frame.
func (r *Rig) Join(host *Peer, link netsim.Link, cfg p2pnet.Config) (*Peer, error) {
	r.t.Helper()
	return r.JoinFrom(r.Listen(link), host.Conn.LocalAddr().String(), cfg)
}

// JoinFrom is Join for a test that chooses the socket and the target.
func (r *Rig) JoinFrom(conn *netsim.Conn, target string, cfg p2pnet.Config) (*Peer, error) {
	r.t.Helper()
	var s *p2pnet.Session
	var err error
	r.During(func() { s, err = p2pnet.Join(r.t.Context(), target, withTransport(cfg, conn)) })
	if err != nil {
		return nil, err
	}
	return r.Add(s, conn), nil
}

func withTransport(cfg p2pnet.Config, conn *netsim.Conn) p2pnet.Config {
	cfg.Transports = append(slices.Clip(cfg.Transports), conn)
	return cfg
}

// Add takes in a session that the test has started by itself.
func (r *Rig) Add(s *p2pnet.Session, conn *netsim.Conn) *Peer {
	FailOnPanic(r.t, s)
	p := &Peer{Session: s, Conn: conn, Loop: s.Update}
	r.peers = append(r.peers, p)
	return p
}

// StartLeaving stalls p and closes it on another goroutine, where its last callbacks then run.
// The channel gets the result of Close.
func (r *Rig) StartLeaving(p *Peer) <-chan error {
	p.Stalled = true
	result := make(chan error, 1)
	r.leaving.Go(func() { result <- p.Close() })
	return result
}

// Leave closes p while the others play on, and returns the result of Close. The next frame runs its OnDisconnect.
func (r *Rig) Leave(p *Peer) (err error) {
	r.t.Helper()
	result := r.StartLeaving(p)
	r.During(func() { err = <-result })
	p.Stalled = false
	return err
}

// Crash ends p without a word to the others.
func (r *Rig) Crash(p *Peer) {
	p.Stalled = true
	p.Conn.SetLink(Blackout)
	_ = p.Conn.Close() // The session may have closed it already.
	<-p.Done()
}

// Step lets one frame pass, and then runs every peer's Loop.
func (r *Rig) Step() {
	time.Sleep(r.Frame)
	synctest.Wait() // What is due at this very moment would otherwise race with the frame.
	for _, p := range r.peers {
		if !p.Stalled {
			p.Loop()
		}
	}
}

// For steps for the time d.
func (r *Rig) For(d time.Duration) {
	for range d / r.Frame {
		r.Step()
	}
}

// Await steps until done, and reports whether that came within limit.
func (r *Rig) Await(limit time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); r.Step() {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}

// Until steps until done, and fails the test after a minute.
func (r *Rig) Until(what string, done func() bool) {
	r.t.Helper()
	if !r.Await(time.Minute, done) {
		r.t.Fatalf("not within a minute: %s", what)
	}
}

// During steps while a call blocks on another goroutine, and fails the test after an hour.
func (r *Rig) During(blocking func()) {
	r.t.Helper()
	done := make(chan struct{}, 1)
	go func() {
		defer func() { done <- struct{}{} }()
		blocking()
	}()
	returned := func() bool {
		synctest.Wait()
		return len(done) > 0
	}
	if !r.Await(time.Hour, returned) {
		r.t.Fatal("a call did not return within an hour")
	}
	<-done
}

// Check fails the test if err is not nil.
func (r *Rig) Check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
