package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// Options are the flags of admin.
type Options struct {
	Network *network.Options
	Stdin   io.Reader
	Token   string
}

// Run runs the command that words make up or, without any, each line of stdin.
func (o *Options) Run(ctx context.Context, target string, words []string) error {
	if o.Token == "" {
		return problem.Hint(problem.Usagef("admin needs the host's --admin-token"), "P2PNET_ADMIN_TOKEN keeps it off the command line")
	}
	visit, err := o.Network.JoinAsTool(ctx, target)
	if err != nil {
		return problem.Unfinished(ctx, err, "the host answered")
	}
	defer visit.Leave()
	c, err := logIn(ctx, visit.Session, o.Token, o.Network.Timeout)
	if err != nil {
		return problem.Unfinished(ctx, err, "the host answered")
	}
	if len(words) == 0 {
		return o.console(ctx, c, visit)
	}
	line := strings.TrimSpace(strings.Join(words, " "))
	if !strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "{") {
		line = "/" + line
	}
	return problem.Unfinished(ctx, o.runLine(ctx, c, line), "the command ended")
}

func (o *Options) runLine(ctx context.Context, c *client, line string) error {
	out := o.Network.Out
	printed, err := c.run(ctx, request{Line: line, JSON: out.JSON})
	for line := range bytes.Lines(printed) {
		// The host has escaped its players' text. This keeps the host itself from steering the terminal.
		safe := strings.Map(dropControl, string(line))
		_, _ = io.WriteString(out.Stdout(), safe+"\n") // it never fails
	}
	return err
}

func dropControl(r rune) rune {
	if events.IsControl(r) {
		return -1
	}
	return r
}

// console goes on past a line that fails. For a script, the exit status then says so.
func (o *Options) console(ctx context.Context, c *client, visit *network.Visit) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	out, keyboard := o.Network.Out, tty.Keyboard(o.Stdin)
	var lines <-chan textio.Line
	if keyboard != nil && out.Interactive() {
		out.Logf("%s", ui.Dim("Each line runs on the host. /help lists the commands, Ctrl-D leaves, and /quit stops the host."))
		editor := console.Edit(out, console.EditorConfig{Keyboard: keyboard, Interrupt: interrupt, EndAtEOF: true})
		defer editor.Close()
		lines = editor.Lines
	} else {
		lines = textio.Stream(ctx, o.Stdin)
	}
	var firstFailure error
	for {
		line, open := nextLine(ctx, lines, visit)
		switch {
		case !open && visit.Err() != nil:
			return cmp.Or(visit.Ended(), firstFailure)
		case !open:
			return firstFailure
		}
		err := line.Err
		if err == nil {
			err = o.runLine(ctx, c, line.Text)
		}
		switch {
		case err == nil, ctx.Err() != nil:
		case line.Err == nil && !errors.As(err, new(commandError)):
			return err
		case keyboard == nil && firstFailure == nil:
			firstFailure = fmt.Errorf("line %d has failed", line.Number)
			fallthrough
		default:
			out.Logf("%s %v", ui.Bad("error:"), err)
		}
	}
}

func nextLine(ctx context.Context, lines <-chan textio.Line, visit *network.Visit) (line textio.Line, open bool) {
	defer visit.KeepUpdating()()
	select {
	case line, open = <-lines:
	case <-visit.Done():
	case <-ctx.Done():
	}
	return line, open && ctx.Err() == nil
}
