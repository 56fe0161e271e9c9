package conn

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

const (
	// Loss is measured over this many packets.
	shortHistory = 128
	longHistory  = 512
	// lossMemory is how long after its last loss a link counts as lossy.
	lossMemory = 15 * time.Second

	maxCopies = 4
	// residualLoss is the share of messages that may lose every copy.
	residualLoss = 5e-4
)

// lossHistory holds the verdicts on the packets that were sent last.
type lossHistory struct {
	delivered numberSet
	from      uint64  // earlier packets took another path
	lastAt    instant // the latest sign of loss
	total     uint64
	spurious  uint64 // counted in total by mistake. They offset later losses, so that total never goes down.
}

func (h *lossHistory) record(now instant, number uint64, lost bool) {
	if !lost {
		h.delivered.add(number)
		return
	}
	h.delivered.extend(number + 1)
	h.lastAt = now
	if h.spurious > 0 {
		h.spurious--
	} else {
		h.total++
	}
}

// undo marks a packet as delivered, and reports whether it had counted as lost.
func (h *lossHistory) undo(number uint64) bool {
	if !h.delivered.fresh(number) {
		return false
	}
	h.delivered.add(number)
	h.spurious++
	return true
}

func (h *lossHistory) recent(count uint64) tally {
	return h.delivered.tally(h.from, h.delivered.next, count)
}

// fewSamples reports whether too few packets were sent to call the link clean.
func (h *lossHistory) fewSamples() bool { return h.delivered.next < h.from+longHistory/2 }

// heavy reports whether losses are more frequent than noise makes them, which suggests a rate limit.
func (h *lossHistory) heavy() bool {
	const heavyLoss, manyRuns = 1.0 / 3, 8 // many runs, rather than one black-out
	t := h.recent(shortHistory)
	return t.numbers == shortHistory && t.runs >= manyRuns && t.lossRate() > heavyLoss
}

// repeatPolicy suits repeats to the pattern of loss. While it has few samples, it goes by the packets received too.
func (h *lossHistory) repeatPolicy(rtt *congestion.RTT, received *numberSet) stream.RepeatPolicy {
	p := stream.RepeatPolicy{Overdue: rtt.ResendInterval(0)}
	long := h.recent(longHistory)
	if long.missing > 2*long.runs { // runs this long take the copies too
		p.Overdue = min(p.Overdue, rtt.Smoothed+congestion.MaxAckDelay)
	}
	// Runs are counted, not packets: a run costs one repair, however long.
	rate := max(h.recent(shortHistory).runRate(), long.runRate())
	if h.fewSamples() {
		rate = max(rate, received.tally(0, received.next, shortHistory).runRate())
	}
	for residual := rate; residual > residualLoss && p.Copies < maxCopies; residual *= rate {
		p.Copies++
	}
	return p
}
