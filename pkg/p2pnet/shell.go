package p2pnet

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// flushDelay is how long a raised message waits for others to share its packet.
const flushDelay = time.Millisecond

// shell is what a session has beyond its core: sockets, a timer, and the goroutines that serve them.
type shell struct {
	localAddr  net.Addr
	transports []*transport // those still open
	attached   int
	first      *transport // the session's socket; it needs no lock
	sides      []*sideConn
	readers    sync.WaitGroup

	timer    *time.Timer
	timerAt  time.Time
	flushDue bool          // the timer is set for queued messages
	changed  chan struct{} // closed when the core may have moved on; nil if nobody waits
	stopped  bool

	writing    sync.Mutex // keeps batches in order; taken before mu
	writeQueue []*transport

	arrived   chan struct{}
	wakeBack  chan struct{}
	inHandler atomic.Bool   // a Background handler is running
	drained   chan struct{} // closed when the background goroutine has finished
	done      chan struct{}
}

type transport struct {
	conn    net.PacketConn
	socket  sock.Socket
	port    *port
	turns   readTurns
	sending sock.Batch // swapped with the port's, so that the core can go on while this is written
}

func newShell(local net.Addr) shell {
	return shell{
		localAddr: local, arrived: make(chan struct{}, 1), wakeBack: make(chan struct{}, 1),
		drained: make(chan struct{}), done: make(chan struct{}),
	}
}

func (s *Session) attach(conn net.PacketConn) *transport {
	_, udp := conn.LocalAddr().(*net.UDPAddr)
	t := &transport{conn: conn, socket: sock.New(conn), port: &port{number: s.attached, udp: udp}}
	if s.first == nil {
		s.first, s.core.socket = t, t.port
		t.turns.socket, _ = t.socket.(sock.Interrupter)
		t.turns.returned = make(chan struct{}, 1)
	}
	s.transports, s.attached = append(s.transports, t), s.attached+1
	return t
}

func (s *Session) start() {
	s.timer, s.timerAt = time.NewTimer(0), s.now()
	for _, t := range s.transports { // a reader that fails at once replaces the list, and leaves this one alone
		s.readers.Go(func() { s.readLoop(t) })
	}
	go s.timerLoop(s.timer)
	go s.backgroundLoop()
}

// AddTransport makes the session listen on one more transport, which it closes when it ends.
//
// An address whose Network is "relay" or "websocket" sets the path's [Via]. Hole punching
// and per-IP limits use an address's method Origin() netip.AddrPort, the far end's public
// address, and a transport's method PublicAddr() netip.AddrPort, this socket's.
func (s *Session) AddTransport(conn net.PacketConn) error {
	s.mu.Lock()
	why := s.core.why
	if why == nil {
		t := s.attach(conn)
		s.readers.Go(func() { s.readLoop(t) })
	}
	s.mu.Unlock()
	if why != nil {
		return closeAll([]net.PacketConn{conn}, why)
	}
	return nil
}

// lock takes the core for work that depends on the time. Its unlock sends whatever is due.
func (s *Session) lock() {
	s.mu.Lock()
	s.core.advance(s.now())
}

func (s *Session) unlock() {
	c := s.core
	c.poll()
	s.flushDue = false
	if c.phase == phaseDone {
		s.setTimer(c.now)
	} else {
		s.setTimer(c.deadline())
	}
	s.signal()
	write := slices.ContainsFunc(s.transports, func(t *transport) bool { return t.port.out.Len() > 0 })
	s.mu.Unlock()
	if write {
		s.write()
	}
}

// lockQueue takes the core only to queue messages. Its unlock leaves them a moment to gather.
func (s *Session) lockQueue() { s.mu.Lock() }

func (s *Session) unlockQueue() {
	if !s.flushDue && len(s.core.dirty) > 0 {
		s.flushDue = true
		s.setTimer(s.now().Add(flushDelay))
	}
	if c := s.core; len(c.local.items)+len(c.background.items) > 0 || s.core.answered {
		c.answered = false
		s.signal()
	}
	s.mu.Unlock()
}

