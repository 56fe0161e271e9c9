// Package console runs the lines typed or piped into a session, one at a time
// and in order. It knows nothing of sessions: features add their commands.
package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

// A Console belongs to one goroutine. A plain line runs the command "chat".
type Console struct {
	out      *ui.Output
	commands []Command
	history  history
	current  *Call
	failure  error
	lastID   uint64 // the latest Call.ID
}

// New returns a console with /help, /wait and /await, which sees every event that out prints from now on.
func New(out *ui.Output) *Console {
	c := &Console{out: out}
	out.Observe(c.history.record)
	c.Add(
		Define("help", "list the commands", c.help),
		Define("wait", "pause the script for a time", wait),
		Command{"await", awaitUsage, "pause the script until such an event", c.await},
	)
	return c
}

// Add adds commands, in place of any of the same name.
func (c *Console) Add(commands ...Command) {
	for _, command := range commands {
		if i := c.index(command.name); i >= 0 {
			c.commands[i] = command
		} else {
			c.commands = append(c.commands, command)
		}
	}
}

func (c *Console) index(name string) int {
	return slices.IndexFunc(c.commands, func(command Command) bool { return command.name == name })
}

// Names returns the commands' names.
func (c *Console) Names() []string {
	var names []string
	for _, command := range c.commands {
		names = append(names, command.name)
	}
	return names
}

// A Call is one run of a command.
type Call struct {
	// ID, if the command sets it, is the id of what it made, for its ok event.
	ID uint64

	line     int
	name     string
	json     bool
	ref      json.RawMessage
	poll     func() (bool, error)
	deadline time.Time
	late     error
}

// Await holds back the next line until poll, which is asked after every update
// of the session, says that the command is done or has failed. After timeout,
// unless that is zero, it fails for want of what.
func (c *Call) Await(what string, timeout time.Duration, poll func() (done bool, err error)) {
	c.poll, c.deadline = poll, time.Time{}
	if timeout > 0 {
		c.deadline, c.late = time.Now().Add(timeout), fmt.Errorf("no %s within %v", what, timeout)
	}
}

// Busy reports whether a command is still running.
func (c *Console) Busy() bool { return c.current != nil }

// Failure returns the error of the first command that failed.
func (c *Console) Failure() error { return c.failure }

// Run starts a line. The console must not be Busy, and is until Poll finds the command done.
func (c *Console) Run(line textio.Line) {
	c.current = &Call{line: line.Number}
	if line.Err == nil {
		line.Err = c.start(c.current, line.Text)
	}
	if line.Err != nil {
		c.finish(line.Err)
	}
}

// Poll finishes the running command if it is done.
func (c *Console) Poll() {
	switch call := c.current; {
	case call == nil:
	case call.poll == nil:
		c.finish(nil)
	default:
		if done, err := call.poll(); done || err != nil {
			c.finish(err)
		} else if !call.deadline.IsZero() && time.Now().After(call.deadline) {
			c.finish(call.late)
		}
	}
}

// Abandon gives up on the running command. A program that sent it as JSON still gets its one answer.
func (c *Console) Abandon(why error) {
	c.Poll()
	if c.Busy() && c.current.json {
		c.answer(why)
	}
	c.current = nil
}

// CutShort fails the running command, unless it is only a /wait, or awaits the
// event that is about to be printed as the last.
func (c *Console) CutShort(why error, lastEvent string, fields any) {
	if line, err := ui.EncodeEvent(lastEvent, fields); err == nil {
		c.history.record(lastEvent, line)
	}
	c.Poll()
	if c.Busy() && c.current.name != "wait" {
		c.finish(fmt.Errorf("/%s was cut short: %w", c.current.name, why))
	}
}

// Pausing reports whether the running command is /wait or /await, which need no session.
func (c *Console) Pausing() bool {
	return c.Busy() && (c.current.name == "wait" || c.current.name == "await")
}

