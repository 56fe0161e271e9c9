package p2pnet

import "time"

// noticeablePause is the shortest standstill that is counted. The core runs every tick, so shorter gaps are normal.
const noticeablePause = 300 * time.Millisecond

// pauseMeter adds up the time for which this peer has stood still.
type pauseMeter struct {
	suspended time.Duration // the whole process did
	neglected time.Duration // the core ran, but messages waited for an Update

	started bool          // there has been an Update
	waited  time.Duration // since the last one
	counted time.Duration // of waited
}

func (p *pauseMeter) total() time.Duration { return p.suspended + p.neglected }

// onGap takes the time between two runs of the core.
func (p *pauseMeter) onGap(gap time.Duration) {
	if gap >= noticeablePause {
		p.suspended += gap
	}
}

func (p *pauseMeter) onUpdate() { p.started, p.waited, p.counted = true, 0, 0 }

func (p *pauseMeter) tick(messagesWait bool) {
	if !p.started || !messagesWait {
		return
	}
	p.waited += tickInterval
	if p.waited > noticeablePause {
		p.neglected += p.waited - p.counted
		p.counted = p.waited
	}
}
