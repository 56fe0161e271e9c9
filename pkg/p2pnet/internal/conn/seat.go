package conn

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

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
