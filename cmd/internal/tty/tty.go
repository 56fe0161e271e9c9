// Package tty hides how terminals, pipes and job control differ between systems.
package tty

import (
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Keyboard returns the terminal that r is, or nil.
func Keyboard(r io.Reader) *os.File {
	if f, ok := r.(*os.File); ok && isTerminal(f) {
		return f
	}
	return nil
}

// IsScreen reports whether f is a terminal that obeys escape codes.
func IsScreen(f *os.File) bool {
	return isTerminal(f) && os.Getenv("TERM") != "dumb" && enableEscapeCodes(f)
}

// AwaitForeground returns once this process may use the terminal f.
func AwaitForeground(f *os.File) {
	for !InForeground(f) {
		time.Sleep(100 * time.Millisecond) // a shell's fg sends no signal to a job that is running
	}
}

// ForegroundReader returns a reader of the terminal f that waits while the process is a
// background job, where a plain read would stop the whole process.
func ForegroundReader(f *os.File) io.Reader {
	refuseBackgroundStops()
	return foregroundReader{f}
}

type foregroundReader struct{ f *os.File }

func (r foregroundReader) Read(p []byte) (int, error) {
	for {
		AwaitForeground(r.f)
		n, err := r.f.Read(p)
		if err == nil || InForeground(r.f) {
			return n, err
		}
	}
}
