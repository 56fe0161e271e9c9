package p2pnet

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
)

// sentName is a name that a link has carried. The peer knows it once the stream is acknowledged up to end.
type sentName struct {
	name string
	end  uint64
}

// heldMessages are reliable messages that must wait before they may enter a link.
type heldMessages struct {
	messages []message
	bytes    int
}

func (h *heldMessages) add(m *message) {
	h.messages = append(h.messages, m.clone())
	h.bytes += len(m.data) + itemSize
}

func (c *core) checkSize(m *message) error {
	limit := c.limits.Message
	if m.channel != ReliableOrdered {
		limit = MaxUnreliable
	}
	if len(m.data) > limit {
		return fmt.Errorf("%w: a payload of %d bytes is over the %v channel's limit of %d", ErrTooLarge, len(m.data), m.channel, limit)
	}
	return nil
}

// raise checks a message of this peer's, then queues it for all of its recipients or for none.
func (c *core) raise(m *message, rules Rule) error {
	if err := c.checkSender(m, rules); err != nil {
		return err
	}
	if err := c.checkOutgoing(m); err != nil {
		return err
	}
	if m.channel != ReliableOrdered {
		c.deliver(m, rules)
		return nil
	}
	c.sendStaged()
	if full := c.fullQueue(m, rules, len(m.data)); full != 0 {
		return c.queueFullError(m, full)
	}
	c.enqueue(m, rules)
	return nil
}

// commit is raise for a change, which goes into a full queue too.
func (c *core) commit(ch *Change) error {
	c.sendStaged()
	if !c.hosting && c.queuedForHost() > c.overflowLimit() {
		return &queueFullError{c.hostID, c.overflowLimit()}
	}
	return c.sendChange(ch)
}

// sendStaged comes before anything else that this peer sends reliably, which must not overtake a staged change.
func (c *core) sendStaged() {
	for ch := c.outbox.unstage(); ch != nil; ch = c.outbox.unstage() {
		data, typed, err := ch.encode()
		if err == nil {
			ch.message.data, ch.message.typed, ch.encode = bytes.Clone(data), typed, nil
			err = c.sendChange(ch)
		}
		if err != nil && c.phase == phaseRunning && !errors.Is(err, ErrUnknownPeer) {
			c.log(slog.LevelWarn, "dropped a staged change", slog.String("name", ch.message.name), slog.Any("error", err))
		}
	}
}

func (c *core) sendChange(ch *Change) error {
	m := &ch.message
	if err := c.checkSender(m, ch.rules); err != nil {
		return err
	}
	if err := c.checkOutgoing(m); err != nil {
		return err
	}
	c.outbox.number(ch, c.now)
	if c.hosting { // a new host's changes answer the backlog that it is replaying, so they do not wait behind it
		c.deliver(m, ch.rules)
	} else {
		c.enqueue(m, ch.rules)
	}
	return nil
}

// enqueue sends a reliable message, or puts it behind those that wait for a host.
func (c *core) enqueue(m *message, rules Rule) {
	if c.outbox.waiting() > 0 || c.mustWait(m) {
		c.outbox.add(m)
	} else {
		c.deliver(m, rules)
	}
}

// checkSender reports why this peer may not raise m. If it may, m is marked as this peer's.
func (c *core) checkSender(m *message, rules Rule) error {
	if c.phase != phaseRunning {
		return c.why
	}
	if h := c.change.handover; h != nil && h.sealed {
		return errHandedOver
	}
	if rules&HostOnly != 0 && !c.hosting && !c.change.resigned {
		return fmt.Errorf("%w: event %q", ErrNotHost, m.name)
	}
	m.from, m.fromHost, m.fromTool = c.id, c.hosting, c.cfg.Tool
	return nil
}

func (c *core) checkOutgoing(m *message) error {
	if err := c.checkSize(m); err != nil {
		return err
	}
	// Only the host knows the tools, and they get answers too.
	if m.to.kind == targetOne && c.member(m.to.one) == nil && m.to.one != c.id && (c.hosting || !m.call.isAnswer()) {
		return fmt.Errorf("%w: %d", ErrUnknownPeer, m.to.one)
	}
	if len(m.to.many) > 0 && !c.hosting {
		if len(m.to.many) > maxRecipients {
			return fmt.Errorf("%w: an event has at most %d recipients", ErrLimit, maxRecipients)
		}
		if c.head = m.appendHeader(c.head[:0], true, false); m.channel != ReliableOrdered && len(c.head)+len(m.data) > conn.MaxUnreliable {
			return fmt.Errorf("%w: %d bytes for %d recipients do not fit one packet", ErrTooLarge, len(m.data), len(m.to.many))
		}
	}
	if m.channel == UnreliableSequenced {
		return c.streams.use(c.now, streamKey{event: m.id, stream: m.stream})
	}
	return nil
}

