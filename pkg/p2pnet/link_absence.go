package p2pnet

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// absence tells a client whether its host may have handed over without waiting for it. Such a host
// still acknowledges what arrives late, so acks alone would make Close report a loss as a success.
type absence struct {
	tooLate bool // a message came after the state was saved; the host notes that, and says so in "bye seen"

	// These are for when "move" has ended the link, or the host is of the first release.
	pausedAt  time.Time // when the host's "pause" arrived
	unheardAt time.Time // when the host last must have taken us for away, while data of ours was under way
}

func (a *absence) tick(l *link) {
	if l.env.now.Sub(l.conn.LastAck()) >= l.env.cfg.Limits.Away && !l.conn.Delivered(l.conn.Ends()) {
		a.unheardAt = l.env.now
	}
}

func (a *absence) missedHandover(l *link) bool {
	return a.tooLate || !a.pausedAt.IsZero() && a.unheardAt.After(a.pausedAt.Add(-time.Second-l.slack()))
}

func (l *link) byeSeen() []byte {
	if l.absence.tooLate && !l.toHost {
		return wire.KindByeSeen.With(wire.TooLate)
	}
	return wire.KindByeSeen.With()
}

func (l *link) onByeSeen(body []byte) {
	l.absence.tooLate = l.toHost && len(body) > 0 && body[0]&wire.TooLate != 0
	l.table.remove(l)
}
