package p2pnet

import "time"

// absence tells a client whether its host may have handed over without waiting for it. Such a host
// still acknowledges what arrives late, so acks alone would make Close report a loss as a success.
type absence struct {
	pausedAt  time.Time // when the host's "pause" arrived
	unheardAt time.Time // when the host last must have taken us for away, while data of ours was under way
}

func (a *absence) tick(l *link) {
	if l.env.now.Sub(l.conn.LastAck()) >= l.env.cfg.Limits.Away && !l.conn.Delivered(l.conn.Ends()) {
		a.unheardAt = l.env.now
	}
}

func (a *absence) missedHandover(l *link) bool {
	return !a.pausedAt.IsZero() && a.unheardAt.After(a.pausedAt.Add(-time.Second-l.slack()))
}
