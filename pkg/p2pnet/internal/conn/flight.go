package conn

import (
	"fmt"
	"iter"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/ring"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

const (
	// maxSentPackets bounds what a peer that never acknowledges makes us keep.
	maxSentPackets = 8192
	// maxDeclaredLost is how many lost packets are remembered, in case they were only late.
	maxDeclaredLost = 64
)

// sentPacket is what must be undone if a packet is lost.
type sentPacket struct {
	number    uint64
	at        instant
	ackEnd    uint64 // it acknowledged the packets below; 0 if it held no whole ack
	spans     [stream.MaxFrames]stream.Span
	lanes     [stream.MaxFrames]uint8 // of spans. All of reliable counts as the last one's.
	load      int32                   // bytes in flight once it had left
	size      uint16
	reliable  uint16 // how much of size counts as reliable data
	spanCount uint8
	limitLane uint8
	hasLimit  bool // it held a window frame, for limitLane
	inFlight  bool // it counts against the congestion window, and the resend timer waits for it
	probe     bool // it tests a packet size, so its loss says nothing about congestion
	acked     bool
}

// takePlan adds the spans that were planned for a lane, and returns their bytes.
func (p *sentPacket) takePlan(lane uint8, plan *stream.Plan) (bytes int) {
	for _, s := range plan.Spans() {
		p.spans[p.spanCount], p.lanes[p.spanCount] = s, lane
		p.spanCount++
		bytes += s.Len()
	}
	plan.NextStream()
	return bytes
}

func (p *sentPacket) forCongestion() congestion.Packet {
	return congestion.Packet{Number: p.number, SentAt: p.at, Size: int(p.size), InFlight: int(p.load)}
}

// flight tracks sent packets until each has a verdict: delivered or lost. Verdicts are given in
// packet order, and a packet is lost only if a later one has arrived. The resend timer gives no
// verdict: it takes packets out of flight, so that their data is sent again.
type flight struct {
	packets      ring.Queue[sentPacket]
	first        uint64 // the number of packets.At(0)
	oldest       uint64 // no packet below is in flight
	ackEnd       uint64 // one more than the highest number acknowledged
	declaredLost ring.Queue[sentPacket]
	losses       lossHistory

	bytes, reliable int        // in flight: all, and the reliable share
	byLane          [Lanes]int // reliable, divided up

	measureFrom  uint64        // earlier packets say nothing about the path
	reorder      time.Duration // how late packets have been seen to arrive
	verdictAt    instant       // when the first packet will count as lost
	ackedAt      instant       // when the peer last acknowledged something new
	timerFrom    instant
	backoff      int // how often in a row the resend timer has run out
	silentWindow int // how much reliable data may be in flight meanwhile
}

func (f *flight) next() uint64 { return f.first + uint64(f.packets.Len()) }

func (f *flight) packet(number uint64) *sentPacket { return f.packets.At(int(number - f.first)) }

func (f *flight) add(p *sentPacket) {
	if p.inFlight {
		f.count(p, 1)
	}
	p.load = int32(f.bytes)
	*f.packets.Push() = *p
}

// remove takes a packet out of flight, and returns the bytes that this frees.
func (f *flight) remove(p *sentPacket) int {
	if !p.inFlight {
		return 0
	}
	p.inFlight = false
	f.count(p, -1)
	return int(p.size)
}

// count books a packet as in flight, or with a sign of -1 as gone.
func (f *flight) count(p *sentPacket, sign int) {
	f.bytes += sign * int(p.size)
	if p.spanCount > 0 {
		f.reliable += sign * int(p.reliable)
		f.byLane[p.lanes[p.spanCount-1]] += sign * int(p.reliable)
	}
}

func (f *flight) oldestInFlight() *sentPacket {
	for f.oldest = max(f.oldest, f.first); f.oldest < f.next(); f.oldest++ {
		if p := f.packet(f.oldest); p.inFlight {
			return p
		}
	}
	return nil
}

// resendAt returns when the resend timer runs out. It starts again with each
// ack of data, since a queue that grows is not a loss.
func (f *flight) resendAt(rtt *congestion.RTT) instant {
	p := f.oldestInFlight()
	if p == nil {
		return never
	}
	return max(p.at, f.timerFrom) + rtt.ResendInterval(f.backoff)
}

func (f *flight) checkAck(a *ack) error {
	if len(a.ranges) > 0 && a.largest() >= f.next() {
		return fmt.Errorf("ack for packet %d, which was never sent", a.largest())
	}
	return nil
}

// newlyAcked yields the packets without a verdict that a acknowledges for the first time, oldest first.
func (f *flight) newlyAcked(a *ack) iter.Seq[*sentPacket] {
	return func(yield func(*sentPacket) bool) {
		for i := len(a.ranges) - 1; i >= 0; i-- {
			for n := max(a.ranges[i].start, f.first); n < a.ranges[i].end; n++ {
				if p := f.packet(n); !p.acked && !yield(p) {
					return
				}
			}
		}
	}
}

// spuriousLosses yields the packets that were declared lost, and that a acknowledges after all.
// It takes back their loss, and allows later packets to be as late.
func (f *flight) spuriousLosses(now instant, a *ack, rtt time.Duration) iter.Seq[*sentPacket] {
	return func(yield func(*sentPacket) bool) {
		ranges := a.ranges
		for i := f.declaredLost.Len() - 1; i >= 0 && len(ranges) > 0; i-- {
			p := f.declaredLost.At(i)
			for len(ranges) > 0 && ranges[0].start > p.number {
				ranges = ranges[1:]
			}
			if len(ranges) > 0 && p.number < ranges[0].end && f.losses.undo(p.number) {
				f.reorder = min(max(f.reorder, (now-p.at-rtt)*5/4), rtt/2+congestion.MaxAckDelay)
				if !yield(p) {
					return
				}
			}
		}
	}
}

// verdictDue reports whether the first packet's fate is known. If it will be once some time has passed, verdictAt says when.
func (f *flight) verdictDue(now instant, patience time.Duration) bool {
	f.verdictAt = never
	if f.first >= f.ackEnd {
		return false
	}
	if p := f.packets.At(0); !p.acked && now < p.at+patience {
		f.verdictAt = p.at + patience
		return false
	}
	return true
}

// patience returns how long after sending a packet counts as lost, given that a later one has arrived.
func (f *flight) patience(rtt *congestion.RTT) time.Duration {
	return max(rtt.Smoothed, rtt.Latest) + max(f.reorder, rtt.Smoothed/16, time.Millisecond)
}

// measures reports whether a packet's fate says something about the path.
func (f *flight) measures(p *sentPacket) bool { return p.number >= f.measureFrom && !p.probe }

// record enters the verdict on a packet, and reports whether it counts as a loss.
func (f *flight) record(now instant, p *sentPacket) (lost bool) {
	lost = f.measures(p) && !p.acked
	f.losses.record(now, p.number, lost)
	if lost {
		if f.declaredLost.Len() == maxDeclaredLost {
			f.declaredLost.Pop()
		}
		*f.declaredLost.Push() = *p
		f.reorder -= f.reorder / 128
	}
	return lost
}

func (f *flight) dropFirst() {
	f.packets.Pop()
	f.first++
}

// restart forgets what was measured on the packets sent so far.
func (f *flight) restart(now instant) {
	f.measureFrom, f.timerFrom, f.backoff, f.reorder = f.next(), now, 0, 0
	f.losses.from, f.losses.lastAt = f.next(), longAgo
}

// mostlyBulk reports whether the bulk lane has most of the bytes in flight.
func (f *flight) mostlyBulk() bool { return 2*f.byLane[BulkLane] > f.bytes }
