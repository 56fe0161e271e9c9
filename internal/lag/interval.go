package lag

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// An interval is what happened on one link between two samples.
type interval struct {
	start, end time.Duration
	figures
}

// figures describe a link over an interval, or a window of them.
type figures struct {
	up, down losses
	dropped  float64

	full, uplinkFull time.Duration
	frozen, outage   time.Duration
	silence          time.Duration // at the end

	least, queue   time.Duration
	jitter, spread time.Duration
}

const fewPackets = 20

type losses struct{ lost, sent float64 }

func (l losses) plus(o losses) losses { return losses{l.lost + o.lost, l.sent + o.sent} }
func (l losses) share() float64       { return min(max(l.lost, 0)/max(l.sent, 1), 1) }

// noticeable leaves out a single loss among many packets, which any link has.
func (l losses) noticeable() bool {
	return l.share() >= feltLoss && (l.lost > 1 || l.sent < fewPackets)
}

// level discounts what chance could explain, so that a few unlucky packets blame nobody.
func (l losses) level() float64 {
	const chance = 1.5 // standard deviations
	lost := max(l.lost, 0)
	return losses{lost - chance*math.Sqrt(lost), max(l.sent, fewPackets)}.share() / feltLoss
}

func (f *figures) levels() levels {
	v := levels{
		outage: ratio(f.outage, feltStandstill), freezing: ratio(f.frozen, feltStandstill),
		uplinkFull: ratio(f.uplinkFull, feltFull), saturated: max(ratio(f.full, feltFull), f.dropped/feltDrops),
		lossUp: f.up.level(), lossDown: f.down.level(), distance: ratio(f.least, feltDistance),
		// With few packets, jitter can delay all the recent ones.
		queueing: ratio(f.queue, feltQueue+2*f.jitter),
		jitter:   max(ratio(f.jitter, feltJitter), ratio(f.spread, feltSpread)),
	}
	if loss := max(v[lossUp], v[lossDown]); loss >= overflowLoss && f.queue >= max(feltQueue, 2*f.jitter) {
		v[saturated] = max(v[saturated], loss)
	}
	if f.silence >= missingAfter {
		v[outage] = max(v[outage], ratio(f.silence, feltStandstill))
	}
	return v
}

// shows reports whether the interval had a part in a symptom that its window has.
func (f *figures) shows(s symptom) bool {
	switch s {
	case lossUp:
		return f.up.noticeable()
	case lossDown:
		return f.down.noticeable()
	case outage, freezing, uplinkFull, saturated:
		return f.levels()[s] > 0
	default:
		return f.levels()[s] >= 1
	}
}

// delays returns the figures that one sample shows alone.
func delays(s *p2pnet.Stats) figures {
	return figures{
		least: s.MinRTT, queue: s.QueueDelay, silence: s.Silence,
		jitter: s.Jitter, spread: max(0, s.RTT-s.MinRTT-s.QueueDelay),
	}
}

// firstFigures stands in for an interval while there is only one sample. It has the link's own measure of recent loss.
func firstFigures(s *p2pnet.Stats) figures {
	const recentPackets = 128
	f := delays(s)
	if s.Outage == 0 { // or that may be what they were lost in
		in, out := float64(min(s.PacketsIn, recentPackets)), float64(min(s.PacketsOut, recentPackets))
		f.up, f.down = losses{s.LossIn * in, in}, losses{s.LossOut * out, out}
	}
	return f
}

func figuresBetween(before, s *p2pnet.Stats) figures {
	f := delays(s)
	missed := rise(before.PacketsMissed, s.PacketsMissed)
	f.up = losses{missed, rise(before.PacketsIn, s.PacketsIn) + missed}
	f.down = losses{rise(before.PacketsLost, s.PacketsLost), rise(before.PacketsOut, s.PacketsOut)}
	f.dropped = rise(before.DroppedIn, s.DroppedIn) + rise(before.DroppedOut, s.DroppedOut)
	f.full, f.uplinkFull = s.Saturated-before.Saturated, s.UplinkFull-before.UplinkFull
	f.frozen, f.outage = s.Frozen-before.Frozen, s.Outage-before.Outage
	return f
}

func rise(before, after uint64) float64 { return float64(after) - float64(before) }

// stoodStill reports whether the traffic stopped. That causes loss, delay and drops, which say nothing about the path.
func (f *figures) stoodStill() bool {
	return f.frozen > 0 || f.outage > 0 || f.silence >= quietAtMost
}

func (f *figures) onlyStandstill() figures {
	return figures{frozen: f.frozen, outage: f.outage, silence: f.silence, least: f.least}
}

// estimate fills in what a host of the first release does not report, as well as the rest allows.
func estimate(before, s *p2pnet.Stats, elapsed time.Duration) {
	const backlog = 64 << 10
	s.Saturated, s.Frozen, s.Outage = before.Saturated, before.Frozen, before.Outage
	if s.QueuedBytes >= backlog {
		s.Saturated += elapsed
	}
	switch {
	case s.PacketsIn == before.PacketsIn:
		s.Silence = before.Silence + elapsed
	case before.Silence < quietAtMost:
	case s.LossIn-before.LossIn >= feltLoss: // the peer went on sending
		s.Outage += before.Silence
	default:
		s.Frozen += before.Silence
	}
	s.MinRTT = s.RTT
	if before.MinRTT > 0 && before.Via == s.Via {
		s.MinRTT = min(before.MinRTT, s.RTT)
	}
	s.QueueDelay = s.RTT - s.MinRTT
	s.PacketsMissed = uint64(math.Round(float64(before.PacketsMissed) + max(0, s.LossIn*rise(before.PacketsIn, s.PacketsIn))))
}
