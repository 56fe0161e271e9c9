package world

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// This file has the encoding of motion that peers of the first release read and write. Each sample stands alone.

// A streamed sample is: flags, id, position, rotation if any, time if it differs from the previous sample's.
// Only the time depends on the batch, so the rest is packed once for all recipients.
const (
	sampleHasTime = 0x80
	sampleHasRot  = 0x40
	sampleAtRest  = 0x20
	sampleTagBits = 0x1f

	motionStreams = 64
)

var motionEvent = p2pnet.NewEvent[[]byte]("p2pnet.world.motion", p2pnet.UnreliableSequenced, p2pnet.LowPriority)

var errBadSample = errors.New("malformed motion sample")

// appendSample packs everything but the time.
func appendSample(dst []byte, id ObjectID, s delta.Sample) []byte {
	flags := s.Tag
	if s.Rest {
		flags |= sampleAtRest
	}
	if s.Rot != packedIdentity {
		flags |= sampleHasRot
	}
	dst = binary.AppendUvarint(append(dst, flags), uint64(id))
	for _, x := range s.Pos {
		dst = binary.AppendVarint(dst, x)
	}
	if flags&sampleHasRot != 0 {
		dst = binary.BigEndian.AppendUint32(dst, s.Rot)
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

// releasedWriter is the sampleWriter for a peer of the first release.
type releasedWriter struct{ batch }

func (b *releasedWriter) write(due *dueSamples, from, limit int) (data []byte, count int) {
	b.batch = batch{data: b.data[:0]}
	for _, waiter := range due.waiters[from:] {
		before := b.data
		b.add(waiter.object.packed, waiter.object.packedMillis)
		if len(b.data) > limit {
			return before, count
		}
		count++
	}
	return b.data, count
}

// event gives each message of a round its own stream, so that one does not make another stale.
func (*releasedWriter) event(nth int) p2pnet.Event[[]byte] {
	return motionEvent.Stream(uint16(nth % motionStreams))
}
