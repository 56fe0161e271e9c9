package lag

import (
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// link is the recent past of one player's link.
type link struct {
	player    p2pnet.PeerID
	last      p2pnet.Stats
	intervals []interval    // oldest first, as far back as lossWindow
	settledAt time.Duration // until then, the link is recovering from a standstill
	calmAt    time.Duration // until then, its jitter is what remains of a queue
	slowedAt  time.Duration // until then, delay has made its sender hold data back

	recent figures // of the window
	levels levels
}

// continues reports whether s describes the same connection as the last sample, and not a new one of the same player.
func (l *link) continues(s *p2pnet.Stats) bool {
	return len(l.intervals) > 0 && s.PacketsIn >= l.last.PacketsIn && s.PacketsOut >= l.last.PacketsOut
}

// add takes a sample. On a client, the link is seen from the player's end.
func (l *link) add(now time.Duration, s p2pnet.Stats, onClient bool) {
	if !l.continues(&s) {
		*l = link{player: l.player}
	}
	next := interval{start: now, end: now}
	if n := len(l.intervals); n > 0 {
		next.start = l.intervals[n-1].end
	}
	if s.MinRTT == 0 && s.MaxRTT == 0 {
		estimate(&l.last, &s, now-next.start)
	}
	next.figures = firstFigures(&s)
	if len(l.intervals) > 0 {
		next.figures = figuresBetween(&l.last, &s)
	}
	if onClient {
		next.up, next.down = next.down, next.up
	}
	if s.Away {
		next.silence = max(next.silence, missingAfter)
	}
	if next.stoodStill() || len(l.intervals) > 0 && s.Paused > l.last.Paused {
		l.settledAt = now + 3*time.Second/2
		l.forgetOnset(now)
	}
	if now < l.settledAt {
		next.figures = next.onlyStandstill()
	}
	l.last = s
	l.intervals = append(slices.DeleteFunc(l.intervals, func(i interval) bool { return i.end <= now-lossWindow }), next)
	l.judge(now)
}

// forgetOnset clears the interval in which a standstill may have begun unnoticed.
func (l *link) forgetOnset(now time.Duration) {
	if n := len(l.intervals); n > 0 && now-l.intervals[n-1].start < window {
		l.intervals[n-1].figures = l.intervals[n-1].onlyStandstill()
	}
}

// forget clears the past of the symptoms that another's trouble has caused.
func (l *link) forget(now time.Duration) {
	for i := range l.intervals {
		l.intervals[i].figures = l.intervals[i].onlyStandstill()
	}
	l.judge(now)
}

func (l *link) since(t time.Duration) []interval {
	return l.intervals[slices.IndexFunc(l.intervals, func(i interval) bool { return i.end > t }):]
}

// judge sums up the window. Delays go by their median, so that one spike is not a verdict.
func (l *link) judge(now time.Duration) {
	recent := l.since(now - window)
	newest := &recent[len(recent)-1]
	f := figures{
		least: newest.least, silence: newest.silence,
		queue:  medianOf(recent, func(i interval) time.Duration { return i.queue }),
		jitter: medianOf(recent, func(i interval) time.Duration { return i.jitter }),
		spread: medianOf(recent, func(i interval) time.Duration { return i.spread }),
		up:     l.losses(now, func(i interval) losses { return i.up }),
		down:   l.losses(now, func(i interval) losses { return i.down }),
	}
	for _, i := range recent {
		f.dropped, f.full, f.uplinkFull = f.dropped+i.dropped, f.full+i.full, f.uplinkFull+i.uplinkFull
		f.frozen, f.outage = f.frozen+i.frozen, f.outage+i.outage
	}
	l.recent, l.levels = f, f.levels()
	if l.levels[freezing] >= 1 && f.outage == 0 { // a peer that keeps freezing is probably doing so again
		l.levels[freezing], l.levels[outage] = l.levels[freezing]+l.levels[outage], 0
	}
	if max(l.levels[queueing], l.levels[jitter]) >= 1 {
		l.slowedAt = now + window
	}
	if l.onlySlowed(now, l.levels[saturated]) {
		l.levels[saturated] = 0
	}
	if l.queues() || max(l.levels[freezing], l.levels[outage]) >= 1 {
		l.calmAt = now + window
	}
	if now < l.calmAt {
		l.levels[jitter] = 0
	}
}

// onlySlowed reports whether the link's delay is enough to explain a level of saturation.
func (l *link) onlySlowed(now time.Duration, level float64) bool {
	return now < l.slowedAt && level < surelyFull && !l.loses()
}

func (l *link) loses() bool { return max(l.levels[lossUp], l.levels[lossDown]) >= 1 }

// queues reports whether a queue stands or overflows.
func (l *link) queues() bool {
	return l.levels[queueing] >= 1 || l.levels[saturated] >= 1 && l.loses() || l.recent.dropped >= surelyFull*feltDrops
}

func (l *link) losses(now time.Duration, of func(interval) losses) (sum losses) {
	for _, i := range slices.Backward(l.intervals) {
		if sum.sent >= lossPackets && i.end <= now-window {
			break
		}
		sum = sum.plus(of(i))
	}
	return sum
}

// span returns the part of the window that shows a symptom.
func (l *link) span(now time.Duration, s symptom) (start, end time.Duration) {
	start, end = now, 0
	for _, i := range l.since(now - window) {
		if !i.shows(s) {
			continue
		}
		start, end = min(start, i.start), i.end
		if s == outage || s == freezing { // those are counted when they end
			start = min(start, i.end-max(i.outage, i.frozen, i.silence))
		}
	}
	return start, end
}

// detail gives the figures behind a symptom.
func (l *link) detail(s symptom) string {
	f := &l.recent
	switch s {
	case outage:
		return fmt.Sprintf("silent for %.1f s", max(f.outage, f.silence).Seconds())
	case freezing:
		return stoodStillFor(f.frozen)
	case uplinkFull:
		return "more is sent than it carries"
	case saturated:
		switch {
		case f.dropped >= feltDrops:
			return fmt.Sprintf("%.0f messages dropped", f.dropped)
		case f.full >= feltFull:
			return "data waits to be sent"
		}
		return "its queue overflows"
	case queueing:
		return fmt.Sprintf("%d ms on top of %d ms", f.queue.Milliseconds(), f.least.Milliseconds())
	case lossUp:
		return fmt.Sprintf("%.0f%% lost", 100*f.up.share())
	case lossDown:
		return fmt.Sprintf("%.0f%% lost", 100*f.down.share())
	case jitter:
		return fmt.Sprintf("it varies by %d ms", max(f.jitter, f.spread).Milliseconds())
	default:
		return fmt.Sprintf("%d ms at best", f.least.Milliseconds())
	}
}

func stoodStillFor(d time.Duration) string { return fmt.Sprintf("stood still for %.1f s", d.Seconds()) }

// medianOf takes the lower of two middle values.
func medianOf(all []interval, of func(interval) time.Duration) time.Duration {
	values := make([]time.Duration, 0, 16)
	for _, i := range all {
		values = append(values, of(i))
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
