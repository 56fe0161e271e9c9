package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	approvalTimeout = 10 * time.Second
	// verdictLife is how long a verdict waits for the session to fetch it, which it does in its next update unless the joiner has gone.
	verdictLife = 5 * time.Second
)

type approveArgs struct {
	On      *bool         `json:"on" arg:"[on|off]"`
	Timeout time.Duration `json:"timeout_ms"`
}

func (a approveArgs) off() bool { return a.On != nil && !*a.On }

// An application is one request to join. A verdict on it holds for no other name, address or payload.
type application struct {
	key                    p2pnet.Key
	name, address, payload string
	tool                   bool
}

// approval lets the program decide who joins.
type approval struct {
	session   *p2pnet.Session
	emit      func(events.Event)
	questions *questions
	timeout   time.Duration // 0 while everyone is admitted
	verdicts  map[application]verdict
}

type verdict struct {
	refusal error // ErrUndecided while the program is being asked
	at      time.Time
}

func attachApproval(d *command.Dispatcher, s *p2pnet.Session, q *questions) *approval {
	a := &approval{session: s, emit: d.Emit, questions: q, verdicts: map[application]verdict{}}
	d.Add(command.Define("approve", "ask me before anyone joins, for /answer", func(_ *command.Call, args approveArgs) error {
		a.timeout = cmp.Or(args.Timeout, approvalTimeout)
		if args.off() {
			a.timeout = 0
		}
		a.install()
		return nil
	}))
	Every(s, verdictLife, a.sweep)
	return a
}

func (a *approval) install() {
	if a.timeout == 0 {
		a.session.SetApprove(nil)
	} else {
		a.session.SetApprove(a.judge)
	}
}

func (a *approval) judge(who p2pnet.Applicant) error {
	request := application{who.Key, who.Name, fmt.Sprint(who.Addr), who.Payload, who.Tool}
	if v, asked := a.verdicts[request]; asked {
		if !v.at.IsZero() {
			delete(a.verdicts, request)
		}
		return v.refusal
	}
	number, err := a.questions.ask(asker{kind: "applicant"}, a.timeout, func(_ *command.Call, _ p2pnet.Payload, refusal error) error {
		a.verdicts[request] = verdict{refusal, time.Now()}
		return nil
	})
	if err != nil {
		return errors.New("too many are waiting to join")
	}
	a.verdicts[request] = verdict{refusal: p2pnet.ErrUndecided}
	a.emit(events.Applicant{
		Call: number, Name: who.Name, Key: who.Key.String(), Tool: who.Tool, Address: request.address,
		Payload: events.DescribeData(p2pnet.Payload{Data: []byte(who.Payload)}),
	})
	return p2pnet.ErrUndecided
}

func (a *approval) sweep() {
	for request, v := range a.verdicts {
		if !v.at.IsZero() && time.Since(v.at) > verdictLife {
			delete(a.verdicts, request)
		}
	}
}
