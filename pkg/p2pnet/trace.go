package p2pnet

import (
	"cmp"
	"fmt"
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
	route  endpoint.Route  // of the packet being made or read
	queued []tracedMessage // not shown yet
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
		if f.Kind == "unreliable" {
			f.Detail += " " + l.describe(f.Data, t.Sent, false)
		}
		p.Frames = append(p.Frames, Frame{f.Kind, f.Detail, f.Data})
		for t.Sent && len(tracer.queued) > 0 && tracer.queued[0].end <= f.End {
			p.Frames, tracer.queued = append(p.Frames, tracer.queued[0].Frame), tracer.queued[1:]
		}
	}
	l.env.trace(p)
}

func (l *link) messageFrame(head []byte, size int, sent bool) Frame {
	return Frame{Kind: "message", Detail: fmt.Sprintf("bytes=%d %s", size, l.describe(head, sent, true))}
}

func (l *link) traceQueued(head []byte, bodySize int) {
	l.tracer.queued = append(l.tracer.queued, tracedMessage{l.messageFrame(head, len(head)+bodySize, true), l.conn.Written()})
}

// traceCompleted shows a reliable message with the packet that completed it, unless it had to wait for the game.
func (l *link) traceCompleted(msg []byte) {
	traces := l.env.traces
	if last := len(traces) - 1; last >= 0 && !traces[last].Sent && traces[last].Addr == l.tracer.route.Addr.String() {
		traces[last].Frames = append(traces[last].Frames, l.messageFrame(msg, len(msg), false))
	}
}

// describe says what a message is.
func (l *link) describe(msg []byte, sent, reliable bool) string {
	var m message
	switch {
	case len(msg) == 0:
		return "empty"
	case !wire.IsEvent(msg):
		return wire.Kind(msg[0]).String()
	case m.Parse(msg, sent == l.toHost, reliable, nil) != nil:
		return "malformed"
	}
	sentAs, _ := l.sentNames.Get(m.ID)
	heardAs, _ := l.heardNames.Get(m.ID)
	m.Name = cmp.Or(m.Name, sentAs.name, heardAs)
	what := "event"
	if m.Call.IsRequest() {
		what = "call"
	} else if m.Call.IsAnswer() {
		what = "answer to"
	}
	return fmt.Sprintf("%s %q", what, m.displayName(unregistered))
}
