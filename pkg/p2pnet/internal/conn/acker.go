package conn

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

// wakeDrainTime is how long after a pause packets may still be ones that spent the pause in the socket.
const wakeDrainTime = 50 * time.Millisecond

// acker remembers which packets arrived, and decides when and what to report.
type acker struct {
	received  numberSet // also the replay window
	count     uint64    // of the packets that were ever in it
	largestAt instant

	floor      uint64 // the peer has heard about everything below
	unreported uint64 // the lowest number that no ack has held yet
	dueAt      instant
	bytes      int // waiting for an ack

	untimedUntil instant // packets read up to here may have arrived long before
}

func newAcker() acker {
	return acker{unreported: math.MaxUint64, dueAt: never, untimedUntil: longAgo}
}

func (a *acker) onPacket(now instant, number uint64) {
	if number >= a.received.next {
		a.largestAt = now
	}
	a.received.add(number)
	a.count++
	a.floor = min(a.floor, number)
	a.unreported = min(a.unreported, number)
}

// schedule makes an ack due for a packet that asks for one.
func (a *acker) schedule(now instant, size int, urgent bool) {
	a.bytes += size
	if urgent || a.bytes >= congestion.AckAtOnceBytes {
		a.dueAt = now
	}
	a.dueAt = min(a.dueAt, now+congestion.MaxAckDelay)
}

// onSent notes that a whole ack has left.
func (a *acker) onSent() { a.dueAt, a.bytes, a.unreported = never, 0, math.MaxUint64 }

// onConfirmed notes that the peer got an ack of the packets below end.
func (a *acker) onConfirmed(end uint64) { a.floor = max(a.floor, min(end, a.unreported)) }

func (a *acker) hold(now instant) uint16 {
	if a.largestAt <= a.untimedUntil {
		return holdNone
	}
	return uint16(min((now-a.largestAt)/holdUnit, holdNone))
}

// appendFrame appends an ack if the peer may lack one. It leaves out the older
// ranges if they would take dst beyond the length end, and reports whether
// there was room for all.
func (a *acker) appendFrame(dst []byte, end int, hold uint16) (_ []byte, whole bool) {
	set := &a.received
	floor := max(a.floor, set.oldest())
	if floor >= set.next {
		return dst, true
	}
	kindAt := len(dst)
	dst = binary.BigEndian.AppendUint16(appendTruncated(append(dst, frameAck), set.next-1), hold)
	edge := set.runStart(set.next, floor, true)
	dst = binary.AppendUvarint(dst, set.next-edge-1)
	for range maxAckGaps {
		gapStart := set.runStart(edge, floor, false)
		if gapStart == floor {
			break
		}
		runStart := set.runStart(gapStart, floor, true)
		gap, run := edge-gapStart-1, gapStart-runStart-1
		if len(dst)+uvarintLen(gap)+uvarintLen(run) > end {
			return dst, false
		}
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, gap), run)
		dst[kindAt]++
		edge = runStart
	}
	return dst, true
}
