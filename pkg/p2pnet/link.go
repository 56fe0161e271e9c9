package p2pnet

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// What one link may have waiting for the game. Past it reliable messages stay in the link, and unreliable ones are dropped.
	maxWaiting           = 8192
	maxWaitingUnreliable = 1 << 20 // bytes

	// burstPackets bounds what one link sends in one poll, and so how long the lock is held.
	burstPackets = 64

	addrChangesPerSecond = 5
	// statsPerSecond bounds a request that is far cheaper to make than to answer.
	statsPerSecond = 100
)

var errTooManyRequests = errors.New("too many requests")

type linkState uint8

const (
	linkDialed    linkState = iota // the keys exist, but the host has not used them yet
	linkOpen                       // in use
	linkClosing                    // a goodbye is queued behind the data
	linkRepeating                  // the data was abandoned, and the goodbye is repeated until it is seen
	linkDraining                   // the peer said goodbye, and may need to hear that we saw it
	linkDead
)

// link is one connection, and what the session keeps for it.
type link struct {
	env      *env
	table    *linkTable
	conn     *conn.Conn
	id       uint32
	state    linkState
	toHost   bool
	member   *member       // the other end; nil until a joiner is welcomed
	features wire.Features // of the other end

	handshakeHash [32]byte // which binds a proof to this link

	heard      time.Time
	progressAt time.Time // when it last acknowledged data, or had none to acknowledge
	due        time.Time
	dirty      bool

	paths   paths.Set
	punched bool
	holdsUp bool // a raise that others wanted was refused for its sake
	goodbye goodbye
	absence absence
	tracer  linkTracer
	health  linkHealth

	lanes   [conn.Lanes]*linkLane
	order   laneOrder
	packing linkPacker
	streams receivedStreams

	// Only a host uses these.
	comparing     [FromMirror + 1]*parcel // by purpose, the states that wait for the peer to say what it has
	snapshotLimit int                     // the peer's, or 0 if it has not said

	waiting           int         // its reliable messages and notices in the inbox
	waitingUnreliable int         // bytes of its unreliable messages there
	muted             atomic.Bool // drop what it sent that the game has not seen yet

	events              *eventLimit
	addrRate, statsRate *rate.Limiter
}

// sentName is a name that a link has carried. The peer knows it once the stream is acknowledged up to end.
type sentName struct {
	name string
	end  uint64
}

func (l *link) open() bool    { return l != nil && l.state == linkOpen }
func (l *link) sending() bool { return l.state == linkOpen || l.state == linkClosing }
func (l *link) queued() int   { return l.conn.Totals().Queued() + l.packing.bytes }

// slack is added to every wait for progress, since a loss on a long path takes many seconds to repair.
// The round trip is capped, because a peer can stretch it at will.
func (l *link) slack() time.Duration { return 8 * min(l.conn.RTT(), 2*time.Second) }

// stalled reports whether the link has had data waiting, and acknowledged none, for that long.
func (l *link) stalled(d time.Duration) bool { return l.env.now.Sub(l.progressAt) > d+l.slack() }

func (l *link) silence() time.Duration { return l.env.now.Sub(l.heard) }

// touch notes that the link may have something to send.
func (l *link) touch() {
	if !l.dirty {
		l.dirty, l.table.dirty = true, append(l.table.dirty, l)
	}
}

// openWindow lets the peer send that many more bytes on a lane.
func (l *link) openWindow(n *linkLane, bytes int) {
	if l.state != linkDead {
		n.Release(bytes)
		l.touch()
	}
}

func (l *link) sendControl(msg []byte) { l.sendOn(l.lane(0), msg, nil) }

// sendOn queues head and body as one message, and returns how much of the window that takes.
func (l *link) sendOn(n *linkLane, head, body []byte) int {
	l.flushPacked()
	n.Send(head, body)
	l.countControl(wire.Kind(head[0]), true, len(head)+len(body))
	return l.noteQueued(n, head, len(body))
}

func (l *link) noteQueued(n *linkLane, head []byte, bodySize int) int {
	l.touch()
	if l.env.cfg.Trace != nil {
		l.traceQueued(n, head, bodySize)
	}
	return conn.Cost(len(head) + bodySize)
}

// sendReply queues the answer to a request, and charges it to the peer's own window.
// That bounds what a peer can make this one queue by asking.
func (l *link) sendReply(head, body []byte) error {
	n := l.lane(0)
	if n.flow.UnackedOf(n.flow) > 2*max(l.env.cfg.Limits.PeerQueue, wire.MaxControl) {
		return errTooManyRequests
	}
	n.charge(n.flow, l.sendOn(n, head, body))
	return nil
}

func (l *link) sendUnreliable(head, body []byte) {
	l.conn.SendUnreliable(head, body)
	l.touch()
}

// sendOutOfBand sends one message in a packet of its own, whatever is queued.
func (l *link) sendOutOfBand(to endpoint.Route, msg []byte) {
	l.tracer.route = to
	to.Send(l.conn.AppendOutOfBand(to.Port.Out.Tail(), l.env.now, msg))
}

