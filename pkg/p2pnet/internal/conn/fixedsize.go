package conn

import (
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

const (
	// Unreliable messages must be too large for this long, with no longer break than
	// oversizeBreak, before the link counts as unable to do without them.
	oversizeTime  = 2 * time.Second
	oversizeBreak = time.Second

	// The peer's resends count as unable to arrive after this many rounds without one.
	// Fewer are enough if the path is known to be narrow in our own direction.
	starvedRounds       = 20
	narrowStarvedRounds = 8
	// From this many rounds on, our own direction is tested, and keepalives come faster.
	hurriedRounds = 3
	// Lost data at the end of the stream leaves no gap. After this many rounds the owner is asked to make the peer send more.
	blindRounds  = 2
	minRoundTime = 200 * time.Millisecond
)

var errStarved = fmt.Errorf("the path drops the peer's large packets (up to %d bytes), and its release cannot send smaller ones", MaxPacket)

// fixedSizePeer watches for what a narrow path does to a peer that always sends packets of up
// to MaxPacket and cannot join fragments. No probe can test the peer's direction, so there
// the evidence is a gap in the stream that its resends never fill.
type fixedSizePeer struct {
	oversizeSince, oversizeAt instant // the first and the latest message that was dropped

	// A round ends once the peer has heard from us, and one of its packets has gone missing
	// while a later one arrived. On a link that only loses at random, a resend is likelier
	// to arrive than a round is to end.
	rounds     int // in which the peer is known to have data for us
	blind      int // in which it may have none
	roundAt    instant
	roundFirst uint64 // our first packet in this round
	missed     bool
	arrived    uint64 // how much of the stream had arrived when the rounds began
	replyAfter uint64 // see expectReply
}

// onOversize notes an unreliable message that was dropped for its size, and reports whether that keeps happening.
func (f *fixedSizePeer) onOversize(now instant) bool {
	if now > f.oversizeAt+oversizeBreak {
		f.oversizeSince = now
	}
	f.oversizeAt = now
	return now >= f.oversizeSince+oversizeTime
}

func (f *fixedSizePeer) starved(narrow bool) bool {
	return f.rounds >= starvedRounds || narrow && f.rounds >= narrowStarvedRounds
}

// expectReply notes that the peer will send reliable data once it has our stream up to offset.
func (f *fixedSizePeer) expectReply(offset uint64) { f.replyAfter = min(f.replyAfter, offset) }

// endsRound takes the state after a packet that arrived, perhaps with earlier ones missing.
func (f *fixedSizePeer) endsRound(now instant, missed bool, arrived uint64, sent *flight, resendInterval time.Duration) bool {
	f.missed = f.missed || missed
	moved := arrived != f.arrived
	if moved {
		f.rounds, f.blind, f.arrived, f.replyAfter = 0, 0, arrived, math.MaxUint64
	} else if !f.missed || sent.ackEnd <= f.roundFirst || now < f.roundAt+max(minRoundTime, resendInterval) {
		return false
	}
	f.roundAt, f.roundFirst, f.missed = now, sent.next(), false
	return !moved
}

// countRound takes a round that has ended, and reports whether our own direction should be tested.
// An overdue reply counts only on a narrow path, since a peer that is overloaded is late too.
func (f *fixedSizePeer) countRound(in *stream.Receiver, acked uint64, narrow bool) (suspect bool) {
	overdue := acked >= f.replyAfter && in.Arrived() < in.Limit()
	if in.AwaitsData() || overdue && narrow {
		f.rounds++
		return f.rounds == hurriedRounds
	}
	f.blind++
	return overdue
}
