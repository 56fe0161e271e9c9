package p2pnet

import (
	"slices"
	"time"
)

// leastDrainRate is the slowest that players may deliver their last messages, in bytes a second,
// and still count as making progress. Without it one byte now and then would hold a handover up for ever.
const leastDrainRate = 1 << 10

// handover is the progress of a host that is leaving. It has two stages. While it drains, the players
// deliver their last messages. Once it is sealed, the saved state travels to the heir.
type handover struct {
	drainBy  time.Time
	drains   map[*link]*drain
	noHeirAt time.Time // when all heirs were last silent

	sealed bool   // the state is being saved, so a raise would be missing from it
	state  []byte // nil until it is saved
	heirs  []*link
	ends   map[*link]uint64 // how far each link must be acknowledged before the players are sent on
}

// drain counts one link's progress towards its "paused".
type drain struct {
	ackEnd, receiveEnd uint64 // bytes beyond these were not queued when the pause began
	moved              uint64
}

// noteProgress gives the players more time for each byte that has moved on l, but never more than timeout ahead.
// A player can have had at most queueLimit bytes waiting.
func (h *handover) noteProgress(now time.Time, l *link, queueLimit int, timeout time.Duration) {
	d, known := h.drains[l]
	if !known {
		d = &drain{ackEnd: l.conn.Written(), receiveEnd: l.conn.Received() + uint64(queueLimit)}
		h.drains[l] = d
	}
	moved := min(l.conn.Acked(), d.ackEnd) + min(l.conn.Received(), d.receiveEnd)
	if known {
		earned := time.Duration(moved-d.moved) * (time.Second / leastDrainRate)
		h.drainBy = earlier(h.drainBy.Add(earned), now.Add(timeout))
	}
	d.moved = moved
}

// heir returns the link on which the state was last sent, if that is still open.
func (h *handover) heir() *link {
	if len(h.heirs) == 0 || h.heirs[len(h.heirs)-1].state != linkOpen {
		return nil
	}
	return h.heirs[len(h.heirs)-1]
}

func (h *handover) tried(l *link) bool { return slices.Contains(h.heirs, l) }

// delivered reports whether l has all that was queued for it when the state left.
func (h *handover) delivered(l *link) bool { return l.conn.Acked() >= h.ends[l] }
