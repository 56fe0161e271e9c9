// Package conn is one peer's link: encrypted packets, acknowledgements,
// ordered streams of reliable messages, unreliable messages, flow control and
// congestion control. docs/spec/packets.md specifies what it puts on the wire.
//
// A Conn has no socket, clock, goroutine or lock. Its owner hands it packets
// and the time, calls AppendPacket until that adds nothing, and comes back at
// Deadline.
//
// Conn only joins its parts: the reliable stream and congestion control, which are
// packages below this one, and laneSet, acker, flight, unreliableQueues, seat and mtuFinder.
package conn

import (
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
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
	// and the other, accept on each lane beyond what has been released.
	Window, PeerWindow int
	// MaxMessage is the longest reliable message that the peer may send.
	// Window must be at least Cost(MaxMessage).
	MaxMessage int
	// NoRepeats leaves loss to resends alone.
	NoRepeats bool
	// PeerFixedSize says that the peer never shrinks its packets, and cannot join fragments.
	PeerFixedSize bool
	// Uplink is shared with the peer's other connections. Without one, this is the only connection.
	Uplink *Uplink
	// Trace, if set, is called with every packet sent or accepted.
	Trace func(Trace)
}

// Conn is one end of a connection. It is not safe for concurrent use.
type Conn struct {
	localID, remoteID uint32
	sealer, opener    packetCipher
	trace             func(Trace)
	traced            [Lanes]tracedLane

	start time.Time
	now   instant

	lanes      laneSet
	unreliable unreliableQueues
	fragments  reassembler

	acks              acker
	outOfBandNext     uint64
	outOfBandReceived numberSet

	flight     flight
	congestion congestion.Controller
	seat       seat
	mtu        mtuFinder
	fixedPeer  *fixedSizePeer // nil unless Config.PeerFixedSize
	keepalive  keepalive

	tidyAt instant
	totals Stats

	// Scratch space, kept so that a packet costs no allocation.
	parsed contents
	plan   stream.Plan
}

// New returns a connection that has sent and received nothing.
func New(cfg Config, now time.Time) *Conn {
	c := &Conn{
		localID:    cfg.LocalID,
		remoteID:   cfg.RemoteID,
		sealer:     newPacketCipher(cfg.SendKey),
		opener:     newPacketCipher(cfg.ReceiveKey),
		trace:      cfg.Trace,
		start:      now,
		lanes:      newLaneSet(&cfg),
		acks:       newAcker(),
		flight:     flight{verdictAt: never, losses: lossHistory{lastAt: longAgo}},
		congestion: congestion.New(congestion.NewRTT(cfg.RTT), 0),
		mtu:        newMTUFinder(),
	}
	if cfg.Uplink == nil {
		cfg.Uplink = NewUplink(now)
	}
	c.seat = seat{uplink: cfg.Uplink, id: cfg.LocalID, offset: now.Sub(cfg.Uplink.start)}
	if cfg.PeerFixedSize {
		c.fixedPeer = &fixedSizePeer{oversizeAt: longAgo, replyAfter: math.MaxUint64}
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

// ExpectReply says, after NeedsReply, that the peer will answer the last reliable message at once.
func (c *Conn) ExpectReply() { c.fixedPeer.expectReply(c.lanes.first().Written()) }

// advance moves the connection's clock, which never runs backwards.
func (c *Conn) advance(now time.Time) {
	if t := now.Sub(c.start); t > c.now {
		c.congestion.Elapse(t - c.now)
		c.now = t
	}
}

// SendUnreliable queues a copy of head and body as one message, and reports
// false if that is longer than MaxUnreliable. When the link cannot keep up,
// the oldest messages are dropped.
func (c *Conn) SendUnreliable(head, body []byte) bool {
	return c.queueUnreliable(&c.unreliable.normal, head, body)
}

// SendLowPriority is SendUnreliable for a message that waits for the other unreliable ones, and on a full uplink for events too.
func (c *Conn) SendLowPriority(head, body []byte) bool {
	if !c.seat.paced() {
		c.seat.motion.onMotion(c.now, c.seat.flow.Shares() && c.congestion.FullBelow(slowLink))
	}
	return c.queueUnreliable(&c.unreliable.low, head, body)
}

func (c *Conn) queueUnreliable(q *unreliableQueue, head, body []byte) bool {
	size := len(head) + len(body)
	switch {
	case size > MaxUnreliable:
		return false
	case c.fixedPeer == nil || size+unreliableOverhead <= c.mtu.limit:
		q.push(head, body)
		c.seat.onQueued(size)
	default:
		c.mtu.onSent(size + unreliableOverhead)
		if c.fixedPeer.onOversize(c.now) {
			c.mtu.require(c.now, size+unreliableOverhead)
		}
	}
	return true
}

// LastAck returns when the link last worked in both directions.
func (c *Conn) LastAck() time.Time { return c.start.Add(c.flight.ackedAt) }

// Paused says that this process has just woken from being suspended, so that
// neither end takes the pause for delay or loss on the network.
func (c *Conn) Paused(now time.Time) {
	c.advance(now)
	c.flight.measureFrom = c.flight.next()
	c.flight.timerFrom = c.now
	c.acks.untimedUntil = c.now + wakeDrainTime
	for _, l := range c.lanes.used {
		l.in.RestartStall(c.now)
		l.out.CancelRepeats()
	}
	c.keepalive.heardAt = c.now
}

// PathChanged forgets what was measured on the old path, and resends at once
// whatever was under way on it.
func (c *Conn) PathChanged(now time.Time) {
	c.advance(now)
	c.restart(congestion.NewRTT(c.RTT()))
	c.mtu.onPathChanged()
}
