package p2pnet

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

const (
	// linger is how long a goodbye waits without progress, round trips aside.
	linger = 3 * time.Second
	// abruptLinger is how long a goodbye that skips the queue is repeated.
	abruptLinger = time.Second
	// lastWordCopies is how often a packet is sent when there will be no second chance.
	lastWordCopies = 4
)

type linkState uint8

const (
	linkDialed    linkState = iota // the keys exist, but the host has not used them yet
	linkOpen                       // in use
	linkClosing                    // a goodbye is queued behind the data
	linkRepeating                  // lastWord is repeated until it is seen
	linkDraining                   // the peer said goodbye, and may need to hear that we saw it
	linkDead
)

// link is one connection and what the session keeps for it.
type link struct {
	conn   *conn.Conn
	id     uint32
	state  linkState
	member *member // the other end; nil until a joiner is welcomed
	dial   *dial   // the attempt that made it, until then
	heard  time.Time
	due    time.Time
	dirty  bool

	features features // of the other end

	path    *path
	paths   []*path
	punched bool

	tracing  route // the path of the packet being made or read
	untraced []tracedMessage

	lastWord []byte
	linger   time.Duration // how long its goodbye waits without progress
	endsAt   time.Time     // zero for a goodbye that lasts as long as it makes progress
	muted    atomic.Bool   // drop what it sent that the game has not seen yet
	dataEnd  uint64        // where the data before the goodbye ends

	sentNames  nameTable[sentName]
	heardNames nameTable[string]
	streams    receivedStreams

	flow
	events     *eventLimit
	addrRate   *rate.Limiter
	statsRate  *rate.Limiter
	incoming   *incomingSnapshot
	syncServed bool
	clock      clockProbe
}

func (l *link) sending() bool       { return l.state == linkOpen || l.state == linkClosing }
func (l *link) sayingGoodbye() bool { return l.state == linkClosing || l.state == linkRepeating }

// patience is how long a link may make no progress: a loss on a long path takes many seconds to repair.
// The round trip is capped, since a peer can stretch it at will.
func (l *link) patience(base time.Duration) time.Duration {
	return base + 8*min(l.conn.RTT(), 2*time.Second)
}

// addLink returns nil in the rare case that the connection's id is taken.
func (c *core) addLink(keys handshake.Keys, terms greeting, to route) *link {
	if c.linkByID[keys.LocalID] != nil {
		return nil
	}
	first := &path{route: to, via: viaOf(to.addr), proved: true, heard: c.now}
	l := &link{
		id: keys.LocalID, heard: c.now, due: c.now, path: first, paths: []*path{first},
		features: terms.Features,
		events:   newEventLimit(c.limits.EventRate, c.cfg.Timeout), addrRate: newLimiter(addrChangesPerSecond), statsRate: newLimiter(statsPerSecond),
		flow: flow{progressAt: c.now},
	}
	largest := max(terms.Message+maxHeader, maxControl)
	window := max(terms.PeerQueue, 2*conn.Cost(largest))
	cfg := conn.Config{
		LocalID: keys.LocalID, RemoteID: keys.RemoteID, SendKey: keys.Send, ReceiveKey: keys.Receive, RTT: keys.RTT,
		Window: window, PeerWindow: window, MaxMessage: largest, NoRepeats: c.cfg.NoRepeats || terms.NoRepeats,
		PeerFixedSize: !terms.Features.has(featureSmallPackets),
	}
	if c.cfg.Trace != nil {
		cfg.Trace = func(t conn.Trace) { c.traceSession(l, t) }
	}
	l.conn = conn.New(cfg, c.now)
	c.links, c.linkByID[l.id] = append(c.links, l), l
	return l
}

func (c *core) removeLink(l *link) {
	if l.state == linkDead {
		return
	}
	if l.state == linkClosing && l.conn.Acked() < l.dataEnd && c.phase == phaseClosing {
		c.undelivered = true
	}
	l.state = linkDead
	c.forgive(l)
	delete(c.linkByID, l.id)
	c.links = slices.DeleteFunc(c.links, func(other *link) bool { return other == l })
}

