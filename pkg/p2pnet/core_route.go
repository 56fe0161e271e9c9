package p2pnet

import (
	"fmt"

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
	if c.phase != phaseRunning {
		return c.why
	}
	if h := c.change.handover; h != nil && h.sealed {
		return errHandedOver
	}
	if rules&HostOnly != 0 && !c.hosting {
		return fmt.Errorf("%w: event %q", ErrNotHost, m.name)
	}
	m.from, m.fromHost, m.fromTool = c.id, c.hosting, c.cfg.Tool
	if err := c.checkOutgoing(m); err != nil {
		return err
	}
	if m.channel == ReliableOrdered {
		if full := c.fullQueue(m, rules, len(m.data)); full != 0 {
			return c.queueFullError(m, full)
		}
		if len(c.backlog.messages) > 0 || c.mustWait(m) {
			c.backlog.add(m)
			return nil
		}
	}
	c.deliver(m, rules)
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

// mustWait holds a message back while there is no host. It also holds one that this peer
// would apply while its snapshot is on the way, since loading that would undo it here alone.
func (c *core) mustWait(m *message) bool {
	return c.betweenHosts() || c.sync.asked && c.sync.providers && !m.to.single() && m.to.includes(c.id, c.id, c.hostID)
}

func (c *core) releaseBacklog() {
	for len(c.backlog.messages) > 0 && !c.mustWait(&c.backlog.messages[0]) {
		m := &c.backlog.messages[0]
		c.backlog.messages, c.backlog.bytes = c.backlog.messages[1:], c.backlog.bytes-len(m.data)-itemSize
		m.fromHost = c.hosting
		c.deliver(m, c.events.find(m.id, m.name).rules)
	}
	if len(c.backlog.messages) == 0 {
		c.backlog = heldMessages{}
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
		cost := c.sendReliable(l, c.head, m.data)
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
