package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// CheckName refuses a name that a game's event cannot have.
func CheckName(name string) error {
	switch {
	case name == "" || len(name) > p2pnet.MaxName || !utf8.ValidString(name):
		return fmt.Errorf("an event's name must be 1 to %d bytes of UTF-8", p2pnet.MaxName)
	case strings.HasPrefix(name, capturefile.LibraryPrefix):
		return fmt.Errorf("names that start with %q belong to the library", capturefile.LibraryPrefix)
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

// CheckLane refuses a lane that an event on that channel cannot take.
func CheckLane(lane p2pnet.Lane, channel p2pnet.Channel) error {
	switch {
	case lane > p2pnet.LaneBulk:
		return fmt.Errorf("a lane is a number from 0 to %d", p2pnet.LaneBulk)
	case lane != 0 && channel != p2pnet.ReliableOrdered:
		return errors.New("only the reliable channel has lanes")
	}
	return nil
}

type chatArgs struct {
	Text string `json:"text" arg:"TEXT..."`
}

type rpcArgs struct {
	To         *recipients     `json:"to"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
	Lane       p2pnet.Lane     `json:"lane"`
	Stream     uint16          `json:"stream"`
}

type rpcToArgs struct {
	To         *recipients     `json:"to" arg:"WHO"`
	Name       string          `json:"name" arg:"NAME"`
	Data       string          `json:"data" arg:"[DATA...]"`
	Value      json.RawMessage `json:"value"`
	ValueCBOR  []byte          `json:"value_cbor"`
	DataBase64 []byte          `json:"data_base64"`
	Channel    string          `json:"channel"`
	Lane       p2pnet.Lane     `json:"lane"`
	Stream     uint16          `json:"stream"`
}

// attachChat sends and reports chat and a game's own events, and answers the call "echo".
func attachChat(d *command.Dispatcher, s *p2pnet.Session, outbox *outbox, calls *calls) error {
	chat := p2pnet.NewEvent[p2pnet.Payload](capturefile.ChatName)
	rpc := func(call *command.Call, args rpcArgs) error {
		raise, err := args.raiser(s)
		if err != nil {
			return err
		}
		return outbox[args.Lane].send(call, raise)
	}
	d.Add(
		command.Define("chat", "say something, as a plain line does", func(call *command.Call, args chatArgs) error {
			return outbox[0].send(call, func() error { return chat.RaiseToAll(s, p2pnet.Payload{Data: []byte(args.Text)}) })
		}),
		command.Define("rpc", "raise an event to all", rpc),
		command.Define("rpc-to", "to all, others, host or a peer", func(call *command.Call, args rpcToArgs) error {
			return rpc(call, rpcArgs(args))
		}),
	)
	s.OnMessage(func(m p2pnet.Message) {
		if handled := m.Call && calls.handled[m.Name]; !handled && !strings.HasPrefix(m.Name, capturefile.LibraryPrefix) {
			payload := events.DescribeData(p2pnet.Payload{Typed: m.Typed, Data: m.Data})
			d.Emit(events.RPC{Name: m.Name, From: m.From, Channel: m.Channel.String(), Lane: m.Lane, Bytes: len(m.Data), Payload: payload})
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
	if err := CheckLane(args.Lane, channel); err != nil {
		return nil, fmt.Errorf(`bad "lane": %w`, err)
	}
	if args.Stream != 0 && channel != p2pnet.UnreliableSequenced {
		return nil, errors.New(`bad "stream": only the sequenced channel has streams`)
	}
	to := p2pnet.ToAll
	if args.To != nil {
		if to, err = args.To.target(s); err != nil {
			return nil, err
		}
	}
	payload, err := args.payload()
	return func() error {
		return p2pnet.NewEvent[p2pnet.Payload](args.Name, channel).Lane(args.Lane).Stream(args.Stream).Raise(s, to, payload)
	}, err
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

// An outbox keeps commands in flight while the session's queue is full, so that a fast caller loses nothing.
type outbox [p2pnet.LaneBulk + 1]laneTurns

func (o *outbox) empty() bool {
	return !slices.ContainsFunc(o[:], func(lane laneTurns) bool { return lane.busy() })
}

// laneTurns numbers the commands of one lane, so that a small message does not pass a large one.
type laneTurns struct{ next, serving int }

func (o *laneTurns) busy() bool { return o.serving != o.next }

// queue takes a turn, and returns a function that the caller must poll until it is done.
func (o *laneTurns) queue(raise func() error) (try func() (done bool, err error)) {
	turn := o.next
	o.next++
	return func() (done bool, err error) {
		if turn != o.serving {
			return false, nil
		}
		if err = raise(); errors.Is(err, p2pnet.ErrQueueFull) {
			return false, nil
		}
		o.serving++
		return true, err
	}
}

func (o *laneTurns) send(call *command.Call, raise func() error) error {
	try := o.queue(raise)
	done, err := try()
	if !done {
		call.Await("room to send", 0, try)
	}
	return err
}
