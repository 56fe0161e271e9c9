// Package conn is one peer's link: encrypted packets, acknowledgements, an
// ordered stream of reliable messages, unreliable messages, flow control and
// congestion control. docs/spec/packets.md specifies what it puts on the wire.
//
// A Conn has no socket, clock, goroutine or lock. Its owner hands it packets
// and the time, calls AppendPacket until that adds nothing, and comes back at
// Deadline.
package conn

import (
	"errors"
	"math"
	"time"
)

const (
	// MaxPacket is the size of the largest session packet.
	MaxPacket = 1168
	// MinPacket is the size that a path must carry. Packets shrink no further.
	MinPacket = 256
	// MaxUnreliable is the size of the largest unreliable message.
	MaxUnreliable = 1120
)

// ErrIgnored reports a packet that was forged, damaged or replayed, or that
// there was no room for. It has not changed the connection.
var ErrIgnored = errors.New("packet ignored")

// An instant is a time, counted from the creation of the connection.
type instant = time.Duration

const (
	never   instant = math.MaxInt64
	longAgo instant = math.MinInt64 / 2
)

// Config is what the handshake settled.
type Config struct {
	// LocalID is on the packets that arrive, RemoteID on those that leave.
	LocalID, RemoteID uint32
	// SendKey and ReceiveKey are AES-256-GCM keys that no other Conn uses.
	SendKey, ReceiveKey [32]byte
	// RTT stands in for the round-trip time until one has been measured.
	RTT time.Duration
	// Window and PeerWindow are the bytes of reliable messages that this end,
	// and the other, accept beyond what has been released.
	Window, PeerWindow int
	// MaxMessage is the longest reliable message that the peer may send.
	// Window must be at least Cost(MaxMessage).
	MaxMessage int
	// NoRepeats leaves loss to resends alone.
	NoRepeats bool
	// PeerFixedSize says that the peer never shrinks its packets, and cannot join fragments.
	PeerFixedSize bool
	// Trace, if set, is called with every packet sent or accepted.
	Trace func(Trace)
}

// Conn is one end of a connection. It is not safe for concurrent use.
type Conn struct {
	localID, remoteID uint32
	sealer, opener    packetCipher
	trace             func(Trace)

	epoch time.Time
	now   instant

	out        outStream
	in         inStream
	unreliable unreliableQueue
	fragments  reassembler

	acks              acker
	outOfBandNext     uint64
	outOfBandReceived numberSet

	flight     flight
	losses     lossHistory
	rtt        rttEstimator
	congestion congestion
	pacer      pacer
	repeats    repeater
	mtu        mtuFinder
	fixedPeer  *fixedSizePeer // nil unless Config.PeerFixedSize

	heardAt    instant // the last packet on the path in use
	elicitedAt instant // the last packet sent that asks for an ack
	tidyAt     instant
	totals     Stats

	// Scratch space, kept so that a packet costs no allocation.
	parsed contents
	plan   spanSet
}

// New returns a connection that has sent and received nothing.
func New(cfg Config, now time.Time) *Conn {
	c := &Conn{
		localID:    cfg.LocalID,
		remoteID:   cfg.RemoteID,
		sealer:     newPacketCipher(cfg.SendKey),
		opener:     newPacketCipher(cfg.ReceiveKey),
		trace:      cfg.Trace,
		epoch:      now,
		out:        outStream{limit: uint64(cfg.PeerWindow)},
		in:         newInStream(cfg.Window, cfg.MaxMessage),
		acks:       newAcker(),
		flight:     flight{judgeAt: never},
		losses:     lossHistory{lastAt: longAgo},
		rtt:        newRTTEstimator(cfg.RTT),
		congestion: newCongestion(0),
		pacer:      pacer{credit: minBurst},
		repeats:    newRepeater(cfg.NoRepeats),
		mtu:        newMTUFinder(),
	}
	if cfg.PeerFixedSize {
		c.fixedPeer = &fixedSizePeer{oversizeAt: longAgo}
	}
	return c
}

// Err returns why the path is too narrow for this connection, which should then be closed.
func (c *Conn) Err() error {
	if c.fixedPeer != nil && c.fixedPeer.starved(c.mtu.limit < MaxPacket) {
		return errStarved
	}
	return c.mtu.err
}

