// Package command runs commands that have a text and a JSON form, and answers each
// once. It knows nothing of sessions: the parts of a bridge add their commands.
package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/typo"
)

// These bound the memory that a caller can tie up in commands that wait.
const (
	maxInFlight      = 4096
	maxInFlightBytes = 64 << 20
)

// A Dispatcher runs commands, any number at once. It belongs to one goroutine, except for Emit.
type Dispatcher struct {
	// TextOnly makes a line that starts with a brace chat, like any other plain line.
	TextOnly bool
	// PeerIs, if set, lets a condition give a peer by name. Any goroutine that calls Emit may call it.
	PeerIs func(id uint32, name string) bool
	// Permit, if set, may refuse to run a command now.
	Permit func(name string) error

	sink          func(events.Event)
	commands      []Command
	history       history
	inFlight      []*Call              // in the order of their start
	inFlightBytes int                  // of their lines
	lastID        uint64               // the latest Call.ID
	attended      atomic.Pointer[Call] // the remote call that is running at this moment
}

// A Request is a line to run: a JSON object, a /command, or else the text for the command "chat".
type Request struct {
	Line   string
	Origin string      // if set, the place in a script, which its error names
	Err    error       // why the line could not be read, which fails it
	Done   func(error) // if set, is called after the answer, and again at each FailLate
	// Reply, if set, makes it a remote request, which may name no file. Reply alone gets its answer, and also
	// gets, from any goroutine, what is emitted while it runs.
	Reply func(events.Event)
}

// NewDispatcher returns a dispatcher with help, wait, await and never, which passes every event to sink.
func NewDispatcher(sink func(events.Event)) *Dispatcher {
	d := &Dispatcher{sink: sink}
	d.Add(
		Define("help", "list the commands", d.help),
		Define("wait", "pause the script for a time", wait),
		Command{"await", awaitUsage, "pause the script until such an event", d.await},
		Command{"never", neverUsage, "pause the script, and fail if such an event comes", d.never},
	)
	return d
}

// Add adds commands, in place of any of the same name.
func (d *Dispatcher) Add(commands ...Command) {
	for _, command := range commands {
		if i := d.index(command.name); i >= 0 {
			d.commands[i] = command
		} else {
			d.commands = append(d.commands, command)
		}
	}
}

func (d *Dispatcher) index(name string) int {
	return slices.IndexFunc(d.commands, func(command Command) bool { return command.name == name })
}

// Names returns the commands' names.
func (d *Dispatcher) Names() []string {
	var names []string
	for _, command := range d.commands {
		names = append(names, command.name)
	}
	return names
}

// Query makes a command without arguments that emits what answer returns.
func (d *Dispatcher) Query(name, help string, answer func() events.Event) Command {
	return Define(name, help, func(call *Call, _ struct{}) error {
		d.tell(call, answer())
		return nil
	})
}

// Emit passes an event to the sink, and keeps it for await. Any goroutine may call it.
func (d *Dispatcher) Emit(e events.Event) {
	if call := d.attended.Load(); call != nil {
		call.reply(e)
	}
	d.remember(e)
	d.sink(e)
}

func (d *Dispatcher) remember(e events.Event) {
	if name := events.Name(e); name != "" {
		if line, err := events.Encode(name, e); err == nil { // the sink meets the same error, and can report it
			d.history.record(name, line)
		}
	}
}

// A Call is one run of a command.
type Call struct {
	// ID, if the command sets it, is the id of what it made, for its ok event.
	ID uint64
	// Result is the payload of its ok event, and Reason a word for why it failed.
	Result events.Payload
	Reason string

	done     func(error)
	reply    func(events.Event)
	origin   string
	name     string
	json     bool
	ref      json.RawMessage
	poll     func() (bool, error)
	size     int // of its line
	deadline time.Time
	late     error
}

// IsJSON reports whether the command came as JSON, and so gets an ok event.
func (c *Call) IsJSON() bool { return c.json }

// Await keeps the command in flight until poll, which is asked after every update
// of the session, says that the command is done or has failed. After timeout,
// unless that is zero, it fails with an error that names what it waited for.
func (c *Call) Await(what string, timeout time.Duration, poll func() (done bool, err error)) {
	c.poll, c.deadline = poll, time.Time{}
	if timeout > 0 {
		c.deadline, c.late = time.Now().Add(timeout), fmt.Errorf("no %s within %v", what, timeout)
	}
}

