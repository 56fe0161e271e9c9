package conn

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

// A class is a kind of data that takes its own turns on the uplink.
type class uint8

const (
	classUnreliable class = iota // voice, inputs and the like
	classEvents                  // the light lanes
	classMotion                  // unreliable, of low priority
	classBacklog                 // lanes with much to send, such as a snapshot
	classBulk
	classes
)

// A byte of each class costs that many units of its turn. When all wait, bulk thus gets a sixteenth of what motion gets.
var classCost = [classes]uint64{classUnreliable: 1, classEvents: 1, classMotion: 4, classBacklog: 8, classBulk: 64}

type classSet uint8

const allClasses classSet = 1<<classes - 1

func (s classSet) has(c class) bool { return s&(1<<c) != 0 }

// withCompany returns what may travel in a packet that is sent in a class's turn. Small messages share a header.
func (c class) withCompany() classSet {
	return 1<<c | 1<<classUnreliable | 1<<classEvents | 1<<classMotion
}

// An Uplink is the way out that all of a peer's connections share. It does nothing until its congestion.Budget
// finds a shared bottleneck. Then it paces their packets to that rate, and gives out turns: first between
// classes of data by their weights, then equally between the connections. Acks never wait for a turn.
type Uplink struct {
	start  time.Time
	now    instant
	budget congestion.Budget

	credit    float64 // bytes
	ackCredit float64 // acks are charged only this far, so that they cannot starve the data
	waiting   []*seat
	turns     [classes]uint64 // when each class is next
	turn      uint64          // of the class that sent last
	seatTurn  [classes]uint64 // of the connection that sent last in each class
	allowance allowance
	losses    uint
	timeouts  [2]timeout // the latest, and the latest of another connection
}

type timeout struct {
	id uint32
	at instant
}

// A seat is one connection's part of an Uplink.
type seat struct {
	uplink *Uplink
	id     uint32
	offset time.Duration // from the connection's instants to the uplink's
	flow   congestion.Flow
	motion motionLimit // for when the bottleneck is this link's alone

	wants   classSet // it is in the waiting list unless this is empty
	granted classSet
	class   class // whose turn was granted
	turns   [classes]uint64
}

// NewUplink returns an uplink with no limit.
func NewUplink(now time.Time) *Uplink {
	return &Uplink{start: now, timeouts: [2]timeout{{at: longAgo}, {at: longAgo}}}
}

// Rate returns the bytes a second that the connections may send together, or 0 if there is no limit.
func (u *Uplink) Rate() int { return int(u.budget.Rate()) }

// Losses counts the packets that all connections have lost.
func (u *Uplink) Losses() uint { return u.losses }

func (u *Uplink) advance(now instant) {
	const burstTime, ackShare = 4 * time.Millisecond, 0.75
	if now <= u.now {
		return
	}
	rate := u.budget.Rate()
	earned, burst := rate*(now-u.now).Seconds(), rate*burstTime.Seconds()
	u.now, u.credit, u.ackCredit = now, min(u.credit+earned, burst), min(u.ackCredit+ackShare*earned, burst+MaxPacket)
	u.allowance.advance(now, rate)
}

// Next gives a turn to the connection with the returned LocalID, which must then be asked for its packets.
func (u *Uplink) Next(now time.Time) (id uint32, ok bool) {
	if len(u.waiting) == 0 {
		return 0, false
	}
	u.advance(now.Sub(u.start))
	if u.budget.Rate() > 0 && u.credit <= 0 {
		u.budget.OnHeld(u.now)
		return 0, false
	}
	class, at := u.nextClass(), -1
	for i, s := range u.waiting {
		if s.wants.has(class) && (at < 0 || s.turns[class] < u.waiting[at].turns[class]) {
			at = i
		}
	}
	s := u.waiting[at]
	s.wants, s.granted, s.class = 0, class.withCompany(), class
	u.waiting = slices.Delete(u.waiting, at, at+1)
	return s.id, true
}

func (u *Uplink) nextClass() class {
	var wanted classSet
	for _, s := range u.waiting {
		wanted |= s.wants
	}
	next := classes
	for c := range classes {
		if wanted.has(c) && (next == classes || max(u.turns[c], u.turn) < max(u.turns[next], u.turn)) {
			next = c
		}
	}
	return next
}

