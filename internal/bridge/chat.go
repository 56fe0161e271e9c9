package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// LibraryPrefix starts the names of the events that the library and the console use themselves.
const LibraryPrefix = "p2pnet."

// CheckName refuses a name that a game's event cannot have.
func CheckName(name string) error {
	switch {
	case name == "" || len(name) > p2pnet.MaxName || !utf8.ValidString(name):
		return fmt.Errorf("an event's name must be 1 to %d bytes of UTF-8", p2pnet.MaxName)
	case strings.HasPrefix(name, LibraryPrefix):
		return fmt.Errorf("names that start with %q belong to the library", LibraryPrefix)
	}
	return nil
}

// ChannelNamed reads reliable, unreliable or sequenced.
func ChannelNamed(name string) (p2pnet.Channel, error) {
	for _, channel := range []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable, p2pnet.UnreliableSequenced} {
		if strings.EqualFold(name, channel.String()) {
			return channel, nil
		}
	}
	return 0, errors.New("expected reliable, unreliable or sequenced")
}

// A Recipient is all, others, host or a peer's id. The zero value is the host.
type Recipient struct {
	Target p2pnet.Target
	Peer   p2pnet.PeerID // 0 unless it is an id
	Group  bool
}

// ParseRecipient reads a recipient's text form.
func ParseRecipient(text string) (Recipient, error) {
	switch strings.ToLower(text) {
	case "all":
		return Recipient{Target: p2pnet.ToAll, Group: true}, nil
	case "others":
		return Recipient{Target: p2pnet.ToOthers, Group: true}, nil
	case "host":
		return Recipient{Target: p2pnet.ToHost}, nil
	}
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 0 {
		return Recipient{}, errors.New("expected all, others, host or a peer's id")
	}
	return Recipient{Target: p2pnet.To(p2pnet.PeerID(id)), Peer: p2pnet.PeerID(id)}, nil
}

// UnmarshalText is ParseRecipient.
func (r *Recipient) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRecipient(string(text))
	return err
}

const chatName = LibraryPrefix + "console.chat"

type chatArgs struct {
	Text string `json:"text" arg:"TEXT..."`
}

type rpcArgs struct {
	To         *Recipient      `json:"to"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
}

type rpcToArgs struct {
	To         *Recipient      `json:"to" arg:"WHO"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
}

// attachChat sends and reports chat and a game's own events, and answers the call "echo".
func attachChat(d *command.Dispatcher, s *p2pnet.Session, outbox *outbox) error {
	chat := p2pnet.NewEvent[p2pnet.Payload](chatName)
	rpc := func(call *command.Call, args rpcArgs) error {
		raise, err := args.raiser(s)
		if err != nil {
			return err
		}
		return outbox.send(call, raise)
	}
	d.Add(
		command.Define("chat", "say something, as a plain line does", func(call *command.Call, args chatArgs) error {
			return outbox.send(call, func() error { return chat.RaiseToAll(s, p2pnet.Payload{Data: []byte(args.Text)}) })
		}),
		command.Define("rpc", "raise an event to all", rpc),
		command.Define("rpc-to", "to all, others, host or a peer's id", func(call *command.Call, args rpcToArgs) error {
			return rpc(call, rpcArgs(args))
		}),
	)
	s.OnMessage(func(m p2pnet.Message) {
		if !strings.HasPrefix(m.Name, LibraryPrefix) {
			payload := events.DescribeData(p2pnet.Payload{Typed: m.Typed, Data: m.Data})
			d.Emit(events.RPC{Name: m.Name, From: m.From, Channel: m.Channel.String(), Bytes: len(m.Data), Payload: payload})
		}
	})
	return errors.Join(
		chat.On(s, func(from p2pnet.PeerID, p p2pnet.Payload) { d.Emit(events.Chat{From: from, Text: string(p.Data)}) }),
		p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload]("echo").Handle(s,
			func(_ p2pnet.PeerID, p p2pnet.Payload) (p2pnet.Payload, error) { return p, nil }),
	)
}

// raiser checks the arguments, and returns a function that raises their event.
func (args rpcArgs) raiser(s *p2pnet.Session) (func() error, error) {
	if err := CheckName(args.Name); err != nil {
		return nil, err
	}
	channel, err := ChannelNamed(cmp.Or(args.Channel, "reliable"))
	if err != nil {
		return nil, fmt.Errorf(`bad "channel": %w`, err)
	}
	to := cmp.Or(args.To, &Recipient{Target: p2pnet.ToAll}).Target
	payload, err := args.payload()
	return func() error { return p2pnet.NewEvent[p2pnet.Payload](args.Name, channel).Raise(s, to, payload) }, err
}

func (args rpcArgs) payload() (p2pnet.Payload, error) {
	// An event shows CBOR that has no JSON form as both value_cbor and data_base64.
	binary := args.DataBase64 != nil && (args.ValueCBOR == nil || !bytes.Equal(args.DataBase64, args.ValueCBOR))
	switch text, typed := args.Data != "", args.Value != nil || args.ValueCBOR != nil; {
	case (text && binary) || (typed && (text || binary)):
		return p2pnet.Payload{}, errors.New(`give only one of "data", "data_base64" and "value"`)
	case typed:
		data, err := events.ChooseValue(args.Value, args.ValueCBOR)
		return p2pnet.Payload{Typed: true, Data: data}, err
	case binary:
		return p2pnet.Payload{Data: args.DataBase64}, nil
	}
	return p2pnet.Payload{Data: []byte(args.Data)}, nil
}

// An outbox keeps commands in flight while the session's queue is full, so that a fast caller
// loses nothing. They take turns by number, so that a small message does not pass a large one.
type outbox struct{ next, serving int }

func (o *outbox) empty() bool { return o.serving == o.next }

func (o *outbox) send(call *command.Call, raise func() error) error {
	turn := o.next
	o.next++
	try := func() (done bool, err error) {
		if turn != o.serving {
			return false, nil
		}
		if err = raise(); errors.Is(err, p2pnet.ErrQueueFull) {
			return false, nil
		}
		o.serving++
		return true, err
	}
	done, err := try()
	if !done {
		call.Await("room to send", 0, try)
	}
	return err
}
