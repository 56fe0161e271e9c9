package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// arrival is how a message came.
type arrival struct {
	reliable bool
	lane     Lane // if reliable
	resends  int  // if reliable
	carrier       // if not; apart, since the compiler keeps no more than four fields in registers
}

// carrier is the packet that brought an unreliable message.
type carrier struct {
	number uint64
	alone  bool // it was out of band, and had no other message
}

// receive takes a datagram, which it may overwrite.
func (c *core) receive(from endpoint.Route, packet []byte) {
	if c.life.phase == phaseDone || len(packet) == 0 {
		return
	}
	if packet[0] >= wire.FirstEncrypted {
		c.receiveEncrypted(from, packet)
		return
	}
	c.env.traceClear(from, packet, false)
	switch {
	case packet[0] == wire.RelayChallenge:
		c.answerRelay(from, packet)
	case handshake.ForAcceptor(packet):
		if c.life.running() && c.door.receive(from, packet) {
			c.role().review()
		}
	default:
		c.claims.receive(packet)
		if c.dialing() {
			c.client.receiveHandshake(packet)
		}
	}
}

// answerRelay proves our address to a relay that we use.
func (c *core) answerRelay(from endpoint.Route, challenge []byte) {
	if len(challenge) != wire.RelayChallengeSize {
		return
	}
	dialed := c.dialing() && c.client.dials.challengedBy(from)
	if dialed || c.claims.dialing(from) || slices.ContainsFunc(c.links.all, func(l *link) bool { return l.paths.Has(from) }) {
		c.env.sendClear(from, append([]byte{wire.RelayAnswer}, challenge[1:]...))
	}
}

func (c *core) receiveEncrypted(from endpoint.Route, packet []byte) {
	id, ok := conn.PeekID(packet)
	l := c.links.byID[id]
	if !ok || l == nil {
		return
	}
	receipt, err := l.receive(from, packet)
	switch {
	case errors.Is(err, conn.ErrIgnored):
		return
	case err != nil:
		c.violated(l, err)
		return
	case l.state == linkDraining:
		l.sendOutOfBand(l.paths.Current.Route, l.byeSeen())
		return
	case l.open() && l.member != nil:
		c.role().heard(l.member)
	}
	// Reliable messages go first: they may introduce the sender, or the name, of an unreliable one.
	c.pull(l)
	for _, msg := range receipt.Unreliable {
		c.take(l, msg, &from, arrival{carrier: carrier{number: receipt.Number, alone: receipt.OutOfBand && len(receipt.Unreliable) == 1}})
	}
	if l.state == linkClosing && l.queued() == 0 {
		c.links.remove(l)
	}
}

// pull moves whole reliable messages out of a link while the game has room for them.
func (c *core) pull(l *link) {
	for again := true; again; {
		moved, blocked := false, false
		for n := range l.usedLanes() {
			took := c.pullLane(l, n)
			moved, blocked = moved || took, blocked || n.atFence
		}
		again = moved && blocked // what one lane has delivered may open another's fence
	}
}

func (c *core) pullLane(l *link, n *linkLane) (moved bool) {
	for l.state != linkDead && (l.waiting < maxWaiting || !l.open()) && (!n.atFence || !l.blocked(n)) {
		msg, resends, ok := n.Next()
		if !ok {
			break
		}
		if c.env.cfg.Trace != nil {
			l.traceCompleted(n, msg)
		}
		c.take(l, msg, &l.paths.Current.Route, arrival{reliable: true, lane: n.number, resends: resends})
		moved = true
	}
	return moved
}

// consume books items that the game has seen, and lets their links deliver more.
func (c *core) consume(items []item) {
	c.env.pauses.onUpdate()
	var last *link
	resume := func() {
		if last.open() {
			for n := range last.usedLanes() {
				n.flow.Reopen()
			}
			c.pull(last)
		}
	}
	for i := range items {
		it := &items[i]
		l := it.origin
		if l == nil {
			continue
		}
		it.origin = nil
		if it.Reliable() {
			l.waiting--
			l.lane(it.lane).flow.Consume(it.cost)
		} else {
			l.waitingUnreliable -= it.cost
		}
		if l != last {
			resume()
			last = l
		}
	}
	resume()
}

// take handles one message. A reliable one keeps its share of the window for as long as it waits for the game.
func (c *core) take(l *link, msg []byte, from *endpoint.Route, how arrival) {
	var err error
	waits := false
	switch {
	case l.state == linkDead:
		return
	case len(msg) == 0:
		err = wire.ErrMalformed
	case !wire.IsEvent(msg):
		l.countControl(wire.Kind(msg[0]), false, len(msg))
		c.mail.source = l
		err = c.takeControl(l, wire.Kind(msg[0]), msg[1:], from, how)
		c.mail.source = nil
	case c.out.sealed && how.reliable && !l.toHost: // the heir's state is saved, and the game will not see it
		l.absence.tooLate = true
	case l.open() && l.member != nil:
		waits, err = c.takeEvent(l, msg, how)
	case l.open() && how.reliable:
		err = errors.New("an event came before the welcome")
	}
	if err != nil {
		c.violated(l, err)
	} else if how.reliable && !waits {
		l.openWindow(l.lane(how.lane), conn.Cost(len(msg)))
	}
}

