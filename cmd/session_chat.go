package cmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const chatName = libraryPrefix + "console.chat"

type chatEvent struct {
	From p2pnet.PeerID `json:"from"`
	Text string        `json:"text"`
}

type rpcEvent struct {
	Name    string        `json:"name"`
	From    p2pnet.PeerID `json:"from"`
	Channel string        `json:"channel"`
	Bytes   int           `json:"bytes"`
	dataFields
}

type chatArgs struct {
	Text string `json:"text" arg:"TEXT..."`
}

type rpcArgs struct {
	To         *recipient      `json:"to"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
}

type rpcToArgs struct {
	To         *recipient      `json:"to" arg:"WHO"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
}

// chatFeature sends and shows chat and a game's own events, and answers the call "echo".
func chatFeature() feature {
	return feature{attach: func(_ context.Context, r *runner) error {
		chat := p2pnet.NewEvent[p2pnet.Payload](chatName)
		r.console.Add(
			console.Define("chat", "say something, as a plain line does", func(call *console.Call, args chatArgs) error {
				return r.raise(call, chat, p2pnet.ToAll, p2pnet.Payload{Data: []byte(args.Text)})
			}),
			console.Define("rpc", "raise an event to all", r.raiseRPC),
			console.Define("rpc-to", "to all, others, host or a peer's id", func(call *console.Call, args rpcToArgs) error {
				return r.raiseRPC(call, rpcArgs(args))
			}),
		)
		r.session.OnMessage(r.showRPC)
		return errors.Join(
			chat.On(r.session, func(from p2pnet.PeerID, p p2pnet.Payload) {
				r.out.Event("chat", chatEvent{from, string(p.Data)}, ui.Sprintf("<%s> %s", r.name(from), p.Data))
			}),
			p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload]("echo").Handle(r.session,
				func(_ p2pnet.PeerID, p p2pnet.Payload) (p2pnet.Payload, error) { return p, nil }),
		)
	}}
}

func (r *runner) showRPC(m p2pnet.Message) {
	if strings.HasPrefix(m.Name, libraryPrefix) {
		return
	}
	e := rpcEvent{m.Name, m.From, m.Channel.String(), len(m.Data), describeData(p2pnet.Payload{Typed: m.Typed, Data: m.Data})}
	text := ui.Sprintf("rpc %s from %s", ui.Bold(e.Name), r.name(e.From))
	if e.Bytes > 0 && !r.out.JSON {
		text += ": " + e.preview(e.Bytes)
	}
	r.out.Event("rpc", e, text)
}

func (r *runner) raiseRPC(call *console.Call, args rpcArgs) error {
	if err := checkRPCName(args.Name); err != nil {
		return err
	}
	channel, to := p2pnet.ReliableOrdered, p2pnet.ToAll
	if args.To != nil {
		to = args.To.target
	}
	if args.Channel != "" {
		var err error
		if channel, err = channelNamed(args.Channel); err != nil {
			return fmt.Errorf(`bad "channel": %w`, err)
		}
	}
	payload, err := args.payload()
	if err != nil {
		return err
	}
	return r.raise(call, p2pnet.NewEvent[p2pnet.Payload](args.Name, channel), to, payload)
}

func (args rpcArgs) payload() (p2pnet.Payload, error) {
	// An event shows CBOR that has no JSON form as both value_cbor and data_base64.
	binary := args.DataBase64 != nil && (args.ValueCBOR == nil || !bytes.Equal(args.DataBase64, args.ValueCBOR))
	switch text, typed := args.Data != "", args.Value != nil || args.ValueCBOR != nil; {
	case (text && binary) || (typed && (text || binary)):
		return p2pnet.Payload{}, errors.New(`give only one of "data", "data_base64" and "value"`)
	case typed:
		data, err := chooseValue(args.Value, args.ValueCBOR)
		return p2pnet.Payload{Typed: true, Data: data}, err
	case binary:
		return p2pnet.Payload{Data: args.DataBase64}, nil
	}
	return p2pnet.Payload{Data: []byte(args.Data)}, nil
}

// raise holds the script back while the queue is full, so that a fast one loses nothing.
func (r *runner) raise(call *console.Call, event p2pnet.Event[p2pnet.Payload], to p2pnet.Target, payload p2pnet.Payload) error {
	err := event.Raise(r.session, to, payload)
	if !errors.Is(err, p2pnet.ErrQueueFull) {
		return err
	}
	call.Await("room to send", 0, func() (bool, error) {
		if err := event.Raise(r.session, to, payload); !errors.Is(err, p2pnet.ErrQueueFull) {
			return true, err
		}
		return false, nil
	})
	return nil
}