// Deadline returns when Next has a turn to give, if any connection waits for one.
func (u *Uplink) Deadline() (at time.Time, waiting bool) {
	wait := time.Duration(0)
	if rate := u.budget.Rate(); rate > 0 && u.credit <= 0 {
		wait = max(time.Millisecond, time.Duration((1-u.credit)/rate*float64(time.Second)))
	}
	return u.start.Add(u.now + wait), len(u.waiting) > 0
}

// paced reports whether the connection's data must wait for turns.
func (s *seat) paced() bool { return s.uplink.budget.Rate() > 0 && s.flow.Shares() }

// permit returns those of the ready classes that may go into the next packet. For the rest, it joins the waiting list.
func (s *seat) permit(ready classSet) classSet {
	granted := s.granted
	s.granted = 0
	switch {
	case !s.paced():
		return ready
	case granted != 0 && ready.has(s.class):
		return ready & granted
	case s.wants == 0 && ready != 0:
		s.uplink.waiting = append(s.uplink.waiting, s)
	}
	s.wants |= ready
	return 0
}

// onSent charges a packet. sent is what permit allowed for it.
func (s *seat) onSent(now instant, p *sentPacket, sent classSet) {
	u, c, size := s.uplink, s.class, int(p.size)+congestion.HeaderSize
	if !s.paced() {
		s.motion.allowance.onSent(sent, size, int(p.reliable))
		return
	}
	u.advance(now + s.offset)
	u.allowance.onSent(sent, size, int(p.reliable))
	if sent == 0 {
		charged := min(float64(size), u.ackCredit)
		u.credit, u.ackCredit = u.credit-charged, u.ackCredit-charged
		return
	}
	u.credit -= float64(size)
	// Neither an idle class nor an idle connection saves up turns.
	u.turn, u.seatTurn[c] = max(u.turn, u.turns[c]), max(u.seatTurn[c], s.turns[c])
	u.turns[c], s.turns[c] = u.turn+uint64(size)*classCost[c], u.seatTurn[c]+uint64(size)
}

// onQueued notes an unreliable message that was offered.
func (s *seat) onQueued(size int) {
	if s.paced() {
		s.uplink.allowance.onOffered(size)
	} else {
		s.motion.allowance.onOffered(size)
	}
}

// rate returns the bytes a second of unreliable messages that the connection should offer at most.
func (s *seat) rate() int {
	if !s.paced() {
		return s.motion.rate()
	}
	return s.uplink.allowance.each(s.uplink.budget.Rate())
}

func (s *seat) onDelivered(p *sentPacket) {
	s.uplink.budget.OnDelivered(&s.flow, int(p.size))
	if m := &s.motion; m.active {
		m.budget.OnDelivered(&m.flow, int(p.size))
	}
}

func (s *seat) onSample(now instant, p *sentPacket, rtt *congestion.RTT) {
	s.uplink.advance(now + s.offset)
	s.uplink.budget.OnSample(now+s.offset, &s.flow, p.at+s.offset, int(p.size), rtt)
	m := &s.motion
	m.advance(now)
	if m.active {
		m.budget.OnSample(now, &m.flow, p.at, int(p.size), rtt)
	}
}

func (s *seat) onVerdict(now instant, p *sentPacket) {
	if !p.acked {
		s.uplink.losses++
		s.turns[classMotion], s.turns[classUnreliable] = 0, 0 // it goes first, so that it is not always at the end of a burst
	}
	s.uplink.budget.OnVerdict(now+s.offset, &s.flow, p.at+s.offset, int(p.size), p.acked)
	if m := &s.motion; m.active {
		m.budget.OnVerdict(now, &m.flow, p.at, int(p.size), p.acked)
	}
}

// onTimeout notes that the resend timer has run out, and reports whether it has just done so on another connection too.
func (s *seat) onTimeout(now instant) (shared bool) {
	const together = 250 * time.Millisecond
	t := &s.uplink.timeouts
	if t[0].id != s.id {
		t[1] = t[0]
	}
	t[0] = timeout{s.id, now + s.offset}
	return t[0].at-t[1].at < together
}
