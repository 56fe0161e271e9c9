package network

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type packetEvent struct {
	Time      time.Time     `json:"time"`
	Direction string        `json:"direction"`
	Peer      p2pnet.PeerID `json:"peer,omitempty"`
	Address   string        `json:"address"`
	Kind      string        `json:"kind"`
	Number    uint64        `json:"number"`
	Bytes     int           `json:"bytes"`
	Frames    []frameFields `json:"frames,omitempty"`
}

type frameFields struct {
	Kind   string `json:"kind"`
	Detail string `json:"detail,omitempty"`
	events.Payload
	fields []slog.Attr
}

// MarshalJSON puts the fields, which depend on the kind of frame, beside the other members.
func (f frameFields) MarshalJSON() ([]byte, error) {
	type fixed frameFields // without this method
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fixed(f)); err != nil {
		return nil, err
	}
	text.Truncate(text.Len() - len("}\n"))
	for _, field := range f.fields {
		fmt.Fprintf(&text, ",%q:", field.Key)
		if err := encoder.Encode(field.Value.Any()); err != nil {
			return nil, err
		}
	}
	return append(text.Bytes(), '}'), nil
}

// openTrace returns the Config.Trace for --trace.
func (n *Options) openTrace() (func(p2pnet.Packet), error) {
	switch n.Trace {
	case "":
		return nil, nil
	case "-":
		return func(p p2pnet.Packet) { n.Out.Logf("%s", packetText(p)) }, nil
	}
	// Only its owner may read the file, since it holds the decrypted packets.
	file, err := os.OpenFile(n.Trace, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, problem.Usagef("cannot write the trace: %w", err)
	}
	var once sync.Once
	warn := func(err error) {
		if err != nil {
			once.Do(func() { n.Out.Warnf("the trace is incomplete: %v", err) })
		}
	}
	n.closeTrace = func() {
		warn(file.Close())
		once.Do(func() {}) // a packet that is traced after this is no reason to warn
	}
	return func(p p2pnet.Packet) {
		line, err := events.Encode("packet", packetFields(p))
		if err == nil {
			_, err = file.Write(line)
		}
		warn(err)
	}, nil
}

func packetFields(p p2pnet.Packet) packetEvent {
	e := packetEvent{Time: p.Time, Direction: "in", Peer: p.Peer, Address: p.Addr, Kind: p.Kind, Number: p.Number, Bytes: p.Size}
	if p.Sent {
		e.Direction = "out"
	}
	for _, frame := range p.Frames {
		fields := frameFields{Kind: frame.Kind, Detail: frame.Detail, fields: frame.Fields}
		if len(frame.Data) > 0 {
			fields.Payload = events.DescribeData(p2pnet.Payload{Data: frame.Data})
		}
		e.Frames = append(e.Frames, fields)
	}
	return e
}

func packetText(p p2pnet.Packet) ui.Text {
	arrow := "<-"
	if p.Sent {
		arrow = "->"
	}
	parts := []ui.Text{ui.Sprintf("%s %s %s %s #%d %d B", ui.Dim(p.Time.Format("15:04:05.000")), arrow, p.Addr, p.Kind, p.Number, p.Size)}
	for _, frame := range p.Frames {
		text := ui.Accent(frame.Kind)
		if frame.Detail != "" {
			text += ui.Sprintf(" %s", frame.Detail)
		}
		if len(frame.Data) > 0 {
			text += ui.Sprintf(" %s", ui.Dim(fmt.Sprintf("%.32q", frame.Data)))
		}
		parts = append(parts, text)
	}
	return ui.Join(parts, " | ")
}