// setTimer only ever brings the timer forward: waking early is cheaper than resetting it for every packet.
func (s *Session) setTimer(at time.Time) {
	if s.timer != nil && at.Before(s.timerAt) {
		s.timerAt = at
		s.timer.Reset(at.Sub(s.now()))
	}
}

// signal wakes those who have something to do.
func (s *Session) signal() {
	c := s.core
	if s.view.host == 0 && c.up != nil {
		s.resetView()
	}
	if len(c.local.items) > 0 {
		s.hasLocal.Store(true)
	}
	if len(c.inbox.items)+len(c.local.items) > 0 || c.hosting && c.needsUpdate() {
		poke(s.arrived)
		s.first.turns.interrupt()
	}
	if len(c.background.items)+len(c.traces)+len(c.logs) > 0 {
		poke(s.wakeBack)
	}
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func poke(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

func (s *Session) write() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	s.writeQueue = append(s.writeQueue[:0], s.transports...)
	for _, t := range s.writeQueue {
		t.sending, t.port.out = t.port.out, t.sending
	}
	s.mu.Unlock()
	for _, t := range s.writeQueue {
		if t.sending.Len() > 0 {
			t.socket.Write(&t.sending)
			t.sending.Reset()
		}
	}
}

// Flush sends what is queued now, instead of at the end of Update or a millisecond later.
func (s *Session) Flush() {
	s.lock()
	defer s.unlock()
	s.core.sendStaged()
}

func (s *Session) readLoop(t *transport) {
	standby := time.NewTimer(0)
	standby.Stop()
	for {
		datagrams, err := t.socket.Read()
		if err != nil {
			s.transportClosed(t)
			return
		}
		s.receive(t, datagrams)
		s.standBy(&t.turns, standby)
	}
}

func (s *Session) receive(t *transport, datagrams []sock.Datagram) {
	var public netip.AddrPort
	if relay, ok := t.conn.(interface{ PublicAddr() netip.AddrPort }); ok {
		public = relay.PublicAddr()
	}
	foreign := false
	s.lock()
	t.port.public = public
	for _, d := range datagrams {
		if d.Data[0] < firstOurs {
			foreign = true
		} else {
			s.core.receive(route{t.port, d.From}, d.Data)
		}
	}
	sides := s.sides
	s.unlock()
	if foreign && t == s.first {
		offerToSides(sides, datagrams)
	}
}

// transportClosed lets go of a transport, and ends the session if it has no other.
func (s *Session) transportClosed(t *transport) {
	s.lock()
	t.port.closed = true
	s.transports = slices.DeleteFunc(slices.Clone(s.transports), func(other *transport) bool { return other == t })
	if len(s.transports) == 0 {
		s.core.end(DisconnectError{ReasonTimeout, "the transport was closed"})
		s.core.phase = phaseDone
	}
	s.unlock()
	_ = t.socket.Close() // only to end its writer
}

func (s *Session) timerLoop(timer *time.Timer) {
	for done := false; !done; {
		<-timer.C
		s.lock()
		s.timerAt = s.core.now.Add(time.Hour)
		done = s.core.phase == phaseDone
		s.unlock()
	}
	s.stop()
}

// stop releases everything, once the core has nothing more to say.
func (s *Session) stop() {
	s.write()
	s.mu.Lock()
	transports, sides := s.transports, s.sides
	s.mu.Unlock()
	// In reverse, since a later transport may send its goodbye through the first.
	for _, t := range slices.Backward(transports) {
		if err := t.socket.Close(); err != nil {
			s.log.Debug("closing a transport", "error", err)
		}
	}
	for _, side := range sides {
		_ = side.Close() // never fails
	}
	s.readers.Wait()
	s.mu.Lock()
	s.timer.Stop()
	s.timer, s.stopped = nil, true
	s.signal()
	s.mu.Unlock()
	poke(s.wakeBack)
	// Traces and logs are complete by Done, unless a handler is in the way: it may itself be waiting in Close.
	if !s.inHandler.Load() {
		<-s.drained
	}
	close(s.done)
	poke(s.arrived)
}
