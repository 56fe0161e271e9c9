package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxQuestions is how many questions of one asker may wait for the program.
const maxQuestions = 1024

var errUnanswered = errors.New("the program did not answer in time")

// questions are what the session has asked the program, such as calls, and what the command answer settles.
type questions struct {
	emit   func(events.Event)
	last   *uint64 // it outlasts the session, so that a late answer cannot meet the next one's question
	open   map[uint64]question
	counts map[asker]int
}

// An asker has a quota of its own, so that one peer's calls cannot crowd out the other questions.
type asker struct {
	kind string
	peer p2pnet.PeerID
}

type question struct {
	asker    asker
	deadline time.Time
	// settle takes the answer or the refusal. The command is nil when the time has run out.
	settle func(answering *command.Call, answer p2pnet.Payload, refusal error) error
}

type answerArgs struct {
	Call       uint64          `json:"call" arg:"CALL"`
	Value      json.RawMessage `json:"value" arg:"[VALUE...]"`
	ValueCBOR  []byte          `json:"value_cbor"`
	Data       *string         `json:"data"`
	DataBase64 []byte          `json:"data_base64"`
	Error      *string         `json:"error"`
}

// payloadOrNull reads a command's payload. Without one it returns null, which a Go game can decode into any type.
func payloadOrNull(value json.RawMessage, exact []byte, text *string, binary []byte) (_ p2pnet.Payload, given bool, err error) {
	args := rpcArgs{Value: value, ValueCBOR: exact, DataBase64: binary}
	given = value != nil || exact != nil || text != nil || binary != nil
	if text != nil {
		args.Data = *text
	} else if !given {
		args.Value = json.RawMessage("null")
	}
	payload, err := args.payload()
	return payload, given, err
}

func attachQuestions(d *command.Dispatcher, s *p2pnet.Session, last *uint64) *questions {
	q := &questions{emit: d.Emit, last: last, open: map[uint64]question{}, counts: map[asker]int{}}
	d.Add(command.Define("answer", "answer a call, or another question", q.answer))
	Every(s, 50*time.Millisecond, q.expire)
	return q
}

// ask returns the number for the event that puts the question.
func (q *questions) ask(who asker, timeout time.Duration, settle func(*command.Call, p2pnet.Payload, error) error) (uint64, error) {
	if q.counts[who] >= maxQuestions {
		return 0, fmt.Errorf("the program has %d of these to answer already", maxQuestions)
	}
	*q.last++
	q.counts[who]++
	q.open[*q.last] = question{who, time.Now().Add(timeout), settle}
	return *q.last, nil
}

func (q *questions) take(number uint64) (question, bool) {
	asked, found := q.open[number]
	if found {
		delete(q.open, number)
		q.counts[asked.asker]--
		if q.counts[asked.asker] == 0 {
			delete(q.counts, asked.asker)
		}
	}
	return asked, found
}

func (q *questions) answer(call *command.Call, args answerArgs) error {
	payload, _, err := payloadOrNull(args.Value, args.ValueCBOR, args.Data, args.DataBase64)
	if err != nil {
		return err // the question stays open for a better answer
	}
	var refusal error
	if args.Error != nil {
		refusal = errors.New(*args.Error)
	}
	asked, found := q.take(args.Call)
	if !found {
		return fmt.Errorf("call %d is not waiting for an answer: it has had one, or its time ran out", args.Call)
	}
	return asked.settle(call, payload, refusal)
}

func (q *questions) expire() {
	now := time.Now()
	for _, number := range slices.Sorted(maps.Keys(q.open)) {
		if now.After(q.open[number].deadline) {
			asked, _ := q.take(number)
			_ = asked.settle(nil, p2pnet.Payload{}, errUnanswered) // the asker may have left
			q.emit(events.Expired{Call: number})
		}
	}
}
