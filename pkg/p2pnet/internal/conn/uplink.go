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