// takeEvent reports whether the event is reliable and now waits for the game.
func (c *core) takeEvent(l *link, msg []byte, how arrival) (waits bool, err error) {
	m := &c.mail.inbox.spare().message
	m.change, m.lane = nil, how.lane
	if err := m.Parse(msg, !l.toHost, how.reliable, c.ids[:0]); err != nil {
		return false, err
	}
	if m.To.Many != nil {
		c.ids = m.To.Many
	}
	if !l.toHost || m.FromHost {
		m.From, m.FromTool = l.member.ID, l.member.tool
	}
	limits := &c.env.cfg.Limits
	if err := limits.checkSize(m.Channel, len(m.Data)); err != nil {
		return false, err
	}
	if !l.events.isReceipt(m) && !l.events.allow(c.env.now) {
		return false, limits.eventRateError()
	}
	if names := &l.lane(how.lane).heardNames; m.Name == "" {
		m.Name, _ = names.Get(m.ID)
	} else if how.reliable {
		names.Set(m.ID, m.Name)
	}
	l.countEvent(m, false, len(msg))
	// The next push overwrites the spare item, so what does not stay there is copied.
	switch self := c.roster.self; {
	case !how.reliable:
		unreliable := *m
		return false, c.takeUnreliable(l, &unreliable, how.number)
	case m.Call.IsAnswer() && (l.toHost || m.To.Includes(self, m.From, self)):
		answer := *m
		c.env.observeIncoming(&answer, unregistered, self, c.host != nil)
		c.calls.resolve(&answer)
		return false, nil
	case !l.toHost && l.packs(m):
		return true, c.takePacked(l, *m, len(msg))
	}
	l.waiting++
	c.mail.inbox.commit(l, conn.Cost(len(msg)))
	return true, nil
}

// takeUnreliable queues an unreliable event for the game. The host forwards it at once, unless a filter must see it first.
func (c *core) takeUnreliable(l *link, m *message, number uint64) error {
	if !m.FromTool && c.roster.get(m.From) == nil {
		return nil // it overtook its sender's arrival, or outlived its departure
	}
	if m.Channel == wire.Sequenced {
		fresh, err := l.advanceStream(streamKey{m.From, m.ID, m.Stream}, number)
		if !fresh {
			return err
		}
	}
	events, h, self := c.out.events, c.host, c.roster.self
	r := events.find(m.ID, m.Name)
	// If its name were left out on the way, recipients would take it for the event with the same id.
	namesake := r == unregistered && events.find(m.ID, "") != unregistered
	if !m.permitted(r.rules) || h != nil && (r.filterNeedsUpdate || namesake) {
		return nil
	}
	if h != nil && (r.filter != nil || !m.To.Includes(self, m.From, self)) || r.rules&Background != 0 { // Update observes the rest
		c.env.observeIncoming(m, r, self, h != nil)
	}
	if h != nil && r.filter == nil {
		h.router.forward(m, r.rules, nil)
		if !m.To.Includes(self, m.From, self) {
			return nil
		}
	}
	if h != nil && r.filter != nil || r.rules&Background != 0 {
		c.mail.pushBackground(m, l)
	} else {
		c.mail.pushUnreliable(m, l)
	}
	return nil
}

// takeControl handles the control messages that both roles share, and passes the rest on.
// One that comes from the wrong side is skipped, like an unknown one.
func (c *core) takeControl(l *link, kind wire.Kind, body []byte, from *endpoint.Route, how arrival) error {
	if kind == wire.KindPause { // it matters to a link that is closing too
		l.absence.pausedAt = c.env.now
	}
	switch {
	case kind == wire.KindBye:
		return wire.Handle(body, func(f *wire.Farewell) error {
			wasOpen := l.open()
			l.drain()
			if wasOpen {
				c.role().onBye(l, reasonOf(f))
			}
			return nil
		})
	case kind == wire.KindByeSeen && l.sayingGoodbye():
		l.onByeSeen(body)
	case kind == wire.KindFence && how.reliable:
		return l.lane(how.lane).onFence(body)
	case !l.open():
	case kind.NeedsOrder() && !how.reliable:
		return fmt.Errorf("a %q message came unreliably", kind)
	case kind == wire.KindChallenge || kind == wire.KindResponse:
		return c.onPathProbe(l, kind, body, from, how.alone)
	case l.member == nil && kind == wire.KindWelcome:
		return wire.Handle(body, func(w *wire.Welcome) error { return c.client.onWelcome(l, w) })
	case l.member == nil:
	case kind == wire.KindName:
		name := string(body)
		l.lane(0).heardNames.Set(wire.Hash(name), name)
		return checkName(name)
	default:
		return c.role().onControl(l, kind, body, how)
	}
	return nil
}

func (c *core) onPathProbe(l *link, kind wire.Kind, token []byte, from *endpoint.Route, alone bool) error {
	// A packet full of challenges, from a forged address, would be answered many times over.
	if len(token) != len(paths.Token{}) || !alone {
		return wire.ErrMalformed
	}
	if kind == wire.KindChallenge {
		l.sendOutOfBand(*from, wire.KindResponse.With(token...))
		return nil
	}
	via := l.paths.Current.Via
	if !l.paths.OnResponse(c.env.now, paths.Token(token)) {
		return nil
	}
	l.conn.PathChanged(c.env.now)
	l.touch()
	if m, p := l.member, l.paths.Current; m != nil {
		c.env.log(slog.LevelInfo, "the path changed", peerAttr(m.ID), slog.String("via", p.Via), slog.String("to", p.Addr.String()))
		c.role().onPath(l)
		if via != p.Via && !m.tool && l.waiting <= maxWaiting {
			c.mail.notify(&notice{kind: noticePath, peer: m.Peer, via: Via(p.Via)})
		}
	}
	return nil
}

// violated ends a link whose other end broke the protocol.
func (c *core) violated(l *link, err error) {
	c.breakLink(l, DisconnectError{ReasonProtocol, clip(err.Error())})
}

func (c *core) breakLink(l *link, why DisconnectError) {
	if l.open() {
		c.role().lose(l, why)
	} else {
		c.links.remove(l)
	}
}
