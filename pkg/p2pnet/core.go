package p2pnet

import (
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	tickInterval = 100 * time.Millisecond
	// The core runs every tick, so a gap this long means that the process was suspended.
	suspendedAfter = time.Second
)

// core is a session's protocol state. It has no socket, clock, goroutine or lock, and calls no game code:
// the time and datagrams go in, and datagrams and the game's queues come out.
//
// It only joins its parts. Each part points to the ones above it in this list that it needs, and none to the core.
type core struct {
	env    env
	clock  sessionClock
	mail   mailbox
	links  linkTable
	roster roster
	calls  callTable
	door   door
	claims claims
	bans   banList
	life   life
	out    sender

	// Exactly one of these is set.
	host   *host
	client *client

	nextTick time.Time
	ids      []PeerID // scratch space for a message's recipients
}

// role is what a host and a client each do in their own way.
type role interface {
	// review judges the peers that have dialled this one.
	review()
	// heard is told of each packet from a member.
	heard(m *member)
	onControl(l *link, kind wire.Kind, body []byte, how arrival) error
	onPath(l *link)
	onBye(l *link, why DisconnectError)
	// lose is told of an open link that cannot go on.
	lose(l *link, why DisconnectError)
	// close leaves the session, or reports that Update must first see a change of host through.
	close() (pending bool)
}

// setup is everything that a core takes from the outside world when it starts.
type setup struct {
	cfg    Config
	now    time.Time
	random io.Reader
	own    endpoint.Own
	target *destination // a core with none hosts
}

func newCore(in setup, events *registry) *core {
	c := &core{
		env:   env{cfg: in.cfg, now: in.now, random: in.random, own: in.own, rules: wire.Rules{Players: in.cfg.Limits.Players}},
		clock: newSessionClock(in.now), nextTick: in.now.Add(tickInterval),
	}
	e := &c.env
	c.links = linkTable{env: e, uplink: conn.NewUplink(in.now), byID: map[uint32]*link{}, nextDue: in.now}
	c.roster = roster{env: e, mail: &c.mail}
	c.calls = callTable{mail: &c.mail, pending: map[uint64]*pendingCall{}}
	c.door, c.claims = door{env: e}, claims{env: e}
	c.bans = banList{env: e, roster: &c.roster, byKey: map[Key]*banEntry{}}
	c.life = life{env: e, links: &c.links, mail: &c.mail, calls: &c.calls, door: &c.door}
	c.out = sender{env: e, life: &c.life, roster: &c.roster, mail: &c.mail, calls: &c.calls, events: events}
	if in.target == nil {
		c.found()
		return c
	}
	c.client = newClient(c)
	c.client.dials.start(in.target.routes(&e.own), in.target.hostKey, e.request())
	return c
}

func (c *core) role() role {
	if c.host != nil {
		return c.host
	}
	return c.client
}

// hosting returns the host's state, or nil if this peer is a client or its session is over.
func (c *core) hosting() *host {
	if !c.life.running() {
		return nil
	}
	return c.host
}

// advance sets the time.
func (c *core) advance(now time.Time) {
	gap := now.Sub(c.env.now)
	if gap <= 0 {
		return
	}
	c.env.now = now
	c.env.pauses.onGap(gap)
	if gap < suspendedAfter {
		return
	}
	// Nobody times out before the socket has been read.
	c.links.wake(gap)
	if c.host != nil {
		c.host.wake(gap)
	} else {
		c.client.up.lostAt = c.client.up.lostAt.Add(gap)
	}
	c.env.log(slog.LevelInfo, "the process was suspended", slog.Duration("for", gap))
}

