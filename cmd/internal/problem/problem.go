// Package problem gives errors a kind, which decides the exit status, and hints on what to try next.
package problem

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A Kind says whose fault an error is.
type Kind int

// The kinds.
const (
	Failure  Kind = iota // it went wrong while running
	BadInput             // the user's mistake
	Refusal              // the other side said no
)

type markedError struct {
	error
	kind Kind
}

func (e markedError) Unwrap() error { return e.error }

// Mark sets the kind of err, whatever it wraps.
func Mark(err error, kind Kind) error { return markedError{err, kind} }

// Usage marks err as bad usage or bad input.
func Usage(err error) error { return Mark(err, BadInput) }

// Usagef is Usage for a new error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// KindOf returns the kind that err was marked with, or else the one that the library's error implies.
func KindOf(err error) Kind {
	if marked, ok := errors.AsType[markedError](err); ok {
		return marked.kind
	}
	if _, refused := errors.AsType[*p2pnet.RefusedError](err); refused {
		return Refusal
	}
	removals := []p2pnet.Reason{p2pnet.ReasonKicked, p2pnet.ReasonReplaced, p2pnet.ReasonTooSlow, p2pnet.ReasonProtocol}
	if end, ok := errors.AsType[*p2pnet.DisconnectError](err); ok && slices.Contains(removals, end.Reason) {
		return Refusal
	}
	for _, badInput := range []error{p2pnet.ErrBadTarget, p2pnet.ErrBadConfig, p2pnet.ErrBadName, p2pnet.ErrBadSnapshot, p2pnet.ErrUnknownPeer} {
		if errors.Is(err, badInput) {
			return BadInput
		}
	}
	return Failure
}

type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

// Hint adds what to try next. An error may carry several hints.
func Hint(err error, format string, args ...any) error {
	return hintedError{err, fmt.Sprintf(format, args...)}
}

// Hints returns the hints that err carries, the first one added first.
func Hints(err error) []string {
	hinted, ok := errors.AsType[hintedError](err)
	if !ok {
		return nil
	}
	return append(Hints(hinted.error), hinted.hint)
}

// Unfinished turns an interrupt into a failure, for a command whose exit status 0 says that it did its work.
func Unfinished(ctx context.Context, err error, before string) error {
	if errors.Is(err, context.Canceled) && !errors.Is(context.Cause(ctx), ui.ErrReaderGone) {
		return errors.New("interrupted before " + before)
	}
	return err
}

type errorEvent struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Report shows an error and its hints.
func Report(out *ui.Output, err error) {
	message, hints := describe(err)
	lines := []string{message}
	if isPanic(err) { // no peer can give this reason, so the line breaks are those of our own stack
		lines = strings.Split(strings.ReplaceAll(message, "\t", "    "), "\n")
	}
	out.Logf("%s %s", ui.Bad("p2pnet:"), lines[0])
	for _, line := range lines[1:] {
		out.Logf("%s", line)
	}
	for _, hint := range hints {
		out.Hintf("%s", hint)
	}
	ReportEvent(out, err)
}

// ReportEvent is Report for a program alone: it prints only the event.
func ReportEvent(out *ui.Output, err error) {
	message, hints := describe(err)
	out.Event("error", errorEvent{message, strings.Join(hints, "; ")}, "")
}

func describe(err error) (message string, hints []string) {
	hints = Hints(err)
	if isPanic(err) {
		hints = append(hints, "this is a fault in p2pnet; please report it with these lines")
	}
	return strings.TrimPrefix(err.Error(), "p2pnet: "), hints
}

func isPanic(err error) bool {
	end, ok := errors.AsType[*p2pnet.DisconnectError](err)
	return ok && end.Reason == p2pnet.ReasonPanic
}
