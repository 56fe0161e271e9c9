// Package console runs the lines typed or piped into a session through a bridge, in order.
package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const frameInterval = 10 * time.Millisecond

// ErrSuperseded says that a session has given way to another, in which the console can go on.
var ErrSuperseded = errors.New("the session gave way to another")

// Options are the console's flags.
type Options struct {
	Strict     bool // the first command that fails ends the console with an error
	ExitOnEOF  bool
	Concurrent bool // a line does not wait for the answers to those before it
	Quiet      bool
	Script     *Script // or nil
}

// A Console is the game loop of host, join and play. It belongs to one goroutine.
type Console struct {
	Bridge *bridge.Bridge

	options Options
	printer render.Printer
	input   input
	failure error // of the first command that failed
}

// New returns a console that reads stdin, and a context that also ends when Ctrl-C is typed.
func New(ctx context.Context, stdin io.Reader, out *ui.Output, options Options) (*Console, context.Context) {
	ctx, interrupt := context.WithCancel(ctx)
	c := &Console{options: options, printer: render.Printer{Out: out, Quiet: options.Quiet}, input: input{stdin: stdin, ctx: ctx, interrupt: interrupt, script: options.Script}}
	c.Bridge = bridge.New(c.printer.Print)
	c.Bridge.TextOnly = !out.JSON
	return c, ctx
}

// Close stops reading, and restores the terminal.
func (c *Console) Close() {
	c.closeEditor()
	c.input.interrupt()
}

// Attach gives the bridge a new session.
func (c *Console) Attach(s *p2pnet.Session, config bridge.Config) error {
	c.printer.Session = s
	return c.Bridge.Attach(s, config)
}

// Play runs lines until the session or ctx ends or a line says to leave, and then leaves.
// It returns ErrSuperseded instead as soon as superseded says so.
func (c *Console) Play(ctx context.Context, superseded func() bool) error {
	c.loop(ctx, superseded)
	finished, failure := c.Bridge.Finished()
	if superseded() && ctx.Err() == nil && !finished && c.strictFailure() == nil {
		c.Bridge.Drop(ErrSuperseded)
		return ErrSuperseded
	}
	c.closeEditor()
	interrupted := c.input.ctx.Err() != nil
	c.Bridge.Leave(interrupted, c.unread)
	if err := cmp.Or(c.Bridge.Unsaved(), network.Outcome(c.printer.Session)); err != nil || interrupted {
		return err
	}
	return cmp.Or(c.strictFailure(), failure)
}

// GiveUp fails the script of a console that never got a session.
func (c *Console) GiveUp(why error) error {
	c.Bridge.Refuse(c.unread, why)
	return c.strictFailure()
}

func (c *Console) loop(ctx context.Context, superseded func() bool) {
	s, frames := c.printer.Session, time.NewTicker(frameInterval)
	defer frames.Stop()
	for {
		over := s.Err() != nil // read before Update, so that one last Update delivers what is left
		c.Bridge.Update()
		c.printer.EndUpdate()
		if finished, _ := c.Bridge.Finished(); finished || over || ctx.Err() != nil || superseded() || c.strictFailure() != nil {
			return
		}
		c.quitAtEOF()
		var lines <-chan textio.Line
		if c.Bridge.Accepts(c.options.Concurrent) {
			lines = c.lines()
		}
		select { // the next line goes first, so that a /never is in place before the answer to the last comes
		case line, open := <-lines:
			c.run(line, open)
			continue
		default:
		}
		select {
		case line, open := <-lines:
			c.run(line, open)
		case <-s.Arrived():
		case <-frames.C:
		case <-s.Done():
		case <-ctx.Done():
		}
	}
}

func (c *Console) run(line textio.Line, open bool) {
	if open {
		c.Bridge.Submit(c.request(line))
		return
	}
	script := c.input.script
	c.input.script, c.input.lines = nil, nil
	if script != nil && script.file != nil && !c.options.ExitOnEOF {
		return // stdin comes next
	}
	c.input.lines, c.input.ended = make(chan textio.Line), true // nothing more will come
}

// quitAtEOF lets every command finish first.
func (c *Console) quitAtEOF() {
	if c.input.ended && c.options.ExitOnEOF && c.Bridge.Accepts(false) && !c.Bridge.Quitting() {
		c.Bridge.Submit(c.request(textio.Line{Text: "/quit"}))
	}
}

func (c *Console) request(line textio.Line) command.Request {
	r, script := command.Request{Line: line.Text, Err: line.Err}, c.input.script
	if script != nil {
		r.Origin = script.origin(line)
	}
	r.Done = func(err error) {
		done := events.ScriptLine{Line: line.Number}
		if err != nil {
			done.Error = err.Error()
			c.failure = cmp.Or(c.failure, fmt.Errorf("line %d: %w", line.Number, err))
		}
		if script != nil {
			c.Bridge.Emit(done)
		}
	}
	return r
}

func (c *Console) strictFailure() error {
	if c.failure == nil || !c.options.Strict {
		return nil
	}
	return problem.Mark(fmt.Errorf("stopped by --strict at %w", c.failure), problem.Failure)
}
