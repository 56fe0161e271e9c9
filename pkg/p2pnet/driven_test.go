package p2pnet

import (
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// Driven is a session with no socket, clock or goroutine, for tests that supply all three.
type Driven struct{ *Session }

// SeededIdentity is NewIdentity with the randomness supplied.
func SeededIdentity(private [32]byte) Identity { return Identity{handshake.NewStatic(private)} }

// Drive hosts at local, or joins from there if host is valid.
func Drive(cfg Config, local, host netip.AddrPort, random io.Reader, now func() time.Time) Driven {
	cfg, err := cfg.withDefaults()
	if err != nil {
		panic(err)
	}
	s := newSession(cfg, net.UDPAddrFromAddrPort(local), random, now)
	s.first, s.core.socket = &transport{}, &port{udp: true}
	d := Driven{s}
	if host.IsValid() {
		s.core.join([]route{d.routeTo(host)}, Key{})
	} else {
		s.core.host()
		s.resetView()
	}
	return d
}

func (d Driven) routeTo(addr netip.AddrPort) route {
	return route{d.core.socket, sock.AddrOfIP(addr)}
}

// Receive takes a datagram, which it may overwrite.
func (d Driven) Receive(from netip.AddrPort, datagram []byte) {
	d.pump(func(c *core) { c.receive(d.routeTo(from), datagram) })
}

// Poll runs the timers and sends what is due. It returns when to call it again.
func (d Driven) Poll(send func(to netip.AddrPort, datagram []byte)) time.Time {
	d.Flush()
	out := &d.core.socket.out
	for to, datagram := range out.All() {
		send(to.Key.IP, datagram)
	}
	out.Reset()
	return d.core.deadline()
}

// Step is an Update that never waits.
func (d Driven) Step() { d.step() }

// BeginClose is a Close that never waits.
func (d Driven) BeginClose() {
	d.pump(func(c *core) { c.close() })
}

// Joined reports whether Join would have returned the session.
func (d Driven) Joined() bool { return d.core.up != nil || d.core.hosting }

// Stopped reports whether the session would have let go of its sockets.
func (d Driven) Stopped() bool { return d.core.phase == phaseDone }

// Undelivered reports whether Close would return ErrNotDelivered.
func (d Driven) Undelivered() bool { return d.core.undelivered }

// Epoch is that of the host that this peer is, or follows.
func (d Driven) Epoch() uint64 { return uint64(d.core.epoch) }

// BetweenHosts reports whether the peer holds its messages for another host.
func (d Driven) BetweenHosts() bool { return d.core.betweenHosts() }

// Holdings is what a session keeps in memory on others' account.
type Holdings struct {
	Bytes int // queued for other peers or for the game
	Links int // and handshakes under way
	Debts int // bytes of senders' windows that wait for a recipient
}

// HoldingsOf adds up a session's queues.
func HoldingsOf(s *Session) Holdings {
	return get(s, func(c *core) Holdings {
		h := Holdings{Bytes: c.inbox.bytes + c.local.bytes + c.outbox.bytes, Links: len(c.links) + len(c.dials) + len(c.applicants)}
		for _, m := range c.members {
			h.Bytes += m.held.bytes
		}
		for _, l := range c.links {
			h.Bytes += l.queued()
			h.Debts += l.foreign + l.consumed + len(l.owed)
		}
		return h
	})
}

// SendUnchecked queues any bytes on each of a session's links, as a peer that breaks the protocol would.
// UnreliableSequenced stands for a lone packet.
func SendUnchecked(s *Session, channel Channel, msg []byte) {
	s.do(func(c *core) {
		for _, l := range c.links {
			switch {
			case l.state != linkOpen:
			case channel == ReliableOrdered:
				c.sendControl(l, msg)
			case channel == Unreliable:
				c.sendLoose(l, msg, nil)
			default:
				c.sendLone(l, l.path.route, msg)
			}
		}
	})
}

// WriteLog does the background goroutine's work for the logger.
func (d Driven) WriteLog() { d.runBackground(&backgroundWork{}) }

// CorruptCore makes the next tick panic, as a fault in the library would.
func CorruptCore(s *Session) {
	s.do(func(c *core) { c.applicants = append(c.applicants, nil) })
}
