package p2pnet

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
)

const (
	// slowAfter is how long a recipient may hold someone else up while accepting nothing.
	slowAfter = 2 * time.Second
	// debtGrain bounds how many bytes are accounted for as one, and so released at once.
	debtGrain = 16 << 10
	// messageRoom is what a raise reserves for a message's header.
	messageRoom = 32
)

var errTooFarBehind = DisconnectError{ReasonTooSlow, "too far behind the changes and answers that were sent to it"}

// flow is a link's share of flow control. The host reopens a sender's window
// only as fast as the slowest recipient acknowledges what was forwarded.
type flow struct {
	// As a recipient:
	debts      []debt // oldest first
	foreign    int    // queued bytes that are in debts, and not the game's own
	acked      uint64
	progressAt time.Time
	holdsUp    bool // a raise that others wanted was refused for its sake

	// As a sender:
	waiting  int           // reliable messages and notices in the inbox
	loose    int           // bytes of unreliable messages in the inbox
	consumed int           // dispatched, but not yet released
	owed     map[*link]int // forwarded, but not yet acknowledged, by recipient
}

// debt is a stretch of a link's stream that was queued for someone else: origin, or a snapshot if that is nil.
type debt struct {
	end    uint64
	cost   int
	origin *link
}

// charge books the last cost bytes queued on a link against origin.
func (c *core) charge(to, origin *link, cost int) {
	to.foreign += cost
	if n := len(to.debts) - 1; n >= 0 && to.debts[n].origin == origin && to.debts[n].cost < debtGrain {
		to.debts[n].end, to.debts[n].cost = to.conn.Written(), to.debts[n].cost+cost
	} else {
		to.debts = append(to.debts, debt{to.conn.Written(), cost, origin})
	}
	if origin != nil {
		if origin.owed == nil {
			origin.owed = map[*link]int{}
		}
		origin.owed[to] += cost
	}
}

func (c *core) noteAcks(l *link) {
	acked := l.conn.Acked()
	if acked == l.acked {
		return
	}
	l.acked, l.progressAt, l.holdsUp = acked, c.now, false
	paid := 0
	for paid < len(l.debts) && l.debts[paid].end <= acked {
		paid++
	}
	c.settleDebts(l, paid)
}

// forgive frees those who wait on a link that will acknowledge no more.
func (c *core) forgive(l *link) { c.settleDebts(l, len(l.debts)) }

func (c *core) settleDebts(l *link, count int) {
	if count == 0 {
		return
	}
	for _, d := range l.debts[:count] {
		if l.foreign -= d.cost; d.origin == nil {
			continue
		}
		if d.origin.owed[l] -= d.cost; d.origin.owed[l] == 0 {
			delete(d.origin.owed, l)
		}
		c.reopen(d.origin)
	}
	clear(l.debts[:count])
	if count == len(l.debts) {
		l.debts = l.debts[:0]
	} else {
		l.debts = l.debts[count:]
	}
}

// reopen gives a sender back the window that it is no longer using.
func (c *core) reopen(l *link) {
	most := 0
	for _, owed := range l.owed {
		most = max(most, owed)
	}
	if free := l.consumed - most; free > 0 && l.state != linkDead {
		l.consumed -= free
		l.conn.Release(free)
		c.touch(l)
	}
}

// consume books items that the game has seen, and lets their links deliver more.
func (c *core) consume(items []item) {
	var last *link
	for i := range items {
		it := &items[i]
		l := it.origin
		if it.origin = nil; l == nil {
			continue
		}
		if it.channel == ReliableOrdered {
			l.waiting, l.consumed = l.waiting-1, l.consumed+it.cost
		} else {
			l.loose -= it.cost
		}
		if l != last {
			c.resume(last)
			last = l
		}
	}
	c.resume(last)
}

func (c *core) resume(l *link) {
	if l != nil && l.state == linkOpen {
		c.reopen(l)
		c.pull(l)
	}
}

func (l *link) queued() int { return int(l.conn.Written() - l.conn.Acked()) }

