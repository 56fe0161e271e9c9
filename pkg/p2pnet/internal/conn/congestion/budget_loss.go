package congestion

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A loss window has at least this many packets, sent over at least this long.
	lossWindowPackets = 128
	lossWindowTime    = 250 * time.Millisecond
	// When all links fall silent for this long the uplink was down, and the losses say nothing about its rate.
	outageSilence = 200 * time.Millisecond
)

// A lossWindow is the fate of the packets that were sent over some time.
type lossWindow struct {
	loss    float64 // on the links that lost least
	packets int     // of those links
	sent    float64 // bytes a second, on all links
	arrived float64
	peak    float64 // the most that arrived in any delay window meanwhile
}

// A budgetTrial is a cut made to see whether it reduces loss. It holds what to go back to if not.
type budgetTrial struct{ loss, rate, capacity, step float64 }

type lossVerdict uint8

const (
	inconclusive lossVerdict = iota
	overloaded
	needlessCut
)

// lossWatch looks for loss that the links share, which is all that shows of a bottleneck with a very short queue.
type lossWatch struct {
	alone    bool
	from, to instant // when the window's packets left
	flows    []*Flow
	packets  int
	lost     int
	peak     float64

	validFrom instant // earlier packets are not counted
	afterCut  bool    // the window is the first since a cut, so it shows the loss without overload
	lastSent  float64
	lastLost  int

	random  float64 // the share of packets that the links lose at any rate
	suspect bool    // the last window lost more than that explains
	trial   budgetTrial
}

// restart forgets the packets that were sent before now.
func (l *lossWatch) restart(now instant) {
	l.startWindow(now)
	l.validFrom, l.peak, l.suspect, l.afterCut, l.trial = now, 0, false, false, budgetTrial{}
}

// heavy reports whether the window so far has lost more than any link loses at random.
func (l *lossWatch) heavy() bool {
	return l.packets >= minLossSample && float64(l.lost) > maxRandomLoss*float64(l.packets)
}

func (l *lossWatch) startWindow(from instant) {
	for _, f := range l.flows {
		f.packets, f.lost, f.sent, f.arrived = 0, 0, 0, 0
	}
	clear(l.flows)
	l.from, l.to, l.flows, l.packets, l.lost = from, from, l.flows[:0], 0, 0
}

func (l *lossWatch) add(f *Flow, sentAt instant, size int, delivered bool) (w lossWindow, ended bool) {
	if sentAt < l.validFrom {
		return w, false
	}
	if !delivered && l.lost == 0 && !l.afterCut && sentAt-l.from > 2*lossWindowTime {
		l.startWindow(sentAt) // a long quiet time would hide how much a burst has lost
	}
	if f.packets == 0 {
		l.flows = append(l.flows, f)
	}
	l.to, l.packets = max(l.to, sentAt), l.packets+1
	f.packets, f.sent = f.packets+1, f.sent+size
	if delivered {
		f.arrived += size
	} else {
		f.lost, l.lost = f.lost+1, l.lost+1
	}
	if !l.full() && (delivered || !l.telling()) {
		return w, false
	}
	w, l.lastLost = l.pool(), l.lost
	l.startWindow(l.to)
	l.peak = 0
	return w, w.packets > 0
}

func (l *lossWatch) full() bool {
	return l.packets >= lossWindowPackets && l.to-l.from >= lossWindowTime
}

// telling reports whether the window has lost so much already that it need not be filled.
func (l *lossWatch) telling() bool {
	if l.packets < minLossSample || !l.heavy() && (l.to-l.from < shortWindow || l.afterCut) {
		return false
	}
	w := l.pool()
	return w.packets > 0 && w.loss > 1.25*lossLimit(l.random, w.packets)
}

// lostLately reports whether any link has lost more than the odd packet, in this window or the last.
func (l *lossWatch) lostLately() bool { return l.lost+l.lastLost > 2 }

// clean reports whether the window so far has lost no more than usual.
func (l *lossWatch) clean() bool { return l.lost == 0 || l.pool().loss <= 0.01+1.5*l.random }

// pool adds up the links, but for the worst third of them, whose losses may be their own.
func (l *lossWatch) pool() (w lossWindow) {
	slices.SortFunc(l.flows, func(a, b *Flow) int { return cmp.Compare(a.lost*b.packets, b.lost*a.packets) })
	sharing, seconds := 0, max(l.to-l.from, shortWindow).Seconds()
	for _, f := range l.flows {
		if f.Shares() || f.lost > 0 {
			sharing++
			f.admitted = f.admitted || l.suspect || l.heavy()
			w.sent += float64(f.sent) / seconds
			w.arrived += float64(f.arrived) / seconds
		}
	}
	lost, wanted := 0, sharing-max(1, sharing/3)
	if l.alone {
		wanted = sharing
	}
	for _, f := range l.flows {
		if wanted > 0 && (f.Shares() || f.lost > 0) {
			wanted, lost, w.packets = wanted-1, lost+f.lost, w.packets+f.packets
		}
	}
	w.loss, w.peak = float64(lost)/float64(max(w.packets, 1)), l.peak
	return w
}

// judge returns what a window calls for, and the trial that it has ended. Loss must last for two windows,
// unless it came with a leap in traffic, just after a cut, or while the rate is probing beyond the known capacity.
func (l *lossWatch) judge(w lossWindow, capacity float64, probing bool) (budgetTrial, lossVerdict) {
	trial, expected := l.trial, l.suspect || l.afterCut || probing || w.loss > maxRandomLoss && w.sent > 1.5*l.lastSent
	afterCut := l.afterCut
	l.trial, l.suspect, l.afterCut, l.lastSent = budgetTrial{}, false, false, w.sent
	// Loss that a cut has left as it was is random. If the cut has reduced much of it, another may remove the rest.
	if afterCut && w.loss <= maxRandomLoss && (w.loss <= lossLimit(0, w.packets) || trial.loss > 0 && w.loss > 0.6*trial.loss) {
		l.random = max(w.loss, (l.random+w.loss)/2)
	}
	switch limit := lossLimit(l.random, w.packets); {
	case trial.loss > 0 && trial.loss <= limit && l.random > trial.loss/3:
		l.random = min((l.random+trial.loss)/2, maxRandomLoss)
		return trial, needlessCut
	case w.loss <= limit && w.sent <= capacity: // the bottleneck has carried this much, so it is not the cause
		l.random += (w.loss - l.random) / 3
	case w.loss <= limit:
		// The estimate must not follow a slow overload far.
		l.random = min(l.random+(w.loss-l.random)/16, max(l.random, maxUntestedLoss/2))
	case expected:
		return trial, overloaded
	default:
		l.suspect = true
	}
	return trial, inconclusive
}