// pauses reports whether the command is wait, await or never, which need no session.
func (c *Call) pauses() bool { return c.name == "wait" || c.name == "await" || c.name == "never" }

func (c *Call) explain(err error) string {
	if c.origin == "" {
		return err.Error()
	}
	return c.origin + ": " + err.Error()
}

func (c *Call) outcome() (done bool, err error) {
	if c.poll == nil {
		return true, nil
	}
	if done, err := c.poll(); done || err != nil {
		return true, err
	}
	if !c.deadline.IsZero() && time.Now().After(c.deadline) {
		return true, c.late
	}
	return false, nil
}

// InFlight returns how many commands have not been answered, without the remote ones. A caller that wants
// its commands to run one after another submits the next when this is 0.
func (d *Dispatcher) InFlight() (count int) {
	for _, call := range d.inFlight {
		if !call.remote() {
			count++
		}
	}
	return count
}

// HasRoom reports whether another command may be in flight.
func (d *Dispatcher) HasRoom() bool {
	return len(d.inFlight) < maxInFlight && d.inFlightBytes < maxInFlightBytes
}

// Submit starts a command. If it fails at once it is answered at once, and otherwise by Poll.
func (d *Dispatcher) Submit(r Request) {
	call := &Call{done: r.Done, origin: r.Origin, reply: r.Reply}
	defer d.attend(call)()
	if err := d.start(call, r); err != nil {
		d.answer(call, err)
		return
	}
	call.size = len(r.Line)
	d.inFlight, d.inFlightBytes = append(d.inFlight, call), d.inFlightBytes+call.size
}

// Poll answers the commands that are done.
func (d *Dispatcher) Poll() {
	d.settle(func(call *Call) (bool, error) {
		defer d.attend(call)()
		return call.outcome()
	})
}

// settle answers each command for which outcome says done. The sink may submit more meanwhile.
func (d *Dispatcher) settle(outcome func(*Call) (done bool, err error)) {
	for i := 0; i < len(d.inFlight); {
		call := d.inFlight[i]
		if done, err := outcome(call); done {
			d.inFlight, d.inFlightBytes = slices.Delete(d.inFlight, i, i+1), d.inFlightBytes-call.size
			d.answer(call, err)
		} else {
			i++
		}
	}
}

func (d *Dispatcher) answer(call *Call, err error) {
	d.lastID = cmp.Or(call.ID, d.lastID)
	_, dropped := errors.AsType[droppedError](err)
	switch {
	case dropped && !call.json:
	case err != nil:
		d.tell(call, events.CommandError{Ref: call.ref, Cmd: call.name, Message: call.explain(err), Reason: call.Reason})
	case call.json, call.remote():
		d.tell(call, events.OK{Ref: call.ref, Cmd: call.name, ID: call.ID, Payload: call.Result})
	}
	if dropped {
		err = nil
	}
	if call.done != nil {
		call.done(err)
	}
}

// FailLate reports that work has failed which a command began and did not wait for.
// A JSON command has had its one answer, so only its Request.Done hears of it.
func (d *Dispatcher) FailLate(call *Call, err error) {
	if !call.json {
		d.Emit(events.CommandError{Cmd: call.name, Message: call.explain(err)})
	}
	if call.done != nil {
		call.done(err)
	}
}

// A droppedError ends a command without counting as its failure. A JSON command still gets its answer.
type droppedError struct{ error }

// Drop gives up on the commands in flight, except those that only pause, when their session gives way to another.
func (d *Dispatcher) Drop(why error) {
	d.Poll()
	d.settle(func(call *Call) (bool, error) { return !call.pauses(), droppedError{why} })
}

// End answers all that is left when a session is over, and then emits last. Unless the user interrupted it,
// a command other than wait that is cut short has failed, and so have the caller's queued requests up to a quit.
func (d *Dispatcher) End(last events.Event, why error, interrupted bool, queued iter.Seq[Request]) {
	d.remember(last) // so that an await of it succeeds
	d.Poll()
	d.settle(func(call *Call) (bool, error) {
		if interrupted || call.name == "wait" {
			return true, droppedError{why}
		}
		return true, fmt.Errorf("/%s was cut short: %w", call.name, why)
	})
	if !interrupted {
		d.Refuse(queued, why)
	}
	d.sink(last)
}

