package conn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

// Frame types. Lane window, ack, extension and reliable are each the first of a range.
const (
	framePing       = 0x01
	frameUnreliable = 0x02
	frameWindow     = 0x03
	frameLaneWindow = 0x08 // plus the lane, from 1 on
	frameAck        = 0x20 // plus the number of gaps
	frameExtension  = 0x40
	frameFragment   = 0x42 // an extension
	frameReliable   = 0x80 // plus the bits below

	reliableHasLength   = 0x40
	reliableResendShift = 3
	reliableLaneMask    = 0x07

	maxAckGaps = 31
	// maxAckSize is an ack with every gap, and every run too long for one byte.
	maxAckSize = 1 + truncatedSize + 2 + 2*(1+2*maxAckGaps)
	holdUnit   = 16 * time.Microsecond
	holdNone   = 0xffff // the ack must not be used to measure the round trip
)

var (
	errShortFrame = errors.New("frame is cut short")
	errAckRange   = errors.New("ack reaches below packet 0")
)

// A numberRange is the packet numbers from start up to end.
type numberRange struct{ start, end uint64 }

// An ack lists received packet numbers, highest range first.
type ack struct {
	ranges []numberRange
	hold   uint16
}

func (a *ack) largest() uint64 { return a.ranges[0].end - 1 }

// A segment is a piece of a lane's stream.
type segment struct {
	stream.Span
	lane uint8
	data []byte
}

// A limit is the offset up to which the peer accepts a lane's stream.
type limit struct {
	lane   uint8
	offset uint64
}

// contents is a decoded packet. Its byte slices point into the packet.
type contents struct {
	ack        ack // no ranges if there was none
	ping       bool
	limits     []limit
	unreliable [][]byte
	fragments  []fragment
	segments   []segment
	extensions [][]byte // each with its type byte and length
	eliciting  bool     // it holds more than an ack
}

// parse decodes frames. Truncated packet numbers and stream offsets become the
// ones nearest to nearNumber and nearOffsets.
func (p *contents) parse(frames []byte, nearNumber uint64, nearOffsets *Offsets) error {
	*p = contents{
		ack:        ack{ranges: p.ack.ranges[:0]},
		limits:     p.limits[:0],
		unreliable: p.unreliable[:0],
		fragments:  p.fragments[:0],
		segments:   p.segments[:0],
		extensions: p.extensions[:0],
	}
	r := frameReader{rest: frames}
	for len(r.rest) > 0 && r.err == nil {
		frame := r.rest
		kind := r.bytes(1)[0]
		switch {
		case kind >= frameReliable:
			p.parseSegment(&r, kind, nearOffsets)
		case kind == frameFragment:
			f, err := parseFragment(r.bytes(r.uvarint()))
			if err != nil {
				r.fail(err)
			}
			f.position = len(p.unreliable)
			p.fragments = append(p.fragments, f)
		case kind >= frameExtension:
			r.bytes(r.uvarint())
			p.extensions = append(p.extensions, frame[:len(frame)-len(r.rest)])
		case kind >= frameAck:
			p.parseAck(&r, int(kind-frameAck), nearNumber)
			continue
		case kind == frameWindow:
			p.limits = append(p.limits, limit{0, r.uvarint()})
		case kind > frameLaneWindow && kind < frameLaneWindow+Lanes:
			p.limits = append(p.limits, limit{kind - frameLaneWindow, r.uvarint()})
		case kind == frameUnreliable:
			msg := r.bytes(r.uvarint())
			if len(msg) > MaxUnreliable {
				return fmt.Errorf("unreliable message of %d bytes is over the limit of %d", len(msg), MaxUnreliable)
			}
			p.unreliable = append(p.unreliable, msg)
		case kind == framePing:
			p.ping = true
		default:
			return fmt.Errorf("unknown frame type %#02x", kind)
		}
		p.eliciting = true
	}
	return r.err
}

func (p *contents) parseSegment(r *frameReader, kind byte, near *Offsets) {
	lane := kind & reliableLaneMask
	start := r.truncated(near[lane])
	size := uint64(len(r.rest))
	if kind&reliableHasLength != 0 {
		size = uint64(r.uint16())
	}
	if size == 0 {
		r.fail(errShortFrame)
	}
	resends := kind >> reliableResendShift & stream.MaxResends
	p.segments = append(p.segments, segment{stream.Span{Start: start, End: start + size, Resends: resends}, lane, r.bytes(size)})
}

func (p *contents) parseAck(r *frameReader, gaps int, near uint64) {
	if len(p.ack.ranges) > 0 {
		r.fail(errors.New("two acks in one packet"))
	}
	edge := r.truncated(near) + 1
	p.ack.hold = r.uint16()
	for i := range 2*gaps + 1 {
		run := r.uvarint() // one less than the run's length
		if run >= edge {
			r.fail(errAckRange)
			return
		}
		if i%2 == 0 {
			p.ack.ranges = append(p.ack.ranges, numberRange{start: edge - run - 1, end: edge})
		}
		edge -= run + 1
	}
}

// frameReader keeps its first error, and returns zeros from then on.
type frameReader struct {
	rest []byte
	err  error
}

func (r *frameReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *frameReader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail(errShortFrame)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *frameReader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail(errShortFrame)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *frameReader) uint16() uint16 {
	if b := r.bytes(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *frameReader) truncated(near uint64) uint64 {
	if b := r.bytes(truncatedSize); b != nil {
		return expand(b, near)
	}
	return 0
}

func uvarintLen(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

func unreliableFrameSize(size int) int { return 1 + Cost(size) }

func appendUnreliableHeader(dst []byte, size int) []byte {
	return binary.AppendUvarint(append(dst, frameUnreliable), uint64(size))
}

func appendLimit(dst []byte, l limit) []byte {
	kind := frameLaneWindow + l.lane
	if l.lane == 0 {
		kind = frameWindow
	}
	return binary.AppendUvarint(append(dst, kind), l.offset)
}

// appendSegmentHeader leaves out the length of a packet's last frame.
func appendSegmentHeader(dst []byte, lane uint8, s stream.Span, last bool) []byte {
	kind := frameReliable | s.Resends<<reliableResendShift | lane
	if last {
		return appendTruncated(append(dst, kind), s.Start)
	}
	dst = appendTruncated(append(dst, kind|reliableHasLength), s.Start)
	return binary.BigEndian.AppendUint16(dst, uint16(s.Len()))
}
