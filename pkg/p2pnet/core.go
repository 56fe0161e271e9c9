package p2pnet

import (
	"cmp"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	tickInterval = 100 * time.Millisecond
	// The core runs every tick, so a gap this long means that the process was suspended.
	suspendedAfter = time.Second
	// burstPackets bounds what one link sends in one poll, and so how long the lock is held.
	burstPackets = 64
)

type phase uint8

const (
	phaseJoining phase = iota
	phaseRunning
	phaseHandingOver // the game is out of the session, and its state is on the way to the heir
	phaseClosing     // only goodbyes are left
	phaseDone
)

// core is a session's protocol state. It has no socket, clock, goroutine or lock, and calls no game code:
// the time and datagrams go in, and datagrams and the game's queues come out. Its parts are the core_*.go files.
type core struct {
	cfg    Config
	limits Limits
	events *registry
	random io.Reader

	now      time.Time
	nextTick time.Time
	nextDue  time.Time // no link has work before this, unless it is dirty

	phase       phase
	why         *DisconnectError
	joinErr     error
	undelivered bool
	closeAt     time.Time // when the game asked to leave

	id, hostID PeerID
	hosting    bool
	session    uint64
	epoch      epoch
	rules      rules
	secret     handshake.Secret
	clock      sessionClock
	members    []*member // sorted by id; this peer too, and on the host the tools

	former     formerPlayers
	skippedIDs []PeerID // given out by another host, to players whom this one has not met
	claims     claims

	socket   *port // the first, which dials
	links    []*link
	linkByID map[uint32]*link
	dirty    []*link
	up       *link // a client's link to the host
	source   *link // the link whose messages are being read
	own      addresses

	acceptor   *handshake.Acceptor
	applicants []*applicant
	dials      []*dial
	joinBy     time.Time

	inbox      queue // from other peers, for Update
	local      queue // from this peer, for Update
	background queue
	outbox     outbox
	traces     []Packet
	logs       []slog.Record
	news       bool // someone may be waiting for what has happened since the shell last looked

	calls    map[uint64]*pendingCall
	queries  map[uint64]*query
	lastCall uint64
	streams  sentStreams
	sync     syncState
	change   hostChangeState

	head       []byte // scratch
	ids        []PeerID
	recipients []*member
	mark       uint64
}

// port is the core's side of a transport.
type port struct {
	number int
	out    sock.Batch
	closed bool
	udp    bool           // it can send to an IP address
	public netip.AddrPort // a relay's view of the session's socket
}

// route is a transport and an address on it.
type route struct {
	port *port
	addr sock.Addr
}

func (r route) same(other route) bool { return r.port == other.port && r.addr.Key == other.addr.Key }

func (r route) send(packet []byte) {
	if !r.port.closed {
		r.port.out.Add(r.addr, packet)
	}
}

func newCore(cfg Config, events *registry, random io.Reader, now time.Time) *core {
	return &core{
		cfg: cfg, limits: cfg.Limits, events: events, random: random,
		now: now, nextTick: now.Add(tickInterval), nextDue: now, clock: newSessionClock(now),
		linkByID: map[uint32]*link{}, calls: map[uint64]*pendingCall{}, queries: map[uint64]*query{},
	}
}

// advance sets the time. It comes before anything else that the caller does.
func (c *core) advance(now time.Time) {
	gap := now.Sub(c.now)
	if gap <= 0 {
		return
	}
	c.now = now
	if gap < suspendedAfter {
		return
	}
	// The silence was ours. Crediting it to the peers gives the socket time to be read.
	for _, l := range c.links {
		l.conn.Paused(now)
		l.heard, l.progressAt = l.heard.Add(gap), l.progressAt.Add(gap)
		c.touch(l)
	}
	for _, m := range c.members {
		m.since = m.since.Add(gap)
	}
	c.log(slog.LevelInfo, "the process was suspended", slog.Duration("for", gap))
}

