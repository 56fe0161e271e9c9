package world

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// Both encodings of motion round a sample to these units.
const (
	unitsPerMetre  = 1000
	maxCoordinate  = delta.MaxCoordinate / unitsPerMetre
	maxMillis      = delta.MaxMillis
	rotSteps       = delta.RotSteps // on each side of zero, so that zero is exact
	packedIdentity = delta.Identity
)

// sampleWriter is an encoding of motion.
type sampleWriter interface {
	// write makes a message of at most limit bytes from count samples, which are those from an index of due on.
	write(due *dueSamples, from, limit int) (data []byte, count int)
	// event returns what carries the nth message of a round.
	event(nth int) p2pnet.Event[[]byte]
}

// dueSamples is the objects that are being sent, sorted by id. Several recipients may get the same ones.
type dueSamples struct {
	waiters []waiter
	compact delta.Due // the same objects, once a compact writer has needed them
}

func (d *dueSamples) set(trails *delta.Source, waiters []waiter) {
	d.waiters = waiters
	d.compact.Reset(trails)
}

// streamed is a sample as it travels.
type streamed struct {
	id  ObjectID
	tag byte
	Sample
}

func (s streamed) rounded() delta.Sample {
	units := func(metres float64) int64 { return int64(math.Round(metres * unitsPerMetre)) }
	p := s.Pose.Pos
	return delta.Sample{
		Millis: s.Time.Milliseconds(), Pos: [...]int64{units(p.X), units(p.Y), units(p.Z)},
		Rot: packRot(s.Pose.Rot), Tag: s.tag, Rest: s.Rest,
	}
}

func streamedOf(id uint64, s delta.Sample) streamed {
	metres := func(axis int) float64 { return float64(s.Pos[axis]) / unitsPerMetre }
	return streamed{ObjectID(id), s.Tag, Sample{
		Time: time.Duration(s.Millis) * time.Millisecond,
		Pose: geom.Pose{Pos: geom.Vec3{X: metres(0), Y: metres(1), Z: metres(2)}, Rot: unpackRot(s.Rot)},
		Rest: s.Rest,
	}}
}

// packRot keeps the index of the largest component and ten bits of each of the others.
// The largest is made positive, so q and -q pack alike.
func packRot(q geom.Quat) uint32 {
	q = q.Unit()
	parts := [4]float64{q.X, q.Y, q.Z, q.W}
	largest := 0
	for i, part := range parts {
		if math.Abs(part) > math.Abs(parts[largest]) {
			largest = i
		}
	}
	scale := math.Copysign(rotSteps*math.Sqrt2, parts[largest])
	packed := uint32(largest)
	for i, part := range parts {
		if i != largest {
			packed = packed<<10 | uint32(math.Round(part*scale)+rotSteps)
		}
	}
	return packed
}

func unpackRot(packed uint32) geom.Quat {
	var parts [4]float64
	largest, rest := int(packed>>30), 1.0
	for i := 3; i >= 0; i-- {
		if i != largest {
			parts[i] = (float64(packed&1023) - rotSteps) / (rotSteps * math.Sqrt2)
			rest -= parts[i] * parts[i]
			packed >>= 10
		}
	}
	parts[largest] = math.Sqrt(max(rest, 0))
	return geom.Quat{X: parts[0], Y: parts[1], Z: parts[2], W: parts[3]}.Unit()
}