// poll runs the timers and puts what is due into the ports' batches.
func (c *core) poll() {
	if c.life.phase == phaseDone {
		return
	}
	if !c.env.now.Before(c.nextTick) {
		c.nextTick = c.env.now.Add(tickInterval)
		c.tick()
	}
	if c.life.phase == phaseHandingOver {
		c.host.pollHandover()
	}
	if c.dialing() {
		c.client.dials.poll()
	}
	if c.client != nil && c.client.up.link != nil {
		c.client.up.link.flushPacked()
	}
	c.links.poll(c.nextTick)
	if c.life.phase == phaseClosing && !slices.ContainsFunc(c.links.all, (*link).sayingGoodbye) {
		c.life.phase = phaseDone
	}
}

func (c *core) dialing() bool { return c.client != nil && c.life.phase < phaseClosing }

// deadline is when poll next has work, if nothing arrives first.
func (c *core) deadline() time.Time {
	at := earlier(c.nextTick, c.links.deadline())
	if c.dialing() {
		return c.client.dials.deadline(at)
	}
	return at
}

// tick does the work for which a tenth of a second is precise enough.
func (c *core) tick() {
	c.env.pauses.tick(len(c.mail.inbox.items) > 0)
	for _, l := range slices.Clone(c.links.all) { // ending one link can end others
		if l.open() && l.conn.Err() != nil {
			c.breakLink(l, DisconnectError{ReasonTimeout, l.conn.Err().Error()})
		} else if l.state != linkDead {
			l.tick()
		}
	}
	if c.life.running() {
		c.role().review()
		c.calls.expire(c.env.now)
		c.door.knock(&c.roster)
		c.claims.tick()
	}
	switch {
	case c.life.phase >= phaseClosing:
	case c.client != nil:
		c.client.tick()
	default:
		winner := c.host.tick()
		if winner != nil {
			c.yield(winner)
		}
	}
}

// needsUpdate reports whether Update has work.
func (c *core) needsUpdate() bool {
	h := c.hosting()
	return len(c.mail.inbox.items)+len(c.mail.local.items) > 0 || h != nil && (c.door.needsGame() || h.snapshots.next() != nil)
}

// close leaves the session, or reports that Update must first see a change of host through.
func (c *core) close() (pending bool) {
	c.out.sendStaged()
	if c.life.closeAt.IsZero() {
		c.life.closeAt = c.env.now
	}
	if !c.life.running() {
		return false
	}
	return c.role().close()
}

// answer queues the answer to a call, even if the queue is full. Only the refusals for a caller that
// goes on calling and takes nothing can reach the limit on that, and then the link is given up.
func (c *core) answer(request *message, kind wire.CallKind, reply Payload) error {
	err := c.out.answer(request, kind, reply)
	switch caller := request.From; {
	case err != nil || caller == c.roster.self || c.out.outlet.queuedFor(caller, request.lane) <= c.env.overflowLimit():
	case c.host != nil:
		c.host.guests.drop(c.roster.get(caller), errTooFarBehind)
	default:
		c.life.end(DisconnectError{ReasonTooSlow, "the host is not taking this peer's answers"})
	}
	return err
}

// hostPlace is what the code and the invite hold.
func (c *core) hostPlace() endpoint.Place {
	if c.client != nil {
		return c.client.hostPlace
	}
	return c.env.codePlace()
}

// portChanged is told of a transport that was added or has closed.
func (c *core) portChanged(port *endpoint.Port) {
	if port.Self.Network != "" {
		c.addrsChanged()
	}
}

// addrsChanged tells the host where else to find this peer, should it become host.
func (c *core) addrsChanged() {
	if c.client != nil && c.life.running() && c.client.up.link.open() {
		c.client.up.link.offerAddrs()
	}
}

// sendMarks records how far each link must be acknowledged for all that is queued now to have arrived.
// It reports false while some messages have not reached a link.
func (c *core) sendMarks(marks map[*link]conn.Offsets) bool {
	if c.out.outbox.waiting() > 0 || c.roster.find(func(m *member) bool { return len(m.held) > 0 }) != nil {
		return false
	}
	for _, l := range c.links.all {
		if l.open() {
			marks[l] = l.conn.Ends()
		}
	}
	return true
}
