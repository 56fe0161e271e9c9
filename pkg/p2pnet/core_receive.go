package p2pnet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

// First bytes of datagrams. Those below firstOurs belong to STUN and the relay.
const (
	firstOurs    = 0x40
	firstSession = 0x80

	kindRelayChallenge = 0x46
	kindRelayAnswer    = 0x47
	kindKnock          = 0x48
	relayChallengeSize = 17
)

// What one link may have waiting for the game. Past it reliable messages stay in the link, and unreliable ones are dropped.
const (
	maxWaiting         = 8192
	maxWaitingLoose    = 1 << 20 // bytes of unreliable messages
	maxBackground      = 16384   // messages, traces or log records
	maxBackgroundBytes = 4 << 20
)

// arrival is how a message came.
type arrival struct {
	from     *route // a pointer, since copying it for every message shows in a flood
	reliable bool
	alone    bool   // as the only message of a lone packet
	number   uint64 // of the packet, if unreliable
	resends  int    // if reliable
}

func (c *core) receive(from route, packet []byte) {
	switch {
	case c.phase == phaseDone || len(packet) == 0:
	case packet[0] >= firstSession:
		c.receiveSession(from, packet)
	case packet[0] == kindRelayChallenge:
		c.traceClear(from, packet, false)
		c.answerRelay(from, packet)
	case handshake.ForAcceptor(packet):
		c.traceClear(from, packet, false)
		c.receiveFromJoiner(from, packet)
	default:
		c.traceClear(from, packet, false)
		c.receiveFromHost(packet)
	}
}

// sendClear sends a datagram that is not a session packet.
func (c *core) sendClear(to route, packet []byte) {
	if len(packet) > 0 {
		c.traceClear(to, packet, true)
		to.send(packet)
	}
}

// answerRelay proves our address to a relay, which has dropped what provoked the challenge.
func (c *core) answerRelay(from route, challenge []byte) {
	if len(challenge) != relayChallengeSize {
		return
	}
	known := slices.ContainsFunc(c.links, func(l *link) bool { return l.findPath(from) != nil }) || c.claims.dialing(from)
	for _, d := range c.dials {
		if slices.ContainsFunc(d.targets, from.same) {
			if known = true; !d.hurried {
				d.hurried = true // once, or a relay that never accepts would make us spin
				d.dialer.Hurry(c.now)
			}
		}
	}
	if known {
		c.sendClear(from, append([]byte{kindRelayAnswer}, challenge[1:]...))
	}
}

func (c *core) receiveSession(from route, packet []byte) {
	id, ok := conn.PeekID(packet)
	l := c.linkByID[id]
	if !ok || l == nil {
		return
	}
	l.tracing = from
	lastAck := l.conn.LastAck()
	receipt, err := l.conn.Receive(c.now, packet)
	if err != nil {
		if !errors.Is(err, conn.ErrIgnored) {
			c.violated(l, err)
		}
		return
	}
	l.heard = c.now
	l.events.excuse(c.now, l.conn.LastAck().Sub(lastAck))
	c.touch(l)
	c.noteAcks(l)
	switch l.state {
	case linkDialed:
		l.state = linkOpen
	case linkDraining:
		c.sendLone(l, l.path.route, []byte{byte(controlByeSeen)})
		return
	default:
	}
	if l.state == linkOpen {
		c.notePath(l, from, receipt)
		if m := l.member; m != nil && m.Away {
			c.setAway(m, false)
		}
	}
	// Reliable messages go first: they may introduce the sender, or the name, of an unreliable one.
	c.pull(l)
	for _, msg := range receipt.Unreliable {
		c.take(l, msg, &arrival{from: &from, alone: receipt.OutOfBand && len(receipt.Unreliable) == 1, number: receipt.Number})
	}
	if l.state == linkClosing && l.conn.Acked() == l.conn.Written() {
		c.removeLink(l)
	}
}

