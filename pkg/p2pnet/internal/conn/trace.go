package conn

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// Trace is one packet, decrypted and decoded.
type Trace struct {
	Sent   bool
	Number uint64
	Size   int
	Frames []Frame
}

// Frame is one part of a packet. Kind is ack, ping, window, unreliable,
// fragment, reliable or extension. Data is a copy of the bytes that it carries.
type Frame struct {
	Kind, Detail string
	Data         []byte
	// A reliable frame has its lane, and the offset after its last byte.
	Lane uint8
	End  uint64
}

// traceSent decodes the frames as the peer will, so that both ends agree.
func (c *Conn) traceSent(number uint64, frames []byte) {
	var p contents
	sent := c.lanes.offsets(func(l *Lane) uint64 { return l.out.Sent() })
	if p.parse(frames, c.acks.received.next, &sent) == nil {
		c.trace(Trace{Sent: true, Number: number, Size: headerSize + len(frames) + tagSize, Frames: p.describe()})
	}
}

func (p *contents) describe() []Frame {
	var frames []Frame
	add := func(kind, detail string, data []byte) {
		frames = append(frames, Frame{Kind: kind, Detail: detail, Data: bytes.Clone(data)})
	}
	if len(p.ack.ranges) > 0 {
		add("ack", p.ack.describe(), nil)
	}
	for _, l := range p.limits {
		add("window", fmt.Sprintf("%slimit=%d", describeLane(l.lane), l.offset), nil)
	}
	for _, msg := range p.unreliable {
		add("unreliable", fmt.Sprintf("bytes=%d", len(msg)), msg)
	}
	for _, f := range p.fragments {
		add("fragment", fmt.Sprintf("distance=%d size=%d offset=%d bytes=%d", f.distance, f.size, f.offset, len(f.data)), f.data)
	}
	for _, s := range p.segments {
		add("reliable", fmt.Sprintf("%soffset=%d bytes=%d resends=%d", describeLane(s.lane), s.Start, s.Len(), s.Resends), s.data)
		last := &frames[len(frames)-1]
		last.Lane, last.End = s.lane, s.End
	}
	if p.ping {
		add("ping", "", nil)
	}
	for _, frame := range p.extensions {
		add("extension", fmt.Sprintf("type=%#02x", frame[0]), frame)
	}
	return frames
}

func describeLane(lane uint8) string {
	if lane == 0 {
		return ""
	}
	return fmt.Sprintf("lane=%d ", lane)
}

func (a *ack) describe() string {
	ranges := make([]string, len(a.ranges))
	for i, r := range a.ranges {
		ranges[i] = fmt.Sprint(r.start)
		if r.end > r.start+1 {
			ranges[i] += fmt.Sprintf("-%d", r.end-1)
		}
	}
	text := "packets=" + strings.Join(ranges, ",")
	if a.hold != holdNone {
		text += fmt.Sprintf(" held=%dus", (time.Duration(a.hold) * holdUnit).Microseconds())
	}
	return text
}
