package p2pnet

import (
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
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
	in := setup{cfg: cfg, random: random, own: endpoint.Own{Bound: local, Local: []netip.AddrPort{local}}}
	if host.IsValid() {
		in.target = &destination{addrs: []sock.Addr{sock.AddrOfIP(host)}}
	}
	sh := newShell(net.UDPAddrFromAddrPort(local))
	sh.first = &transport{port: &endpoint.Port{UDP: true}}
	return Driven{newSession(in, sh, now)}
}

// Receive takes a datagram, which it may overwrite.
func (d Driven) Receive(from netip.AddrPort, datagram []byte) {
	d.pump(func(c *core) { c.receive(endpoint.Route{Port: d.first.port, Addr: sock.AddrOfIP(from)}, datagram) })
}

// Poll runs the timers and sends what is due. It returns when to call it again.
func (d Driven) Poll(send func(to netip.AddrPort, datagram []byte)) time.Time {
	d.Flush()
	out := &d.first.port.Out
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
func (d Driven) Joined() bool { return d.core.roster.self != 0 }

// Stopped reports whether the session would have let go of its sockets.
func (d Driven) Stopped() bool { return d.core.life.phase == phaseDone }

// Undelivered reports whether Close would return ErrNotDelivered.
func (d Driven) Undelivered() bool {
	return d.core.links.undelivered || d.core.out.outbox.waiting() > 0
}

// Epoch is that of the host that this peer is, or follows.
func (d Driven) Epoch() uint64 { return uint64(d.core.roster.epoch) }

// BetweenHosts reports whether the peer holds its messages for another host.
func (d Driven) BetweenHosts() bool { return d.core.client != nil && d.core.client.up.betweenHosts() }

// Holdings is what a session keeps in memory on others' account.
type Holdings struct {
	Bytes int // queued for other peers or for the game
	Links int // and handshakes under way
	Debts int // links whose window waits for a recipient, or that others wait for
}

// HoldingsOf adds up a session's queues.
func HoldingsOf(s *Session) Holdings {
	return get(s, func(c *core) Holdings {
		h := Holdings{Bytes: c.mail.inbox.bytes + c.mail.local.bytes + c.out.outbox.bytes, Links: len(c.links.all) + len(c.door.applicants)}
		if c.client != nil {
			h.Links += len(c.client.dials.all)
		}
		for _, m := range c.roster.members {
			h.Bytes += m.heldBytes
		}
		for _, l := range c.links.all {
			h.Bytes += l.queued()
			for n := range l.usedLanes() {
				if !n.flow.Settled() {
					h.Debts++
				}
			}
		}
		return h
	})
}

// SendUnchecked queues any bytes on each of a session's links, as a peer that breaks the protocol would.
// UnreliableSequenced stands for an out-of-band packet.
func SendUnchecked(s *Session, channel Channel, msg []byte) {
	s.do(func(c *core) {
		for _, l := range c.links.all {
			switch {
			case l.state != linkOpen:
			case channel == ReliableOrdered:
				l.flushPacked()
				l.lane(0).Send(msg, nil)
				l.touch()
			case channel == Unreliable:
				l.sendUnreliable(msg, nil)
			default:
				l.sendOutOfBand(l.paths.Current.Route, msg)
			}
		}
	})
}

// WriteLog does the background goroutine's work for the logger.
func (d Driven) WriteLog() { d.runBackground(&backgroundWork{}) }

// CorruptCore makes the next tick panic, as a fault in the library would.
func CorruptCore(s *Session) {
	s.do(func(c *core) { c.door.applicants = append(c.door.applicants, nil) })
}
