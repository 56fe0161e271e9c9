package console

import (
	"context"
	"io"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/command"
)

// input is stdin, which is not read until the first line is wanted.
type input struct {
	stdin     io.Reader
	ctx       context.Context
	interrupt func()

	script *Script // until its end
	lines  <-chan textio.Line
	editor *Editor // only while a person types at a terminal
	ended  bool
}

func (c *Console) lines() <-chan textio.Line {
	in, out := &c.input, c.printer.Out
	if in.lines != nil {
		return in.lines
	}
	switch keyboard := tty.Keyboard(in.stdin); {
	case in.script != nil:
		in.lines = textio.StreamLines(in.ctx, in.script.lines(in.stdin))
	case keyboard == nil:
		in.lines = textio.Stream(in.ctx, in.stdin)
	case !out.Interactive():
		in.lines = textio.Stream(in.ctx, tty.ForegroundReader(keyboard))
	default:
		out.Logf("%s", ui.Dim("Type to chat. /help lists the commands, and /quit leaves."))
		in.editor = Edit(out, EditorConfig{Keyboard: keyboard, Commands: c.Bridge.Names(), Interrupt: in.interrupt, EndAtEOF: c.options.ExitOnEOF})
		in.lines, c.printer.Status = in.editor.Lines, in.editor.SetStatus
	}
	return in.lines
}

func (c *Console) closeEditor() {
	if c.input.editor != nil {
		c.input.editor.Close()
		c.input.editor, c.printer.Status = nil, nil
	}
}

// unread yields the lines of a script that should have run, but had no turn. A program may
// keep its pipe open, or write for ever, so only what comes within a moment counts.
func (c *Console) unread(yield func(command.Request) bool) {
	if c.input.ended || c.Bridge.Quitting() || c.strictFailure() != nil || c.input.script == nil && tty.Keyboard(c.input.stdin) != nil {
		return
	}
	for moment := time.After(100 * time.Millisecond); ; {
		select {
		case line, open := <-c.lines():
			if !open || !yield(c.request(line)) {
				return
			}
		case <-moment:
			return
		}
	}
}
