// Package ui is everything that the commands print: JSON events, text, tables
// and live views. It escapes foreign text by default; see [Text].
package ui

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// ErrReaderGone is the cause of a command's end when nobody reads its stdout any more.
var ErrReaderGone = errors.New("stdout was closed")

// Output is a command's stdout and stderr. Set the exported fields before
// printing; the methods are safe from any goroutine.
type Output struct {
	JSON       bool
	NoColor    bool
	Timestamps bool // each line has the time

	stdout, stderr stream
	queue          *queue // for a stdout that is not a terminal
	fail           context.CancelCauseFunc

	mu     sync.Mutex
	editor io.Writer // stands in for the terminal while a line is being edited
	live   liveView
}

type stream struct {
	w        io.Writer
	terminal *os.File // nil if w is anything else
}

func newStream(w io.Writer) stream {
	if file, ok := w.(*os.File); ok && tty.IsScreen(file) {
		return stream{w, file}
	}
	return stream{w: w}
}

// New returns an Output, and a context that also ends when stdout fails or is closed.
func New(ctx context.Context, stdout, stderr io.Writer) (*Output, context.Context) {
	ctx, fail := context.WithCancelCause(ctx)
	o := &Output{stdout: newStream(stdout), stderr: newStream(stderr), fail: fail}
	o.queue = newQueue(stdout, o.writeFailed)
	context.AfterFunc(ctx, o.queue.stop)
	if file, ok := stdout.(*os.File); ok {
		tty.OnPipeClosed(file, func() { fail(ErrReaderGone) })
	}
	return o, ctx
}

// A WriteError is the cause of a command's end when its results cannot be written.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "cannot write the output: " + e.Err.Error() }

func (o *Output) writeFailed(err error) {
	if tty.IsBrokenPipe(err) {
		o.fail(ErrReaderGone)
	} else {
		o.fail(&WriteError{err})
	}
}

// Event reports a result: with --json as an event with the members of fields,
// a struct or nil, and otherwise as text, unless that is empty.
func (o *Output) Event(name string, fields any, text Text) {
	o.report(name, "", fields, text)
}

// Sample is Event for a reading that the next of the same name and subject makes
// obsolete. A slow reader gets only the newest.
func (o *Output) Sample(name, subject string, fields any, text Text) {
	o.report(name, name+" "+subject, fields, text)
}

func (o *Output) report(name, key string, fields any, text Text) {
	if !o.JSON {
		if text != "" {
			o.result(key, o.render(o.stdout, text))
		}
	} else if line, err := events.Encode(name, fields); err != nil {
		o.Warnf("%v", err)
	} else if o.Timestamps {
		o.result(key, stampEvent(line))
	} else {
		o.result(key, line)
	}
}

// Print writes text and a line break to stdout. With --json it does nothing.
func (o *Output) Print(text Text) { o.PrintSample("", text) }

// PrintSample is Print for text that the next on the same subject makes obsolete.
func (o *Output) PrintSample(subject string, text Text) {
	if !o.JSON {
		o.result(subject, o.render(o.stdout, text))
	}
}

// Logf writes a line of progress or advice to stderr, formatted by [Sprintf].
func (o *Output) Logf(format string, args ...any) {
	o.queue.settle()
	o.show(o.stderr, o.render(o.stderr, Sprintf(format, args...)))
}

// Warnf is Logf for trouble that the command survives.
func (o *Output) Warnf(format string, args ...any) {
	o.Logf("%s %s", Warn("warning:"), Sprintf(format, args...))
}

// Hintf is Logf for what to try next.
func (o *Output) Hintf(format string, args ...any) {
	o.Logf("%s %s", Warn("hint:"), Sprintf(format, args...))
}

// Progress returns stderr for a progress bar to draw on, or io.Discard if that is no terminal.
func (o *Output) Progress() io.Writer {
	if o.stderr.terminal == nil {
		return io.Discard
	}
	return o.stderr.w
}

// Stdout returns a writer for results that need neither escaping nor a JSON form.
func (o *Output) Stdout() io.Writer { return rawWriter{o} }

type rawWriter struct{ o *Output }

func (w rawWriter) Write(p []byte) (int, error) {
	w.o.result("", append([]byte(nil), p...))
	return len(p), nil
}

// Stderr returns a writer that passes each write to Logf as one line.
func (o *Output) Stderr() io.Writer { return logWriter{o} }

type logWriter struct{ o *Output }

func (w logWriter) Write(p []byte) (int, error) {
	w.o.Logf("%s", bytes.TrimSuffix(p, []byte("\n")))
	return len(p), nil
}

// Screen returns the terminal behind stdout, for a line editor to draw on.
func (o *Output) Screen() io.Writer { return o.stdout.w }

// Through sends what is meant for the terminal through a line editor, which
// keeps the line being typed intact. Nil ends that.
func (o *Output) Through(editor io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.editor = editor
}

// Flush leaves any live view on the screen, and waits for stdout's reader.
func (o *Output) Flush() {
	o.EndLive()
	o.queue.flush()
}

func (o *Output) render(to stream, text Text) []byte {
	lines := string(text)
	if to.terminal == nil || o.NoColor {
		lines = text.Plain()
	}
	if o.Timestamps {
		return stampText([]byte(lines + "\n"))
	}
	return []byte(lines + "\n")
}

func (o *Output) result(key string, data []byte) {
	if o.stdout.terminal == nil {
		o.queue.put(key, data)
	} else {
		o.show(o.stdout, data)
	}
}

// show ignores write errors, because there is no other stream to report them on.
func (o *Output) show(to stream, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case to.terminal != nil && o.editor != nil:
		_, _ = o.editor.Write(data)
	case to.terminal != nil && o.live.rows > 0:
		_, _ = io.WriteString(o.stdout.w, o.live.erase())
		_, _ = to.w.Write(data)
		o.drawLive()
	default:
		_, _ = to.w.Write(data)
	}
}