// NeedsReply reports, once each time, that a fixed-size peer's packets keep going missing while its stream
// stands still. Any reliable message that it can be made to send shows whether they hold a part of the stream.
func (c *Conn) NeedsReply() bool {
	if c.fixedPeer == nil || c.fixedPeer.blind < blindRounds {
		return false
	}
	c.fixedPeer.blind = 0
	return true
}

// advance moves the connection's clock, which never runs backwards.
func (c *Conn) advance(now time.Time) {
	if t := now.Sub(c.epoch); t > c.now {
		c.pacer.refill(t-c.now, c.pacingRate(), c.congestion.bulk)
		c.now = t
	}
}

// Cost returns how much of the window a reliable message of that size takes.
func Cost(size int) int { return uvarintLen(uint64(size)) + size }

// SendReliable queues head and body as one message. It copies them, and never
// refuses: the caller bounds Written minus Acked.
func (c *Conn) SendReliable(head, body []byte) { c.out.write(head, body) }

// SendShared is SendReliable for a body that the caller never changes, so that
// connections that are behind can share it.
func (c *Conn) SendShared(head, body []byte) { c.out.writeShared(head, body) }

// SendUnreliable queues a copy of head and body as one message, and reports
// false if that is longer than MaxUnreliable. When the link cannot keep up,
// the oldest messages are dropped.
func (c *Conn) SendUnreliable(head, body []byte) bool {
	size := len(head) + len(body)
	switch {
	case size > MaxUnreliable:
		return false
	case c.fixedPeer == nil || size+unreliableOverhead <= c.mtu.limit:
		c.unreliable.push(head, body)
	default:
		c.mtu.onSent(size + unreliableOverhead)
		if c.fixedPeer.onOversize(c.now) {
			c.mtu.require(c.now, size+unreliableOverhead)
		}
	}
	return true
}

// NextReliable returns the next whole reliable message, which is valid until
// the next call on c, and how often its bytes were resent after a loss. Call
// it until ok is false, which also frees the buffers.
func (c *Conn) NextReliable() (msg []byte, resends int, ok bool) { return c.in.next() }

// Release opens the peer's window by the Cost of messages that were consumed.
func (c *Conn) Release(cost int) { c.in.released += uint64(cost) }

// Written returns the Cost of all reliable messages queued so far.
func (c *Conn) Written() uint64 { return c.out.end() }

// Shared returns how many queued bytes are still in the memory that SendShared was given.
func (c *Conn) Shared() int { return c.out.tail.shared }

// Acked returns how much of Written the peer has acknowledged without a gap.
func (c *Conn) Acked() uint64 { return c.out.acked.prefix }

// Received returns how many bytes of the peer's reliable stream have arrived without a gap.
func (c *Conn) Received() uint64 { return c.in.arrived.prefix }

// WindowFull reports whether the peer must wait for Release before it can send more.
func (c *Conn) WindowFull() bool { return c.in.arrived.prefix >= c.in.limit() }

// LastAck returns when the link last worked in both directions.
func (c *Conn) LastAck() time.Time { return c.epoch.Add(c.flight.ackedAt) }

// Paused says that this process has just woken from being suspended, so that
// neither end takes the pause for delay or loss on the network.
func (c *Conn) Paused(now time.Time) {
	c.advance(now)
	c.flight.measureFrom = c.flight.next()
	c.flight.timerFrom = c.now
	c.acks.distrustUntil = c.now + wakeDrainTime
	c.in.restartStall(c.now)
	c.repeats.recent.clear()
	c.heardAt = c.now
}

// PathChanged forgets what was measured on the old path, and resends at once
// whatever was under way on it.
func (c *Conn) PathChanged(now time.Time) {
	c.advance(now)
	c.restart()
	c.rtt = newRTTEstimator(c.rtt.smoothed)
	c.mtu.onPathChanged()
}

// restart resends what is in flight, and forgets the losses so far and all that followed from them.
func (c *Conn) restart() {
	c.abandonSentBefore(never)
	next := c.flight.next()
	c.flight.measureFrom = next
	c.flight.timerFrom, c.flight.backoff, c.flight.reorder = c.now, 0, 0
	c.losses.from, c.losses.lastAt = next, longAgo
	c.congestion = newCongestion(next)
	c.pacer = pacer{credit: minBurst}
	c.repeats = newRepeater(c.repeats.disabled)
	c.elicitedAt = longAgo
}