// mustWait reports whether a reliable message has to stay in the outbox for now.
func (c *core) mustWait(m *message) bool {
	switch {
	case c.betweenHosts():
		return true
	case c.hosting:
		return false
	case c.outbox.held:
		return true
	case m.change != nil:
		// The host can answer a joiner's change only once it has taken that joiner's snapshot.
		return !c.cfg.ManualSync && !c.sync.everDone && c.now.Before(c.outbox.firstChangeAt.Add(snapshotGrace))
	}
	// This peer would apply the message while its snapshot is on the way, and loading that would undo it here alone.
	return c.sync.asked && c.sync.providers && !m.to.single() && m.to.includes(c.id, c.id, c.hostID)
}

func (c *core) releaseBacklog() {
	for c.phase == phaseRunning && !c.outbox.held && c.outbox.waiting() > 0 && !c.mustWait(c.outbox.first()) {
		c.releaseNext()
	}
}

func (c *core) releaseNext() {
	if c.phase != phaseRunning {
		return
	}
	if m := c.outbox.take(); m != nil {
		m.fromHost = c.hosting
		c.deliver(m, c.events.find(m.id, m.name).rules)
	}
}

// deliver dispatches locally, sends, or both.
func (c *core) deliver(m *message, rules Rule) {
	self := m.to.includes(c.id, c.id, c.hostID)
	switch {
	case c.hosting:
		c.forward(m, rules, nil)
	case self && m.to.single(), m.to.kind == targetMany && len(m.to.many) == 0:
	case !c.betweenHosts():
		c.send(c.up, m)
	}
	switch {
	case !self:
	case m.call.isAnswer():
		c.resolve(m)
	case rules&Background != 0:
		c.pushBackground(m, nil)
	case m.channel == ReliableOrdered || c.local.bytes < maxWaitingLoose:
		c.local.push(m, nil, 0)
		c.news = true
	}
}

// audience lists, on the host, the others who get a message. The list is valid until the next call.
func (c *core) audience(m *message, rules Rule) []*member {
	list := c.recipients[:0]
	c.mark++
	add := func(to *member) {
		if to != nil && !to.gone && to.ID != c.id && to.ID != m.from && to.mark != c.mark && (to.synced || rules&InSnapshot == 0) {
			to.mark = c.mark
			list = append(list, to)
		}
	}
	switch m.to.kind {
	case targetHost:
	case targetOne:
		add(c.member(m.to.one))
	case targetMany:
		for _, id := range m.to.many {
			add(c.member(id))
		}
	case targetAll, targetOthers:
		for _, to := range c.members {
			if !to.tool || to.synced {
				add(to)
			}
		}
	}
	c.recipients = list
	return list
}

// audienceIDs appends everyone who would get a message, the host too.
func (c *core) audienceIDs(ids []PeerID, m *message) []PeerID {
	for _, to := range c.audience(m, 0) {
		ids = append(ids, to.ID)
	}
	if m.to.includes(c.id, m.from, c.id) {
		ids = append(ids, c.id)
	}
	return ids
}

// forward sends a message from the host to its other recipients. Its bytes count against origin, if there is one.
func (c *core) forward(m *message, rules Rule, origin *link) {
	for _, to := range c.audience(m, rules) {
		switch reliable := m.channel == ReliableOrdered; {
		case reliable && to.holding:
			to.held.add(m)
		case to.link == nil:
		case reliable && origin != nil:
			c.charge(to.link, origin, c.send(to.link, m))
		default:
			c.send(to.link, m)
		}
	}
}

// release sends what was held for a member.
func (c *core) release(m *member) {
	if m.link == nil {
		return
	}
	for i := range m.held.messages {
		c.send(m.link, &m.held.messages[i])
	}
	m.holding, m.held = false, heldMessages{}
}

// send queues a message on a link, with its name if the peer may lack it, and returns its cost.
func (c *core) send(l *link, m *message) int {
	sent, known := l.sentNames.get(m.id)
	named := m.name != "" && sent.name != m.name
	remembered := named && l.sentNames.fits(m.id)
	if m.channel == ReliableOrdered {
		c.head = m.appendHeader(c.head[:0], !c.hosting, named)
		cost := conn.Cost(len(c.head) + len(m.data))
		if m.change != nil {
			c.sendShared(l, c.head, m.data)
		} else {
			c.sendReliable(l, c.head, m.data)
		}
		if remembered {
			l.sentNames.set(m.id, sentName{m.name, l.conn.Written()})
		}
		return cost
	}
	// Renaming an id is left to reliable messages, whose cost is accounted for.
	if remembered && !known {
		c.sendControl(l, append([]byte{byte(controlName)}, m.name...))
		l.sentNames.set(m.id, sentName{m.name, l.conn.Written()})
	}
	named = named || m.name != "" && l.conn.Acked() < sent.end
	if c.head = m.appendHeader(c.head[:0], !c.hosting, named); len(c.head)+len(m.data) > conn.MaxUnreliable {
		c.head = m.appendHeader(c.head[:0], !c.hosting, false)
	}
	c.sendLoose(l, c.head, m.data)
	return 0
}

// sendShared is sendReliable for a body that never changes. A large burst of changes for
// many players is then in memory once, and not once for each.
func (c *core) sendShared(l *link, head, body []byte) {
	l.conn.SendShared(head, body)
	c.touch(l)
	if c.cfg.Trace != nil {
		c.traceQueued(l, head, len(body))
	}
}
