package inspect

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// packets are a link's counts over some time.
type packets struct {
	in, missed, out, lost, resends, repeats float64
}

func (p packets) plus(q packets) packets {
	return packets{p.in + q.in, p.missed + q.missed, p.out + q.out, p.lost + q.lost, p.resends + q.resends, p.repeats + q.repeats}
}

// minus may give a negative loss, where packets that were missed have come after all.
func (p packets) minus(q packets) packets {
	return packets{p.in - q.in, p.missed - q.missed, p.out - q.out, p.lost - q.lost, max(p.resends-q.resends, 0), max(p.repeats-q.repeats, 0)}
}

func (p packets) lossIn() float64  { return share(p.missed, p.in+p.missed) }
func (p packets) lossOut() float64 { return share(p.lost, p.out) }

// share stays from 0 to 1, though a packet is found lost, or arrives late, in another second than it was counted in.
func share(part, whole float64) float64 {
	if part <= 0 {
		return 0
	}
	return part / max(whole, part)
}

// linkTotals adds up the samples of the link to one peer.
type linkTotals struct {
	packets
	samples          int
	rttSum, worstRTT time.Duration

	last   packets
	lastAt time.Duration
}

// add returns what has passed since the last sample, and when that was. For a link's first sample that is nothing,
// since its totals may be from before the capture.
func (l *linkTotals) add(at time.Duration, s p2pnet.Stats) (passed packets, since time.Duration) {
	now := packets{
		float64(s.PacketsIn), float64(s.PacketsMissed), float64(s.PacketsOut), float64(s.PacketsLost), float64(s.Resends), float64(s.Repeats),
	}
	since = at
	if l.samples > 0 && now.in >= l.last.in && now.out >= l.last.out { // otherwise the link is a new one
		passed, since = now.minus(l.last), l.lastAt
	}
	l.packets = l.plus(passed)
	l.samples, l.rttSum, l.worstRTT = l.samples+1, l.rttSum+s.RTT, max(l.worstRTT, s.RTT)
	l.last, l.lastAt = now, at
	return passed, since
}

func (l *linkTotals) meanRTT() time.Duration { return l.rttSum / time.Duration(max(l.samples, 1)) }
