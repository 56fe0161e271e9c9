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
		if f.Kind == "unreliable" {
			f.Detail += " " + l.describe(l.lane(0), f.Data, t.Sent, false)
		}
		p.Frames = append(p.Frames, Frame{f.Kind, f.Detail, f.Data})
		queued := tracer.queued[f.Lane]
		for t.Sent && len(queued) > 0 && queued[0].end <= f.End {
			p.Frames, queued = append(p.Frames, queued[0].Frame), queued[1:]
		}
		tracer.queued[f.Lane] = queued
	}
	l.env.trace(p)
}

func (l *link) messageFrame(n *linkLane, head []byte, size int, sent bool) Frame {
	return Frame{Kind: "message", Detail: fmt.Sprintf("bytes=%d %s", size, l.describe(n, head, sent, true))}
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

// describe says what a message is.
func (l *link) describe(n *linkLane, msg []byte, sent, reliable bool) string {
	var m message
	switch {
	case len(msg) == 0:
		return "empty"
	case !wire.IsEvent(msg):
		return wire.Kind(msg[0]).String()
	case m.Parse(msg, sent == l.toHost, reliable, nil) != nil:
		return "malformed"
	}
	sentAs, _ := n.sentNames.Get(m.ID)
	heardAs, _ := n.heardNames.Get(m.ID)
	m.Name = cmp.Or(m.Name, sentAs.name, heardAs)
	what := "event"
	if m.Call.IsRequest() {
		what = "call"
	} else if m.Call.IsAnswer() {
		what = "answer to"
	}
	return fmt.Sprintf("%s %q", what, m.displayName(unregistered))
}