// send queues an event, with its name if the peer may lack it, and returns how much of the window that takes.
func (l *link) send(m *message, rules Rule) (cost int) {
	n := l.lane(m.lane)
	switch {
	case !m.Reliable():
		l.sendUnreliableEvent(n, m, rules)
		return 0
	case n.number == 0 || l.toHost:
		return l.sendReliableEvent(n, m)
	}
	last := l.keepOrder(n, m)
	cost = l.sendReliableEvent(n, m)
	if last != nil {
		*last = n.Written()
	}
	return cost
}

func (l *link) sendReliableEvent(n *linkLane, m *message) (cost int) {
	l.flushPacked()
	e := l.env
	sent, _ := n.sentNames.Get(m.ID)
	named := m.Name != "" && sent.name != m.Name
	e.head = m.AppendHeader(e.head[:0], l.toHost, named)
	if m.change != nil { // its data never changes, so a burst for many players is in memory only once
		n.SendShared(e.head, m.Data)
	} else {
		n.Send(e.head, m.Data)
	}
	if named {
		n.sentNames.Set(m.ID, sentName{m.Name, n.Written()})
	}
	l.countEvent(m, true, len(e.head)+len(m.Data))
	return l.noteQueued(n, e.head, len(m.Data))
}

func (l *link) sendUnreliableEvent(n *linkLane, m *message, rules Rule) {
	e := l.env
	sent, known := n.sentNames.Get(m.ID)
	// Only reliable events may give an id another name, since flow control bounds how often they do.
	if m.Name != "" && !known && n.sentNames.Fits(m.ID) {
		l.sendControl(wire.KindName.With([]byte(m.Name)...))
		n.sentNames.Set(m.ID, sentName{m.Name, n.Written()})
	}
	named := m.Name != "" && (sent.name != m.Name || n.Acked() < sent.end)
	e.head = m.AppendHeader(e.head[:0], l.toHost, named)
	if len(e.head)+len(m.Data) > conn.MaxUnreliable {
		e.head = m.AppendHeader(e.head[:0], l.toHost, false)
	}
	if rules&LowPriority != 0 {
		l.conn.SendLowPriority(e.head, m.Data)
	} else {
		l.conn.SendUnreliable(e.head, m.Data)
	}
	l.touch()
	l.countEvent(m, true, len(e.head)+len(m.Data))
	l.events.expectReceipt()
}

// receive decrypts a packet, and books what it acknowledges.
func (l *link) receive(from endpoint.Route, packet []byte) (conn.Receipt, error) {
	now, acked, lastAck := l.env.now, l.conn.Totals().Acked, l.conn.LastAck()
	l.tracer.route = from
	receipt, err := l.conn.Receive(now, packet)
	if err != nil {
		return receipt, err
	}
	l.heard = now
	l.health.onPacket(now, &receipt)
	l.touch()
	l.events.excuse(now, l.conn.LastAck().Sub(lastAck))
	if l.conn.Totals().Acked > acked {
		l.progressAt, l.holdsUp = now, false
		for n := range l.usedLanes() {
			n.flow.Acknowledge(n.Acked())
		}
	}
	if l.state == linkDialed {
		l.state = linkOpen
	}
	if l.open() {
		l.paths.Heard(now, from, receipt.Newest, len(receipt.Unreliable) == 1 && isPathProbe(receipt.Unreliable[0]))
	}
	return receipt, nil
}

func isPathProbe(msg []byte) bool {
	return len(msg) > 0 && (wire.Kind(msg[0]) == wire.KindChallenge || wire.Kind(msg[0]) == wire.KindResponse)
}

// transmit puts the packets that are due into the port's batch.
func (l *link) transmit() {
	to := l.paths.Current.Route
	l.tracer.route = to
	for range burstPackets {
		packet := l.conn.AppendPacket(to.Port.Out.Tail(), l.env.now)
		if len(packet) == 0 {
			break
		}
		to.Send(packet)
	}
	l.due = l.conn.Deadline()
}

func (l *link) tick() {
	if l.queued() == 0 {
		l.progressAt = l.env.now
	}
	if l.toHost && l.sending() {
		l.absence.tick(l)
	}
	if !l.open() {
		l.tickGoodbye()
		return
	}
	if l.toHost && l.conn.NeedsReply() { // only a host answers probes
		l.sendControl(wire.AppendNumbers(nil, wire.KindProbe, 0, uint64(wire.Reliable)))
		l.conn.ExpectReply()
	}
	l.tickHealth()
	for _, p := range l.comparing {
		if p != nil {
			p.tick()
		}
	}
	l.paths.Tick(l.env.now, paths.ChallengeInterval+l.slack())
	if l.waiting >= maxWaiting || l.conn.WindowFull() {
		l.events.holdBack(l.env.now, tickInterval)
	}
}

func (l *link) tickHealth() {
	l.health.tick(l.env.now, l.conn)
	if !l.toHost || l.env.cfg.Tool {
		return
	}
	if report := l.health.dueReport(l.env.now, l.conn); report != nil {
		l.sendOutOfBand(l.paths.Current.Route, report) // a full link would drop it, just when it matters
	}
}
