package embedded

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// The errors that a binding tells apart, besides the library's.
var (
	ErrBadHandle   = errors.New("no such session")
	ErrBadJSON     = errors.New("bad JSON")
	ErrShortBuffer = errors.New("the buffer is too short")
	ErrNotReady    = errors.New(`the session is not ready: wait for the event "synced"`)
	ErrEnded       = errors.New("the session is over")
	ErrPanic       = errors.New("a fault in p2pnet")
)

// BadJSON marks what a JSON parser has said.
func BadJSON(err error) error { return fmt.Errorf("%w: %w", ErrBadJSON, err) }

// Guard calls f, and turns a panic into ErrPanic, with the stack. A panic that got out would end the game.
func Guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n\n%s", ErrPanic, value, debug.Stack())
		}
	}()
	return f()
}