// Refuse fails requests that no session is left for, up to a quit, which has nothing left to do.
// An await of an event that has come needs none. Each JSON command gets its answer, while a person is told of the first line only.
func (d *Dispatcher) Refuse(queued iter.Seq[Request], why error) {
	neverRan := fmt.Errorf("the line never ran: %w", why)
	why = neverRan
	for r := range queued {
		call := &Call{done: r.Done, origin: r.Origin}
		switch args, err := d.parse(call, r.Line); {
		case err == nil && call.name == "quit":
			d.answer(call, nil)
			return
		case err == nil && call.name == "await" && d.happened(args):
			d.answer(call, nil)
		default:
			d.answer(call, why)
			why = droppedError{neverRan}
		}
	}
}

// parse fills in what the line says of the call, and returns its arguments.
func (d *Dispatcher) parse(call *Call, line string) (r arguments, err error) {
	var action string
	switch trimmed := strings.TrimLeft(line, blanks); {
	case (!d.TextOnly || call.remote()) && strings.HasPrefix(trimmed, "{"):
		call.json = true
		if err := json.Unmarshal([]byte(trimmed), &r.members); err != nil {
			return r, fmt.Errorf("bad JSON: %w", err)
		}
		call.ref = r.members["ref"]
		if json.Unmarshal(r.members["cmd"], &call.name) != nil {
			return r, errors.New(`a JSON command needs a "cmd" string`)
		}
		if json.Unmarshal(r.members["action"], &action) == nil && d.index(call.name) < 0 {
			call.name += " " + action
			delete(r.members, "action")
		}
		delete(r.members, "cmd")
		delete(r.members, "ref")
	case strings.HasPrefix(trimmed, "/"):
		call.name, r.text = cutWord(trimmed[1:])
		if action, rest := cutWord(r.text); d.index(strings.ToLower(call.name+" "+action)) >= 0 {
			call.name, r.text = call.name+" "+action, rest
		}
	default:
		call.name, r.text = "chat", line
	}
	call.name = strings.ToLower(strings.TrimPrefix(call.name, "/"))
	return r, nil
}

func (d *Dispatcher) start(call *Call, r Request) error {
	if r.Err != nil {
		return r.Err
	}
	run, err := d.prepare(call, r.Line)
	if err == nil && d.Permit != nil {
		err = d.Permit(call.name)
	}
	switch {
	case err != nil:
		return err
	case !d.HasRoom():
		return fmt.Errorf("%d commands, with %d bytes, are in flight already", len(d.inFlight), d.inFlightBytes)
	}
	return run(call)
}

func (d *Dispatcher) prepare(call *Call, line string) (run func(*Call) error, err error) {
	args, err := d.parse(call, line)
	if err != nil {
		return nil, err
	}
	i := d.index(call.name)
	if i < 0 {
		return nil, d.unknown(call.name)
	}
	return d.commands[i].prepare(args)
}

// Check reads a line without running it, and returns the name of its command.
func (d *Dispatcher) Check(line string) (name string, err error) {
	call := new(Call)
	_, err = d.prepare(call, line)
	return call.name, err
}

func (d *Dispatcher) unknown(name string) error {
	var forms []string
	for _, command := range d.commands {
		if strings.HasPrefix(command.name, name+" ") {
			forms = append(forms, command.synopsis())
		}
	}
	if forms != nil {
		return fmt.Errorf("usage: %s", strings.Join(forms, ", or "))
	}
	if closest, ok := typo.Closest(name, d.Names()); ok {
		return fmt.Errorf("unknown command /%s; did you mean /%s?", name, closest)
	}
	return fmt.Errorf("unknown command /%.40s; /help lists them", name)
}

func (d *Dispatcher) help(call *Call, _ struct{}) error {
	var e events.Help
	for _, command := range d.commands {
		e.Commands = append(e.Commands, events.HelpEntry{Cmd: command.name, Usage: command.synopsis(), Help: command.help})
	}
	d.tell(call, e)
	return nil
}

type waitArgs struct {
	Duration time.Duration `json:"duration_ms" arg:"D"`
}

func wait(call *Call, args waitArgs) error {
	start := time.Now()
	call.Await("", 0, func() (bool, error) { return time.Since(start) >= args.Duration, nil })
	return nil
}
