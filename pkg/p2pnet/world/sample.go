package world

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// A streamed sample is: flags, id, position, rotation if any, time if it differs from the previous sample's.
// Only the time depends on the batch, so the rest is packed once for all recipients.
const (
	sampleHasTime = 0x80
	sampleHasRot  = 0x40
	sampleAtRest  = 0x20
	sampleTagBits = 0x1f

	unitsPerMetre = 1000
	maxCoordinate = 1e9
	maxMillis     = 1 << 42 // about 139 years, and far from overflowing a Duration
	rotSteps      = 511     // on each side of zero, so that zero is exact
)

var errBadSample = errors.New("malformed motion sample")

// streamed is a sample as it travels.
type streamed struct {
	id  ObjectID
	tag byte
	Sample
}

// appendSample packs everything but the time.
func appendSample(dst []byte, s streamed) []byte {
	flags := s.tag
	if s.Rest {
		flags |= sampleAtRest
	}
	rot := packRot(s.Pose.Rot)
	if rot != packedIdentity {
		flags |= sampleHasRot
	}
	dst = binary.AppendUvarint(append(dst, flags), uint64(s.id))
	for _, x := range [...]float64{s.Pose.Pos.X, s.Pose.Pos.Y, s.Pose.Pos.Z} {
		dst = binary.AppendVarint(dst, int64(math.Round(x*unitsPerMetre)))
	}
	if flags&sampleHasRot != 0 {
		dst = binary.BigEndian.AppendUint32(dst, rot)
	}
	return dst
}

// batch is a motion message being written.
type batch struct {
	data   []byte
	millis int64 // of the last sample
}

func (b *batch) add(packed []byte, millis int64) {
	start := len(b.data)
	b.data = append(b.data, packed...)
	if millis != b.millis {
		b.data[start] |= sampleHasTime
		b.data = binary.AppendVarint(b.data, millis-b.millis)
		b.millis = millis
	}
}

func (b *batch) reset() { b.data, b.millis = b.data[:0], 0 }

// readSamples calls visit for each sample of a motion message, up to the first that is malformed.
func readSamples(data []byte, visit func(streamed)) error {
	var millis int64
	for len(data) > 0 {
		flags := data[0]
		id, n := binary.Uvarint(data[1:])
		if n <= 0 {
			return errBadSample
		}
		data = data[1+n:]
		var pos [3]float64
		for i := range pos {
			units, n := binary.Varint(data)
			pos[i] = float64(units) / unitsPerMetre
			if n <= 0 || math.Abs(pos[i]) > maxCoordinate {
				return errBadSample
			}
			data = data[n:]
		}
		rot := geom.Identity()
		if flags&sampleHasRot != 0 {
			if len(data) < 4 {
				return errBadSample
			}
			rot, data = unpackRot(binary.BigEndian.Uint32(data)), data[4:]
		}
		if flags&sampleHasTime != 0 {
			step, n := binary.Varint(data)
			if n <= 0 || step < -millis || step > maxMillis-millis {
				return errBadSample
			}
			millis, data = millis+step, data[n:]
		}
		visit(streamed{ObjectID(id), flags & sampleTagBits, Sample{
			Time: time.Duration(millis) * time.Millisecond,
			Pose: geom.Pose{Pos: geom.Vec3{X: pos[0], Y: pos[1], Z: pos[2]}, Rot: rot},
			Rest: flags&sampleAtRest != 0,
		}})
	}
	return nil
}

const packedIdentity = 3<<30 | rotSteps<<20 | rotSteps<<10 | rotSteps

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
