package conn

import (
	"bytes"
	"fmt"
	"log/slog"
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
	Fields       []slog.Attr // what Detail says, for a program
	Data         []byte
	// A reliable frame has its lane, and the offset after its last byte.
	Lane uint8
	End  uint64
}

// tracedLane is what a lane had sent up to the packet before the one being traced.
type tracedLane struct{ sent, resends uint64 }

// traceSent decodes the frames as the peer will, so that both ends agree.
func (c *Conn) traceSent(number uint64, frames []byte) {
	var p contents
	sent := c.lanes.offsets(func(l *Lane) uint64 { return l.out.Sent() })
	if p.parse(frames, c.acks.received.next, &sent) == nil {
		c.trace(Trace{Sent: true, Number: number, Size: headerSize + len(frames) + tagSize, Frames: p.describe(c.sentBefore)})
	}
	for _, l := range c.lanes.used {
		c.traced[l.number] = tracedLane{l.out.Sent(), l.out.Resends}
	}
}

// sentBefore returns how many bytes of s are repeats: sent before, and not known to be lost.
func (c *Conn) sentBefore(s segment) int {
	before := c.traced[s.lane]
	if resend := s.Resends > 0 && c.Lane(s.lane).out.Resends > before.resends; resend || s.Start >= before.sent {
		return 0
	}
	return int(min(s.End, before.sent) - s.Start)
}

// arrivedBefore returns how many bytes of s this end has already. A repeat that fills a gap looks new here.
func (c *Conn) arrivedBefore(s segment) int { return c.Lane(s.lane).in.Has(s.Span) }

func (p *contents) describe(repeatedBytes func(segment) int) []Frame {
	var frames []Frame
	add := func(kind, detail string, data []byte, fields ...slog.Attr) {
		frames = append(frames, Frame{Kind: kind, Detail: detail, Fields: fields, Data: bytes.Clone(data)})
	}
	if len(p.ack.ranges) > 0 {
		add("ack", p.ack.describe(), nil, p.ack.fields()...)
	}
	for _, l := range p.limits {
		add("window", fmt.Sprintf("%slimit=%d", describeLane(l.lane), l.offset), nil, slog.Int("lane", int(l.lane)), slog.Uint64("limit", l.offset))
	}
	for _, msg := range p.unreliable {
		add("unreliable", fmt.Sprintf("bytes=%d", len(msg)), msg, slog.Int("bytes", len(msg)))
	}
	for _, f := range p.fragments {
		add("fragment", fmt.Sprintf("distance=%d size=%d offset=%d bytes=%d", f.distance, f.size, f.offset, len(f.data)), f.data,
			slog.Any("distance", f.distance), slog.Any("size", f.size), slog.Any("offset", f.offset), slog.Int("bytes", len(f.data)))
	}
	for _, s := range p.segments {
		repeated := repeatedBytes(s)
		detail := fmt.Sprintf("%soffset=%d bytes=%d resends=%d", describeLane(s.lane), s.Start, s.Len(), s.Resends)
		if repeated > 0 {
			detail += fmt.Sprintf(" repeat=%d", repeated)
		}
		add("reliable", detail, s.data, slog.Int("lane", int(s.lane)), slog.Uint64("offset", s.Start), slog.Int("bytes", s.Len()),
			slog.Int("resends", int(s.Resends)), slog.Bool("repeat", repeated > 0), slog.Int("repeat_bytes", repeated))
		last := &frames[len(frames)-1]
		last.Lane, last.End = s.lane, s.End
	}
	if p.ping {
		add("ping", "", nil)
	}
	for _, frame := range p.extensions {
		add("extension", fmt.Sprintf("type=%#02x", frame[0]), frame, slog.Int("code", int(frame[0])))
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

func (a *ack) fields() []slog.Attr {
	ranges := make([][2]uint64, len(a.ranges))
	for i, r := range a.ranges {
		ranges[i] = [2]uint64{r.start, r.end - 1}
	}
	fields := []slog.Attr{slog.Any("packets", ranges)}
	if a.hold != holdNone {
		fields = append(fields, slog.Float64("held_ms", float64(time.Duration(a.hold)*holdUnit)/float64(time.Millisecond)))
	}
	return fields
}