func (c *core) sendControl(l *link, msg []byte) { c.sendReliable(l, msg, nil) }

// sendReliable queues head and body as one message, and returns its cost.
func (c *core) sendReliable(l *link, head, body []byte) int {
	l.conn.SendReliable(head, body)
	c.touch(l)
	if c.cfg.Trace != nil {
		c.traceQueued(l, head, len(body))
	}
	return conn.Cost(len(head) + len(body))
}

func (c *core) sendLoose(l *link, head, body []byte) {
	l.conn.SendUnreliable(head, body)
	c.touch(l)
}

// sendLone sends one message in a packet of its own, whatever is queued.
func (c *core) sendLone(l *link, to route, msg []byte) {
	l.tracing = to
	to.send(l.conn.AppendOutOfBand(to.port.out.Tail(), c.now, msg))
}

func (c *core) sendLastWord(l *link, msg []byte) {
	for range lastWordCopies {
		c.sendLone(l, l.path.route, msg)
	}
}

// closeLink sends last after everything that is queued.
func (c *core) closeLink(l *link, last []byte) {
	l.state, l.lastWord, l.dataEnd = linkClosing, last, l.conn.Written()
	l.progressAt, l.linger = c.now, linger
	c.forgive(l)
	c.sendControl(l, last)
}

// cutLink abandons what is queued, and repeats last for a while.
func (c *core) cutLink(l *link, last []byte, lasting time.Duration) {
	l.state, l.lastWord, l.endsAt = linkRepeating, last, c.now.Add(lasting)
	c.forgive(l)
	c.sendLone(l, l.path.route, last)
}

// drainLink answers a goodbye.
func (c *core) drainLink(l *link) {
	c.sendLastWord(l, []byte{byte(controlByeSeen)})
	if l.sayingGoodbye() {
		c.removeLink(l)
		return
	}
	l.state, l.endsAt = linkDraining, c.now.Add(l.patience(linger))
	c.forgive(l)
}

func (c *core) tickLink(l *link) {
	if l.conn.Acked() == l.conn.Written() {
		l.progressAt = c.now
	}
	switch l.state {
	case linkOpen:
		if err := l.conn.Err(); err != nil {
			c.breakLink(l, DisconnectError{ReasonTimeout, err.Error()})
			return
		}
		if l.conn.NeedsReply() && (l == c.up || l.dial != nil) { // only a host answers probes
			c.sendControl(l, appendNumbers(nil, controlProbe, 0, uint64(ReliableOrdered)))
		}
		c.tickPaths(l)
		if l.waiting >= maxWaiting || l.conn.WindowFull() {
			l.events.holdBack(c.now, tickInterval)
		}
		if l == c.up {
			c.askClock(l)
		}
	case linkClosing:
		patience := l.patience(l.linger)
		if c.now.Sub(l.progressAt) > patience || c.now.Sub(l.heard) > patience || !l.endsAt.IsZero() && c.now.After(l.endsAt) {
			c.sendLastWord(l, l.lastWord)
			c.removeLink(l)
		}
	case linkRepeating, linkDraining:
		if c.now.After(l.endsAt) {
			c.removeLink(l)
		} else if l.state == linkRepeating {
			c.sendLone(l, l.path.route, l.lastWord)
		}
	case linkDialed, linkDead:
	}
}

func goodbye(why DisconnectError) []byte {
	return control(controlBye, farewell{Reason: why.Reason, Message: why.Message})
}

// sayGoodbye waits for the queue to drain only where the peer can be expected to take it.
func (c *core) sayGoodbye(l *link, why DisconnectError) {
	switch why.Reason {
	case ReasonTooSlow:
		lasting := abruptLinger
		if l.member != nil && l.member.Away && l.queued() <= 2*c.limits.PeerQueue {
			lasting = c.cfg.Timeout - c.now.Sub(l.heard) // so that it learns why, should it come back in time
		}
		c.cutLink(l, goodbye(why), max(lasting, abruptLinger))
	case ReasonTimeout, ReasonReplaced, ReasonProtocol:
		c.cutLink(l, goodbye(why), abruptLinger)
	case ReasonKicked: // it does not get to keep its queue in our memory by reading slowly
		c.closeLink(l, goodbye(why))
		l.endsAt = c.now.Add(c.cfg.Timeout)
	default:
		c.closeLink(l, goodbye(why))
	}
}

