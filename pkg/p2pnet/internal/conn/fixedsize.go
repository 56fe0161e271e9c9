package conn

import (
	"fmt"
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
	rounds     int // with a gap in the stream
	blind      int // without one
	roundAt    instant
	roundFirst uint64 // our first packet in this round
	missed     bool
	prefix     uint64 // how much of the stream had arrived when the rounds began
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

// onPacket takes the state after a packet that arrived, perhaps with earlier ones missing.
// It reports whether the path has just become suspect.
func (f *fixedSizePeer) onPacket(now instant, missed bool, in *stream.Receiver, sent *flight, resendInterval time.Duration) bool {
	f.missed = f.missed || missed
	switch {
	case in.Arrived() != f.prefix:
		f.rounds, f.blind, f.prefix = 0, 0, in.Arrived()
	case !f.missed || sent.ackEnd <= f.roundFirst || now < f.roundAt+max(minRoundTime, resendInterval):
		return false
	case in.AwaitsData():
		f.rounds++
	default:
		f.blind++
	}
	f.roundAt, f.roundFirst, f.missed = now, sent.next(), false
	return f.rounds == hurriedRounds
}