// pull moves whole reliable messages out of a link while the game has room for them.
func (c *core) pull(l *link) {
	for l.state != linkDead && (l.waiting < maxWaiting || l.state != linkOpen) {
		msg, resends, ok := l.conn.NextReliable()
		if !ok {
			return
		}
		if c.cfg.Trace != nil {
			c.traceCompleted(l, msg)
		}
		c.take(l, msg, &arrival{from: &l.path.route, reliable: true, resends: resends})
	}
}

func (c *core) take(l *link, msg []byte, how *arrival) {
	var err error
	cost := 0
	if how.reliable {
		cost = conn.Cost(len(msg))
	}
	switch {
	case l.state == linkDead:
		return
	case len(msg) == 0:
		err = errMalformed
	case msg[0]&flagEvent == 0:
		c.source = l
		err = c.takeControl(l, controlKind(msg[0]), msg[1:], *how)
		c.source = nil
	case l.state == linkOpen && l.member != nil:
		cost, err = c.takeEvent(l, msg, how, cost)
	case l.state == linkOpen && how.reliable:
		err = errors.New("an event came before the welcome")
	}
	if err != nil {
		c.violated(l, err)
	} else if cost > 0 {
		l.conn.Release(cost)
		c.touch(l)
	}
}

// takeEvent queues an event for the game. It returns the cost that is not left for the game to release.
func (c *core) takeEvent(l *link, msg []byte, how *arrival, cost int) (int, error) {
	m := &c.inbox.spare().message
	if err := m.parse(msg, c.hosting, how.reliable, c.ids[:0]); err != nil {
		return 0, err
	}
	if m.to.many != nil {
		c.ids = m.to.many
	}
	if c.hosting || m.fromHost {
		m.from, m.fromTool = l.member.ID, l.member.tool
	}
	if err := c.checkIncoming(l, m); err != nil {
		return 0, err
	}
	if m.name == "" {
		m.name, _ = l.heardNames.get(m.id)
	} else if how.reliable {
		l.heardNames.set(m.id, m.name)
	}
	switch {
	case !how.reliable:
		loose := *m
		return 0, c.takeUnreliable(l, &loose, how.number)
	case m.call.isAnswer() && (!c.hosting || m.to.includes(c.id, m.from, c.id)):
		answer := *m
		c.resolve(&answer)
		return cost, nil
	}
	l.waiting++
	c.inbox.commit(l, cost)
	return 0, nil
}

func (c *core) checkIncoming(l *link, m *message) error {
	if err := c.checkSize(m); err != nil {
		return err
	}
	if c.hosting && !l.events.allow(c.now) {
		return fmt.Errorf("too many messages: the limit is %d a second", c.limits.EventRate)
	}
	return nil
}

func (c *core) takeUnreliable(l *link, m *message, number uint64) error {
	if !m.fromTool && c.member(m.from) == nil {
		return nil // it overtook its sender's arrival, or outlived its departure
	}
	if m.channel == UnreliableSequenced {
		if fresh, err := c.isLatest(l, streamKey{m.from, m.id, m.stream}, number); !fresh {
			return err
		}
	}
	r := c.events.find(m.id, m.name)
	// If its name were left out on the way, recipients would take it for the event with the same id.
	namesake := r == unregistered && c.events.find(m.id, "") != unregistered
	if !m.permitted(r.rules) || c.hosting && (r.filterNeedsUpdate || namesake) {
		return nil
	}
	if c.hosting && r.filter == nil {
		c.forward(m, r.rules, nil)
		if !m.to.includes(c.id, m.from, c.id) {
			return nil
		}
	}
	if c.hosting && r.filter != nil || r.rules&Background != 0 {
		c.pushBackground(m, l)
	} else {
		c.pushLoose(m, l)
	}
	return nil
}

func (m *message) permitted(rules Rule) bool { return rules&HostOnly == 0 || m.fromHost }

