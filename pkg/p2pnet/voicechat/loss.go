package voicechat

import (
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	lossInterval = 250 * time.Millisecond
	lossyFrom    = 0.01
	lossMemory   = 2 * time.Second

	// A link that is full loses packets too, and more bytes would make that worse.
	fullFrom   = 50 * time.Millisecond // of queueing
	fullMemory = 5 * time.Second
)

// A lossWatch decides whether frames on one link are sent twice.
type lossWatch struct {
	repeat atomic.Bool

	// These belong to Update.
	lossyUntil, fullUntil, seenAt time.Duration
	dropped                       uint64
}

func (w *lossWatch) observe(now time.Duration, link p2pnet.Stats) {
	if link.LossOut >= lossyFrom {
		w.lossyUntil = now + lossMemory
	}
	justDropped := link.DroppedOut > w.dropped && now-w.seenAt < fullMemory
	if justDropped || link.QueueDelay > fullFrom {
		w.fullUntil = now + fullMemory
	}
	w.dropped, w.seenAt = link.DroppedOut, now
	w.repeat.Store(now < w.lossyUntil && now >= w.fullUntil)
}

// watchLoss looks at the links only while voices are sent on them.
func (c *Chat) watchLoss(now time.Duration) {
	if now < c.nextLossCheck || !c.sending.Swap(false) {
		return
	}
	c.nextLossCheck = now + lossInterval
	for _, link := range c.session.Stats() {
		if p := c.player(link.Peer); p != nil {
			p.loss.observe(now, link)
		}
	}
}

// seenFrames tells a speaker's new frames from copies. Its zero value has seen none.
type seenFrames struct {
	newest uint32
	mask   uint64 // bit n stands for frame newest-n
}

// add reports whether a frame is new, and whether it is the newest too.
func (s *seenFrames) add(number uint32) (fresh, newest bool) {
	if age := s.newest - number; s.mask != 0 && age < 64 {
		fresh = s.mask&(1<<age) == 0
		s.mask |= 1 << age
		return fresh, false
	}
	s.newest, s.mask = number, s.mask<<(number-s.newest)|1
	return true, true
}