// ownQueue is what this peer's own raises have waiting for a member.
func (m *member) ownQueue() int {
	if m.link == nil {
		return m.held.bytes
	}
	return m.held.bytes + max(0, m.link.queued()-m.link.foreign)
}

func (c *core) queuedForHost() int {
	if c.up.state != linkOpen {
		return c.outbox.bytes
	}
	return c.outbox.bytes + c.up.queued()
}

// overflowLimit is the most that a queue holds of changes and answers, which are not refused when it is full.
func (c *core) overflowLimit() int { return 2*c.limits.PeerQueue + c.limits.Snapshot }

// fullQueue returns a recipient that has no room for size more bytes, or 0.
func (c *core) fullQueue(m *message, rules Rule, size int) PeerID {
	limit := c.limits.PeerQueue - conn.Cost(size+messageRoom)
	if c.local.bytes > limit && m.to.includes(c.id, c.id, c.hostID) {
		return c.id
	}
	if !c.hosting {
		if c.queuedForHost() > limit {
			return c.hostID
		}
		return 0
	}
	for _, to := range c.audience(m, rules) {
		if to.ownQueue() > limit {
			return to.ID
		}
	}
	return 0
}

func (c *core) queueFullError(m *message, full PeerID) error {
	if to := c.member(full); c.hosting && to != nil && to.link != nil && !m.to.single() {
		to.link.holdsUp = true
	}
	return &queueFullError{full, c.limits.PeerQueue}
}

// queueFullError formats its text only when asked: a bulk sender gets many.
type queueFullError struct {
	peer  PeerID
	limit int
}

func (e *queueFullError) Error() string {
	return fmt.Sprintf("%v: the limit for peer %d is %d bytes", ErrQueueFull, e.peer, e.limit)
}

func (e *queueFullError) Unwrap() error { return ErrQueueFull }

// removeSlowMembers keeps one stalled peer from stalling the others, or from filling the host's memory.
func (c *core) removeSlowMembers() {
	total := c.inbox.bytes
	var largest *member
	most := 0
	for _, m := range c.members {
		if m.gone {
			continue
		}
		size := m.held.bytes
		if l := m.link; l != nil {
			size += max(0, l.queued()-l.snapshotLeft(m)-l.conn.Shared())
			if c.now.Sub(l.progressAt) > l.patience(slowAfter) && c.holdsOthersUp(m) {
				c.drop(m, DisconnectError{ReasonTooSlow, "it accepted nothing while others waited for it"})
				continue
			}
		}
		if m.held.bytes > 2*c.limits.PeerQueue {
			c.drop(m, DisconnectError{ReasonTooSlow, "too much was waiting for it to come back"})
			continue
		}
		if m.ownQueue() > c.overflowLimit() {
			c.drop(m, errTooFarBehind)
			continue
		}
		total += size
		if size > most {
			largest, most = m, size
		}
	}
	if total > c.limits.SessionQueue && most > c.limits.SessionQueue/(2*len(c.members)) {
		c.drop(largest, DisconnectError{ReasonTooSlow, fmt.Sprintf("the session had over %d bytes queued, most of them for it", c.limits.SessionQueue)})
	}
}

func (c *core) holdsOthersUp(m *member) bool {
	if m.link.holdsUp || m.link.snapshotLeft(m) > 0 && c.snapshotsWaiting() {
		return true
	}
	for _, origin := range c.links {
		if origin != m.link && origin.state == linkOpen && origin.owed[m.link] >= c.limits.PeerQueue-c.limits.Message {
			return true
		}
	}
	return false
}

// sendMarks records how far each link must be acknowledged for all that is queued now to have arrived.
// It reports false while some messages have not reached a link.
func (c *core) sendMarks(marks map[*link]uint64) bool {
	if c.outbox.waiting() > 0 {
		return false
	}
	for _, m := range c.members {
		if len(m.held.messages) > 0 && !m.gone {
			return false
		}
	}
	for _, l := range c.links {
		if l.state == linkOpen {
			marks[l] = l.conn.Written()
		}
	}
	return true
}
