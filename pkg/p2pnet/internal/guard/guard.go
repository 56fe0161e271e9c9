// Package guard turns a panic in the library into an error, so that it ends one session and not the game.
package guard

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
)

// PanicError is a panic that was caught. Its text holds the stack.
type PanicError struct{ text string }

func (e *PanicError) Error() string { return e.text }

// IsPanic reports whether err is or wraps a *PanicError.
func IsPanic(err error) bool {
	_, is := errors.AsType[*PanicError](err)
	return is
}

// Caught describes what recover returned. Call it in the deferred function, while the stack still shows the cause.
func Caught(value any) *PanicError {
	return &PanicError{fmt.Sprintf("%v\n\n%s", value, debug.Stack())}
}

// Run calls f, and returns a *PanicError if that panics.
func Run(f func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Caught(value)
		}
	}()
	f()
	return nil
}

// EndSession ends a *p2pnet.Session with a panic that one of its helpers caught, such as a relay client.
// Package p2pnet sets it, which keeps a way to fail a session out of the public API.
var EndSession func(session io.Closer, cause error)

// Serve calls f, on a goroutine that works for a session. A panic ends that session.
func Serve(session io.Closer, f func()) {
	if err := Run(f); err != nil {
		EndSession(session, err)
	}
}
