package conn

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

const (
	// On a link slower than this, in bytes a second, one packet is a large part of the window.
	slowLink     = 250_000
	motionMemory = time.Second
)

// motionLimit finds how much motion one slow link carries. The window is too coarse a tool there: it
// holds only a few packets, and each step of its growth overflows a short queue. A rate can be set more finely.
// The limit holds nothing back itself. It only lowers Conn.Rate, which the sender of motion follows.
type motionLimit struct {
	budget    congestion.Budget
	flow      congestion.Flow
	allowance allowance
	until     instant // it works only while motion is being sent
	active    bool
}

// onMotion takes a low-priority message, and whether the link is slow and so full that its rate matters.
func (m *motionLimit) onMotion(now instant, full bool) {
	if !m.active && full {
		*m = motionLimit{budget: congestion.NewLinkBudget(now, 2*allowanceStep), active: true}
	}
	if full || m.budget.Rate() > 0 {
		m.until = now + motionMemory
	}
}

func (m *motionLimit) advance(now instant) {
	if !m.active {
		return
	}
	if now > m.until {
		*m = motionLimit{}
		return
	}
	m.allowance.advance(now, m.budget.Rate())
	if m.allowance.used {
		m.budget.OnHeld(now)
	}
}

func (m *motionLimit) onQueue(now instant) {
	if m.active {
		m.budget.OnQueue(now)
	}
}

func (m *motionLimit) rate() int {
	if m.budget.Rate() == 0 {
		return math.MaxInt32
	}
	return m.allowance.each(m.budget.Rate())
}
