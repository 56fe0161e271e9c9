package p2pnet

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	burstSeconds = 2
	// Keepalives are answered twice a second, so a longer gap than outageAfter is an outage.
	outageAfter = time.Second
	// backlogGrace is how long after an outage the events that piled up may take to start arriving.
	backlogGrace = 5 * time.Second

	maxReceipts = 1024
)

var receiptID = wire.Hash(wire.ReceiptEvent)

func newLimiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
}

func (l *Limits) eventRateError() error {
	return fmt.Errorf("too many messages: the limit is %d a second", l.EventRate)
}

// eventLimit applies Limits.EventRate to one sender. Events pile up while they cannot reach us,
// and then come all at once, so that time earns extra. Time in which the sender is merely idle does not.
type eventLimit struct {
	bucket   *rate.Limiter
	longest  time.Duration // the most extra that outages can add up to
	extra    time.Duration
	earnedAt time.Time
	receipts int // how many the sender may still send for free
}

// newEventLimit returns nil, which allows everything, for a rate of zero.
func newEventLimit(perSecond int, longestOutage time.Duration) *eventLimit {
	if perSecond == 0 {
		return nil
	}
	return &eventLimit{bucket: newLimiter(perSecond), longest: longestOutage}
}

// excuse says that the sender's events could not reach us for the last gap.
func (e *eventLimit) excuse(now time.Time, gap time.Duration) {
	if e != nil && gap > outageAfter {
		e.expireExtra(now.Add(-gap))
		e.extra, e.earnedAt = max(e.extra, gap, min(e.extra+gap, e.longest)), now
	}
}

// holdBack says that our own flow control has kept the sender waiting for d.
func (e *eventLimit) holdBack(now time.Time, d time.Duration) {
	if e != nil {
		e.extra, e.earnedAt = e.extra+d, now
	}
}

// expireExtra takes the extra from a sender that has caught up, which a full bucket shows.
func (e *eventLimit) expireExtra(now time.Time) {
	if e.extra > 0 && now.Sub(e.earnedAt) > backlogGrace && e.bucket.TokensAt(now) >= float64(e.bucket.Burst()) {
		e.extra = 0
	}
}

// expectReceipt says that an unreliable event has been sent to this sender, which may answer it.
func (e *eventLimit) expectReceipt() {
	if e != nil {
		e.receipts = min(e.receipts+1, maxReceipts)
	}
}

// isReceipt reports whether m is such an answer. It does not count as an event, since the game has no say in it.
func (e *eventLimit) isReceipt(m *message) bool {
	if e == nil || e.receipts == 0 || m.ID != receiptID || m.Reliable() || m.To.Kind != wire.ToHost || len(m.Data) > wire.MaxReceipt {
		return false
	}
	e.receipts--
	return true
}

func (e *eventLimit) allow(now time.Time) bool {
	if e == nil {
		return true
	}
	e.expireExtra(now)
	if e.bucket.AllowN(now, 1) {
		return true
	}
	e.extra -= time.Duration(float64(time.Second) / float64(e.bucket.Limit()))
	return e.extra >= 0
}