// poll runs the timers and puts what is due into the ports' batches.
func (c *core) poll() {
	if c.phase == phaseDone {
		return
	}
	if !c.now.Before(c.nextTick) {
		c.nextTick = c.now.Add(tickInterval)
		c.tick()
	}
	for _, d := range c.dials {
		c.pollDial(d)
	}
	c.pollHandover()
	for _, l := range c.dirty {
		l.dirty = false
		c.transmit(l)
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	if !c.now.Before(c.nextDue) {
		c.nextDue = c.nextTick
		for _, l := range c.links {
			if c.now.Before(l.due) {
				c.nextDue = earlier(c.nextDue, l.due)
			} else {
				c.transmit(l)
			}
		}
	}
	if c.phase == phaseClosing && !slices.ContainsFunc(c.links, (*link).sayingGoodbye) {
		c.phase = phaseDone
	}
}

// deadline is when poll next has work, if nothing arrives first.
func (c *core) deadline() time.Time {
	at := earlier(c.nextTick, c.nextDue)
	for _, d := range c.dials {
		if d.active() {
			at = earlier(at, d.dialer.Deadline())
		}
	}
	return at
}

func (c *core) transmit(l *link) {
	if !l.sending() {
		l.due = c.nextTick
		return
	}
	to := l.path.route
	l.tracing = to
	for range burstPackets {
		packet := l.conn.AppendPacket(to.port.out.Tail(), c.now)
		if len(packet) == 0 {
			break
		}
		to.send(packet)
	}
	l.due = l.conn.Deadline()
	c.nextDue = earlier(c.nextDue, l.due)
}

// touch notes that a link may have something to send.
func (c *core) touch(l *link) {
	if !l.dirty {
		l.dirty = true
		c.dirty = append(c.dirty, l)
	}
}

// tick does the work for which a tenth of a second is precise enough.
func (c *core) tick() {
	for i := len(c.links) - 1; i >= 0; i-- { // a link may remove itself
		c.tickLink(c.links[i])
	}
	c.tickDials()
	if c.phase == phaseHandingOver {
		c.watchMembers()
		c.tickMerge()
	}
	if c.phase != phaseRunning {
		return
	}
	if c.acceptor != nil {
		c.acceptor.Expire(c.now)
		c.reviewApplicants()
	}
	c.expireCalls()
	c.knock()
	c.claims.poll(c.now, c.sendClear)
	if c.hosting {
		c.watchMembers()
		c.removeSlowMembers()
		c.tickMerge()
	} else {
		c.tickSync()
		c.tickElection()
		c.watchHost()
	}
}

func (c *core) notify(n *notice) {
	if c.source != nil {
		c.source.waiting++
	}
	c.inbox.items = append(c.inbox.items, item{notice: n, origin: c.source})
	c.inbox.bytes += itemSize
	c.news = true
}

// log queues a record: a handler is the game's code, and may block.
func (c *core) log(level slog.Level, text string, attrs ...slog.Attr) {
	if len(c.logs) < maxBackground && c.cfg.Logger.Handler() != slog.DiscardHandler {
		record := slog.NewRecord(c.now, level, text, 0)
		record.AddAttrs(attrs...)
		c.logs, c.news = append(c.logs, record), true
	}
}

func peerAttr(id PeerID) slog.Attr { return slog.Uint64("peer", uint64(id)) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (c *core) findMember(id PeerID) (int, bool) {
	return slices.BinarySearchFunc(c.members, id, func(m *member, id PeerID) int { return cmp.Compare(m.ID, id) })
}

// member returns nil for an id that is unknown or has gone.
func (c *core) member(id PeerID) *member {
	if i, found := c.findMember(id); found && !c.members[i].gone {
		return c.members[i]
	}
	return nil
}

// needsUpdate reports whether the host has work for Update that is not in a queue.
func (c *core) needsUpdate() bool {
	return slices.ContainsFunc(c.applicants, func(a *applicant) bool { return a.needsGame && !a.asked }) ||
		c.nextToSync() != nil
}
