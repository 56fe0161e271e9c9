package p2pnet

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Packet is one datagram as [Config].Trace sees it, decrypted and decoded.
type Packet struct {
	Time   time.Time
	Sent   bool
	Peer   PeerID // 0 before the other end has an id
	Addr   string
	Kind   string // "session", or a step of the handshake
	Number uint64
	Size   int
	Frames []Frame
}

// Frame is one part of a session packet. Detail is for people to read, and may change.
type Frame struct {
	Kind   string
	Detail string
	Data   []byte
	// Fields has what Detail says, for a program. docs/json.md lists the keys.
	Fields []slog.Attr
}

func (e *env) trace(p Packet) {
	p.Time = e.now
	if len(e.traces) < maxReports {
		e.traces = append(e.traces, p)
	}
}

func (e *env) traceClear(r endpoint.Route, packet []byte, sent bool) {
	if e.cfg.Trace != nil {
		e.trace(Packet{Sent: sent, Addr: r.Addr.String(), Kind: wire.DatagramName(packet[0]), Size: len(packet)})
	}
}

// linkTracer is what a link keeps for the trace.
type linkTracer struct {
	route  endpoint.Route              // of the packet being made or read
	queued [conn.Lanes][]tracedMessage // not shown yet
}

// tracedMessage is a reliable message that will be shown with the packet that first carries its last byte.
type tracedMessage struct {
	Frame
	end uint64
}

func (l *link) tracePacket(t conn.Trace) {
	tracer := &l.tracer
	p := Packet{Sent: t.Sent, Addr: tracer.route.Addr.String(), Kind: "session", Number: t.Number, Size: t.Size}
	if l.member != nil {
		p.Peer = l.member.ID
	}
	for _, f := range t.Frames {
		frame := Frame{Kind: f.Kind, Detail: f.Detail, Data: f.Data, Fields: f.Fields}
		if f.Kind == "unreliable" {
			l.describe(&frame, l.lane(0), f.Data, t.Sent, false)
		}
		p.Frames = append(p.Frames, frame)
		queued := tracer.queued[f.Lane]
		for t.Sent && len(queued) > 0 && queued[0].end <= f.End {
			p.Frames, queued = append(p.Frames, queued[0].Frame), queued[1:]
		}
		tracer.queued[f.Lane] = queued
	}
	l.env.trace(p)
}

func (l *link) messageFrame(n *linkLane, head []byte, size int, sent bool) Frame {
	f := Frame{Kind: "message", Detail: fmt.Sprintf("bytes=%d", size), Fields: []slog.Attr{slog.Int("lane", int(n.number)), slog.Int("bytes", size)}}
	l.describe(&f, n, head, sent, true)
	return f
}

func (l *link) traceQueued(n *linkLane, head []byte, bodySize int) {
	queued := &l.tracer.queued[n.number]
	*queued = append(*queued, tracedMessage{l.messageFrame(n, head, len(head)+bodySize, true), n.Written()})
}

// traceCompleted shows a reliable message with the packet that completed it, unless it had to wait for the game.
func (l *link) traceCompleted(n *linkLane, msg []byte) {
	traces := l.env.traces
	if last := len(traces) - 1; last >= 0 && !traces[last].Sent && traces[last].Addr == l.tracer.route.Addr.String() {
		traces[last].Frames = append(traces[last].Frames, l.messageFrame(n, msg, len(msg), false))
	}
}

// describe adds to f what kind of message it holds.
func (l *link) describe(f *Frame, n *linkLane, msg []byte, sent, reliable bool) {
	kind, name := l.identify(n, msg, sent, reliable)
	f.Detail += " " + kind
	f.Fields = append(f.Fields, slog.String("type", kind))
	if kind == "answer" {
		f.Detail += " to"
	}
	if name != "" {
		f.Detail += fmt.Sprintf(" %q", name)
		f.Fields = append(f.Fields, slog.String("name", name))
	}
}

// identify returns a name only for an event, a call or an answer.
func (l *link) identify(n *linkLane, msg []byte, sent, reliable bool) (kind, name string) {
	var m message
	switch {
	case len(msg) == 0:
		return "empty", ""
	case !wire.IsEvent(msg):
		return wire.Kind(msg[0]).String(), ""
	case m.Parse(msg, sent == l.toHost, reliable, nil) != nil:
		return "malformed", ""
	}
	sentAs, _ := n.sentNames.Get(m.ID)
	heardAs, _ := n.heardNames.Get(m.ID)
	m.Name = cmp.Or(m.Name, sentAs.name, heardAs)
	kind = "event"
	if m.Call.IsRequest() {
		kind = "call"
	} else if m.Call.IsAnswer() {
		kind = "answer"
	}
	return kind, m.displayName(unregistered)
}
