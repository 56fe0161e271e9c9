// Package delta holds the world's compact encodings, which send only what the receiver cannot work out
// from what it has. It has no clock, goroutine or I/O. docs/spec/world.md gives the formats.
//
// For motion, a sender keeps a [Source], a [Trail] for each object and an [Encoder] for each receiver. A receiver keeps
// a [Decoder] for each sender. A sample is coded against baselines, which are earlier samples of its object that
// the receiver has acknowledged. So every message that arrives can be read, whichever others were lost.
package delta

import "math"

const (
	// MaxCoordinate bounds a position, in millimetres.
	MaxCoordinate = 1e12
	// MaxMillis bounds a time. It is about 139 years, and far from overflowing a Duration.
	MaxMillis = 1 << 42
	// RotSteps is how many steps a component of a rotation has on each side of zero.
	RotSteps = 511
	// Identity is the packed rotation that does not turn.
	Identity = 3<<30 | RotSteps<<20 | RotSteps<<10 | RotSteps

	tagBits      = 5
	headerBytes  = 4
	maxSamples   = 2048 // in one message
	maxBaselines = 3

	// A receiver keeps an object's last keptSamples samples. A sender uses fewer,
	// so that a message is still readable after some newer ones have overtaken it.
	keptSamples   = 32
	usableSamples = 28
	maxAge        = 256 // of a baseline, in rounds
	ackWindow     = 64  // how many messages one acknowledgement covers

	unitSquared = 2 * RotSteps * RotSteps // the squared length of a unit quaternion, in steps
)

// Sample is an object's pose at one time, in the units in which it travels.
type Sample struct {
	Millis int64
	Pos    [3]int64
	Rot    uint32 // the index of the largest component in 2 bits, then each of the others plus RotSteps in 10
	Tag    byte   // 5 bits that change when the object jumps. Samples of different tags do not predict each other
	Rest   bool
}

// point is a sample in the form that prediction uses.
type point struct {
	millis  int64
	pos     [3]int64
	rot     [4]int16
	round   uint32 // the sender's round in which it was made, which names it. A receiver has the low 16 bits
	largest uint8
	tag     byte
}

// origin stands in for the baseline of a sample that has none.
var origin = pointOf(Sample{Rot: Identity}, 0)

func pointOf(s Sample, round uint32) point {
	p := point{millis: s.Millis, pos: s.Pos, round: round, largest: uint8(s.Rot >> 30), tag: s.Tag}
	shift, rest := 20, int64(unitSquared)
	for i := range uint8(4) {
		if i != p.largest {
			part := int64(s.Rot>>shift&1023) - RotSteps
			p.rot[i], rest, shift = int16(part), rest-part*part, shift-10
		}
	}
	p.rot[p.largest] = int16(math.Sqrt(float64(max(rest, 0))))
	return p
}

// history is a ring of one object's last points. It grows only as far as it is filled.
type history struct {
	points []point
	count  uint32 // how many were ever added
}

func (h *history) add(p point) {
	if len(h.points) < keptSamples {
		h.points = append(h.points, p)
	} else {
		h.points[h.count%keptSamples] = p
	}
	h.count++
}

// back returns the point that was added n before the last.
func (h *history) back(n int) *point { return &h.points[(h.count-1-uint32(n))%keptSamples] }