func (c *core) onBye(l *link, f *farewell) error {
	wasOpen := l.state == linkOpen
	c.drainLink(l)
	switch {
	case !wasOpen:
	case l == c.up || l.dial != nil && c.phase == phaseJoining:
		c.end(f.why())
	case l.member != nil:
		// A client does not get to claim that it was kicked.
		c.drop(l.member, DisconnectError{ReasonLeft, f.why().Message})
	}
	return nil
}

// leave ends the session for this peer and, on a host, for all.
func (c *core) leave() {
	if c.phase == phaseHandingOver {
		return
	}
	c.sendStaged()
	if c.phase == phaseRunning && !c.betweenHosts() {
		c.sync.asked, c.sync.everDone, c.outbox.held = false, true, false // nothing waits for a snapshot any more
		c.releaseBacklog()
	}
	if c.hosting {
		c.end(DisconnectError{Reason: ReasonEnded})
	} else {
		c.end(DisconnectError{Reason: ReasonLeft})
	}
}

// end is the one way out of a session. Links that are still open are told why.
func (c *core) end(why DisconnectError) {
	if c.phase >= phaseClosing {
		return
	}
	if c.phase == phaseJoining && c.joinErr == nil {
		c.joinErr = &why
	}
	c.phase = phaseClosing
	c.undelivered = c.outbox.waiting() > 0
	c.dials, c.change.handover, c.change.election = nil, nil, nil
	c.endForGame(why)
	for _, l := range slices.Clone(c.links) {
		switch l.state {
		case linkOpen:
			c.sayGoodbye(l, why)
		case linkDialed: // a late welcome must find nothing
			c.removeLink(l)
		default:
		}
		// Only a goodbye that carries data is worth the caller's time.
		if l.state == linkRepeating {
			c.sendLastWord(l, l.lastWord)
			c.removeLink(l)
		}
	}
}

// endForGame tells the game, once, that its session is over.
func (c *core) endForGame(why DisconnectError) {
	if c.why != nil {
		return
	}
	c.why = &why
	c.failCalls(func(*pendingCall) error { return c.why })
	c.notify(&notice{kind: noticeDisconnect, why: why})
	c.refuseAll("the session has ended")
	c.log(slog.LevelInfo, "the session ended", slog.String("reason", string(why.Reason)), slog.String("message", why.Message))
}

// fail ends the session after a panic. Nothing in the core can be trusted then, so the goodbyes are only attempted.
func (c *core) fail(cause error) {
	if c.why != nil && c.why.Reason == ReasonPanic {
		return
	}
	why := DisconnectError{ReasonPanic, cause.Error()}
	c.source = nil
	_ = guard.Run(func() { c.endForGame(why) }) // the first panic is the one to report
	_ = guard.Run(func() {
		bye := goodbye(DisconnectError{ReasonEnded, "it stopped after an internal error"})
		for _, l := range c.links {
			if l.state == linkOpen && !(c.hosting && c.rules.Migrate) { // silence makes the players elect a new host
				c.sendLastWord(l, bye)
			}
		}
	})
	c.phase, c.why, c.news = phaseDone, &why, true
}

// violated ends a link whose other end broke the protocol.
func (c *core) violated(l *link, err error) {
	c.breakLink(l, DisconnectError{ReasonProtocol, clip(err.Error())})
}

// breakLink ends a link that cannot go on, and with it the session if that was the link to the host.
func (c *core) breakLink(l *link, why DisconnectError) {
	switch {
	case l.state != linkOpen:
		c.removeLink(l)
	case l.dial != nil && c.phase == phaseRunning:
		c.dropDial(l.dial)
	case l.dial != nil || l == c.up:
		c.end(why)
	default:
		c.drop(l.member, why)
	}
}
