package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	callTimeout   = 10 * time.Second // for another peer's answer
	answerTimeout = 30 * time.Second // for the program's
)

type (
	callArgs struct {
		To         Recipient       `json:"to" arg:"PEER" or:"name"` // in JSON, the host if it is left out
		Name       string          `json:"name" arg:"NAME"`
		Value      json.RawMessage `json:"value" arg:"[VALUE...]"`
		ValueCBOR  []byte          `json:"value_cbor"`
		Data       *string         `json:"data"`
		DataBase64 []byte          `json:"data_base64"`
		Lane       p2pnet.Lane     `json:"lane"`
		Timeout    time.Duration   `json:"timeout_ms"`
	}
	handleArgs struct {
		Name    string        `json:"name" arg:"NAME"`
		On      *bool         `json:"on" arg:"[on|off]"`
		Timeout time.Duration `json:"timeout_ms"`
	}
)

// calls makes calls for the program, and passes it those that it handles.
type calls struct {
	session   *p2pnet.Session
	emit      func(events.Event)
	outbox    *outbox
	questions *questions
	handled   map[string]bool
	lane      p2pnet.Lane // of the message that is being dispatched
}

func attachCalls(d *command.Dispatcher, s *p2pnet.Session, outbox *outbox, q *questions) *calls {
	c := &calls{session: s, emit: d.Emit, outbox: outbox, questions: q, handled: map[string]bool{}}
	s.OnMessage(func(m p2pnet.Message) { c.lane = m.Lane })
	d.Add(
		command.Define("call", "call a peer, and wait for its answer", c.call),
		command.Define("handle", "take the calls of that name, for /answer", c.handle),
	)
	return c
}

func (c *calls) call(call *command.Call, args callArgs) error {
	to, err := args.To.Peer(c.session)
	if err := cmp.Or(CheckName(args.Name), err, CheckLane(args.Lane, p2pnet.ReliableOrdered)); err != nil {
		return err
	}
	request, _, err := payloadOrNull(args.Value, args.ValueCBOR, args.Data, args.DataBase64)
	if err != nil {
		return err
	}
	var answered bool
	var reply p2pnet.Payload
	var failure error
	timeout := cmp.Or(args.Timeout, callTimeout)
	send := c.outbox[args.Lane].queue(func() error {
		return p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload](args.Name).Lane(args.Lane).Go(c.session, to, request, timeout,
			func(p p2pnet.Payload, err error) { answered, reply, failure = true, p, err })
	})
	sent, err := send()
	call.Await("answer", 0, func() (done bool, err error) {
		switch {
		case !sent:
			sent, err = send()
		case !answered:
		case failure != nil:
			call.Reason, err = explainCall(failure, timeout)
		case call.IsJSON():
			call.Result = events.DescribeData(reply)
		default:
			c.emit(events.Reply{Name: args.Name, From: to, Bytes: len(reply.Data), Payload: events.DescribeData(reply)})
		}
		return answered, err
	})
	return err
}

// explainCall gives a failed call a reason that a program can test. A refusal is the other peer's own text.
func explainCall(err error, timeout time.Duration) (reason string, _ error) {
	if refusal, refused := errors.AsType[*p2pnet.RemoteError](err); refused {
		return "refused", errors.New(refusal.Message)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout", fmt.Errorf("no answer within %v", timeout)
	case errors.Is(err, p2pnet.ErrNoHandler):
		return "no_handler", err
	}
	return "gone", err
}

func (c *calls) handle(_ *command.Call, args handleArgs) error {
	if err := CheckName(args.Name); err != nil {
		return err
	}
	named := p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload](args.Name)
	if args.On != nil && !*args.On {
		delete(c.handled, args.Name)
		return named.Handle(c.session, nil)
	}
	err := named.HandleLater(c.session, func(from p2pnet.PeerID, request p2pnet.Payload, answer func(p2pnet.Payload, error) error) {
		lane := c.lane
		number, err := c.questions.ask(asker{"call", from}, cmp.Or(args.Timeout, answerTimeout),
			func(answering *command.Call, reply p2pnet.Payload, refusal error) error {
				if answering == nil {
					return answer(reply, refusal)
				}
				return c.outbox[lane].send(answering, func() error { return answer(reply, refusal) })
			})
		if err != nil {
			_ = answer(p2pnet.Payload{}, err) // the caller may have left
			return
		}
		c.emit(events.Call{Call: number, Name: args.Name, From: from, Lane: lane, Bytes: len(request.Data), Payload: events.DescribeData(request)})
	})
	if err == nil {
		c.handled[args.Name] = true
	}
	return err
}