// pushLoose queues an unreliable message for Update, unless the game has stopped reading.
func (c *core) pushLoose(m *message, l *link) {
	if size := len(m.data) + itemSize; l.loose+size <= maxWaitingLoose {
		l.loose += size
		c.inbox.push(m, l, size)
		c.news = true
	}
}

func (c *core) pushBackground(m *message, origin *link) {
	if len(c.background.items) < maxBackground && c.background.bytes < maxBackgroundBytes {
		c.background.push(m, origin, 0)
		c.news = true
	}
}

// isLatest reports whether a sequenced message is its stream's newest.
func (c *core) isLatest(l *link, key streamKey, number uint64) (bool, error) {
	fresh := l.streams.advance(c.now, key, number)
	if !c.hosting {
		l.streams.trim(c.now, maxStreams*(c.limits.Players+c.limits.Tools))
	} else if !l.streams.trim(c.now, maxStreams+1) { // probes have a stream too
		return false, fmt.Errorf("more than %d sequenced streams", maxStreams)
	}
	return fresh, nil
}

// takeControl dispatches the core's own messages. One that comes from the wrong side is skipped like an unknown one.
func (c *core) takeControl(l *link, kind controlKind, body []byte, how arrival) error {
	switch {
	case kind == controlBye:
		return withBody(c, l, body, (*core).onBye)
	case kind == controlByeSeen && l.sayingGoodbye():
		c.removeLink(l)
		return nil
	case l.state != linkOpen:
		return nil
	case kind.needsOrder() && !how.reliable:
		return fmt.Errorf("a %q message came unreliably", controlNames[kind])
	case kind == controlChallenge || kind == controlResponse:
		return c.onPathProbe(l, kind, body, how)
	case l.member == nil && kind == controlWelcome:
		return withBody(c, l, body, (*core).onWelcome)
	case l.member == nil:
		return nil
	case kind == controlName:
		if err := checkName(string(body)); err != nil {
			return err
		}
		l.heardNames.set(hashName(string(body)), string(body))
		return nil
	case kind == controlAddrs:
		return withBody(c, l, body, (*core).onAddrs)
	case c.hosting:
		return c.takeFromClient(l, kind, body, how)
	default:
		return c.takeFromHost(l, kind, body, how)
	}
}

func (c *core) takeFromClient(l *link, kind controlKind, body []byte, how arrival) error {
	switch kind {
	case controlClock:
		return c.onClock(l, body)
	case controlProbe:
		return c.onProbe(l, body, how)
	case controlStats:
		return c.onStats(l, body)
	case controlSync:
		c.notify(&notice{kind: noticeSyncWanted, member: l.member})
	case controlPaused:
		c.notify(&notice{kind: noticePaused, member: l.member})
	case controlDeposed:
		return withBody(c, l, body, (*core).onDeposed)
	default:
	}
	return nil
}

func (c *core) takeFromHost(l *link, kind controlKind, body []byte, how arrival) error {
	switch kind {
	case controlMember:
		return withBody(c, l, body, (*core).onMember)
	case controlLeft:
		return withBody(c, l, body, (*core).onLeft)
	case controlRestart:
		return withBody(c, l, body, (*core).onRestart)
	case controlRules:
		return withBody(c, l, body, (*core).onRules)
	case controlClockReply:
		return c.onClockReply(l, body)
	case controlProbeReply, controlStatsReply:
		return c.onQueryReply(body, how)
	case controlSyncRefused:
		return withBody(c, l, body, (*core).onSyncRefused)
	case controlSnapshot:
		return withBody(c, l, body, (*core).onSnapshot)
	case controlSnapshotData:
		return c.onSnapshotData(l, body)
	case controlPause:
		c.onPause(l)
	case controlRival:
		return withBody(c, l, body, (*core).onRival)
	case controlMerge:
		return withBody(c, l, body, (*core).onMerge)
	case controlMove:
		return withBody(c, l, body, (*core).onMove)
	default:
	}
	return nil
}
