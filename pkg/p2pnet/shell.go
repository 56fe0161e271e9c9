package p2pnet

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// reportPatience is how long the end of a session waits for one call of the trace or the logger.
const reportPatience = time.Second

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
	reported  atomic.Uint64 // traces and log records that the game has taken
	drained   chan struct{} // closed when the background goroutine has finished
	done      chan struct{}
}

type transport struct {
	conn    net.PacketConn
	socket  sock.Socket
	port    *endpoint.Port
	turns   readTurns
	sending sock.Batch // swapped with the port's, so that the core can go on while this is written
}

func newShell(local net.Addr) *shell {
	return &shell{
		localAddr: local, arrived: make(chan struct{}, 1), wakeBack: make(chan struct{}, 1),
		drained: make(chan struct{}), done: make(chan struct{}),
	}
}

func (sh *shell) attach(conn net.PacketConn, port *endpoint.Port) *transport {
	port.Number = sh.attached
	t := &transport{conn: conn, socket: sock.New(conn), port: port}
	if sh.first == nil {
		sh.first = t
		t.turns.socket, _ = t.socket.(sock.Interrupter)
		t.turns.returned = make(chan struct{}, 1)
	}
	sh.transports, sh.attached = append(sh.transports, t), sh.attached+1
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
// Its endpoint goes into the invite and the roster, if it has one; see [Resolver].
//
// An address whose Network is one of the kinds of [Via] sets the path's. Hole punching
// and per-IP limits use an address's method Origin() netip.AddrPort, the far end's public
// address, and a transport's method PublicAddr() netip.AddrPort, this socket's.
func (s *Session) AddTransport(conn net.PacketConn) error {
	port := portOf(conn)
	why := get(s, func(c *core) *DisconnectError {
		if c.life.why == nil {
			t := s.attach(conn, port)
			s.readers.Go(func() { s.readLoop(t) })
			c.env.own.Attach(port)
			c.portChanged(port)
		}
		return c.life.why
	})
	if why != nil {
		return closeAll([]net.PacketConn{conn}, why)
	}
	return nil
}

// signal wakes those who have something to do.
func (s *Session) signal() {
	c := s.core
	if s.view.host == 0 && c.roster.self != 0 {
		s.resetView()
	}
	if len(c.mail.local.items) > 0 {
		s.hasLocal.Store(true)
	}
	if c.needsUpdate() {
		poke(s.arrived)
		s.first.turns.interrupt()
	}
	if len(c.mail.background.items)+len(c.env.traces)+len(c.env.logs) > 0 {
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
	s.do(func(*core) {
		s.writeQueue = append(s.writeQueue[:0], s.transports...)
		for _, t := range s.writeQueue {
			t.sending, t.port.Out = t.port.Out, t.sending
		}
	})
	for _, t := range s.writeQueue {
		if t.sending.Len() == 0 {
			continue
		}
		if err := guard.Run(func() { t.socket.Write(&t.sending) }); err != nil {
			s.fail(err)
		}
		t.sending.Reset()
	}
}

// Flush sends what is queued now, instead of at the end of Update or a millisecond later.
func (s *Session) Flush() { s.pump(func(c *core) { c.out.sendStaged() }) }

func (s *Session) readLoop(t *transport) {
	standby := time.NewTimer(0)
	standby.Stop()
	for {
		var datagrams []sock.Datagram
		var err error
		if panicked := guard.Run(func() { datagrams, err = t.socket.Read() }); panicked != nil {
			err = panicked
		}
		if err != nil {
			s.transportClosed(t, err)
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
	var sides []*sideConn
	s.pump(func(c *core) {
		t.port.Public, sides = public, s.sides
		for _, d := range datagrams {
			if d.Data[0] < wire.FirstOurs {
				foreign = true
			} else {
				c.receive(endpoint.Route{Port: t.port, Addr: d.From}, d.Data)
			}
		}
	})
	if foreign && t == s.first {
		offerToSides(sides, datagrams)
	}
}

// transportClosed lets go of a transport, and ends the session if it has no other.
func (s *Session) transportClosed(t *transport, cause error) {
	if _, panicked := errors.AsType[*guard.PanicError](cause); panicked {
		s.fail(cause)
	}
	s.pump(func(c *core) {
		t.port.Closed = true
		c.portChanged(t.port)
		s.transports = slices.DeleteFunc(slices.Clone(s.transports), func(other *transport) bool { return other == t })
		if len(s.transports) == 0 {
			c.life.end(DisconnectError{ReasonTimeout, "the transport was closed"})
			c.life.phase = phaseDone
		}
	})
	s.closeTransport(t) // only to end its writer
}

func (s *Session) closeTransport(t *transport) {
	var closeErr error
	if err := guard.Run(func() { closeErr = t.socket.Close() }); err != nil {
		s.fail(err)
	}
	if closeErr != nil && !errors.Is(closeErr, net.ErrClosed) {
		s.do(func(c *core) { c.env.log(slog.LevelDebug, "closing a transport", slog.Any("error", closeErr)) })
	}
}

func (s *Session) timerLoop(timer *time.Timer) {
	for done := false; !done; {
		<-timer.C
		s.pump(func(c *core) { s.timerAt, done = c.env.now.Add(time.Hour), c.life.phase == phaseDone })
	}
	s.stop()
}

// stop releases everything, once the core has nothing more to say.
func (s *Session) stop() {
	s.write()
	var transports []*transport
	var sides []*sideConn
	s.do(func(*core) { transports, sides = s.transports, s.sides })
	// In reverse, since a later transport may send its goodbye through the first.
	for _, t := range slices.Backward(transports) {
		s.closeTransport(t)
	}
	for _, side := range sides {
		_ = side.Close() // never fails
	}
	s.readers.Wait()
	s.do(func(c *core) {
		s.timer.Stop()
		s.timer, s.stopped, c.mail.news = nil, true, true
	})
	poke(s.wakeBack)
	s.awaitReports()
	close(s.done)
	poke(s.arrived)
}

// awaitReports lets the trace and the log finish before Done. It gives up on the
// game's code if that does not return, since it may itself be waiting in Close.
func (s *Session) awaitReports() {
	for !s.inHandler.Load() {
		reported := s.reported.Load()
		select {
		case <-s.drained:
			return
		case <-time.After(reportPatience):
		}
		if s.reported.Load() == reported {
			return
		}
	}
}