// Skip fails a line that the session did not last for, unless it is /quit, which has nothing left to do.
// Each JSON command gets its answer, while a person is told of the first line only.
func (c *Console) Skip(line textio.Line, why error) (wasQuit bool) {
	c.current = &Call{line: line.Number}
	if _, err := c.parse(c.current, line.Text); err == nil && strings.EqualFold(c.current.name, "quit") {
		c.finish(nil)
		return true
	}
	if c.current.json || c.failure == nil {
		c.finish(fmt.Errorf("the line never ran: %w", why))
	}
	c.current = nil
	return false
}

// parse fills in what the line says of the call, and returns its arguments.
func (c *Console) parse(call *Call, line string) (r request, err error) {
	var action string
	switch trimmed := strings.TrimLeft(line, blanks); {
	case c.out.JSON && strings.HasPrefix(trimmed, "{"):
		call.json = true
		if err := json.Unmarshal([]byte(trimmed), &r.members); err != nil {
			return r, fmt.Errorf("bad JSON: %w", err)
		}
		call.ref = r.members["ref"]
		if json.Unmarshal(r.members["cmd"], &call.name) != nil {
			return r, errors.New(`a JSON command needs a "cmd" string`)
		}
		if json.Unmarshal(r.members["action"], &action) == nil && c.index(call.name) < 0 {
			call.name += " " + action
			delete(r.members, "action")
		}
		delete(r.members, "cmd")
		delete(r.members, "ref")
	case strings.HasPrefix(trimmed, "/"):
		call.name, r.text = cutWord(trimmed[1:])
		if action, rest := cutWord(r.text); c.index(strings.ToLower(call.name+" "+action)) >= 0 {
			call.name, r.text = call.name+" "+action, rest
		}
	default:
		call.name, r.text = "chat", line
	}
	return r, nil
}

func (c *Console) start(call *Call, line string) error {
	r, err := c.parse(call, line)
	if err != nil {
		return err
	}
	name := strings.ToLower(strings.TrimPrefix(call.name, "/"))
	i := c.index(name)
	if i < 0 {
		return c.unknown(name)
	}
	call.name = name
	return c.commands[i].run(call, r)
}

func (c *Console) unknown(name string) error {
	var forms []string
	for _, command := range c.commands {
		if strings.HasPrefix(command.name, name+" ") {
			forms = append(forms, command.synopsis())
		}
	}
	if forms != nil {
		return fmt.Errorf("usage: %s", strings.Join(forms, ", or "))
	}
	if closest, ok := textio.Closest(name, c.Names()); ok {
		return fmt.Errorf("unknown command /%s; did you mean /%s?", name, closest)
	}
	return fmt.Errorf("unknown command /%.40s; /help lists them", name)
}

type answerEvent struct {
	Ref     json.RawMessage `json:"ref,omitempty"`
	Cmd     string          `json:"cmd,omitempty"`
	ID      uint64          `json:"id,omitempty"`
	Message string          `json:"message,omitempty"`
}

func (c *Console) finish(err error) {
	if err != nil && c.failure == nil {
		c.failure = fmt.Errorf("line %d: %w", c.current.line, err)
	}
	c.lastID = cmp.Or(c.current.ID, c.lastID)
	c.answer(err)
	c.current = nil
}

func (c *Console) answer(err error) {
	call := c.current
	if err == nil {
		if call.json {
			c.out.Event("ok", answerEvent{Ref: call.ref, Cmd: call.name, ID: call.ID}, "")
		}
		return
	}
	c.out.Event("command_error", answerEvent{Ref: call.ref, Cmd: call.name, Message: err.Error()}, "")
	if !c.out.JSON {
		c.out.Logf("%s %v", ui.Bad("error:"), err)
	}
}

type helpEvent struct {
	Commands []helpEntry `json:"commands"`
}

type helpEntry struct {
	Cmd   string `json:"cmd"`
	Usage string `json:"usage"`
	Help  string `json:"help"`
}

func (c *Console) help(*Call, struct{}) error {
	var event helpEvent
	table := ui.NewTable("", "")
	for _, command := range c.commands {
		event.Commands = append(event.Commands, helpEntry{command.name, command.synopsis(), command.help})
		table.Row(ui.Accent(command.synopsis()), command.help)
	}
	c.out.Event("help", event, table.Text())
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
