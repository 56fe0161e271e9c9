package scripttest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Patience bounds every wait. Only a failing test waits that long.
const Patience = 90 * time.Second

// A Tester is a test or a script.
type Tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Process is a program that runs in the background, with a pipe for its stdin. What goes wrong fails its test.
type Process struct {
	T              Tester
	Stdin          io.WriteCloser
	Stdout, Stderr Transcript
	Signal         func(os.Signal) error
	Exited         chan struct{}
	Status         int // once it has exited; -1 after a fatal signal

	args   []string
	events EventList
}

// NewProcess is for a program that runs inside the test. The caller sets Stdin and Signal, writes the output,
// and at the end sets Status and closes Exited.
func NewProcess(t Tester, args []string) *Process {
	return &Process{T: t, args: args, Exited: make(chan struct{})}
}

// A Transcript collects output, and may be read while it is written.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Launch starts cmd, takes the streams that it does not have yet, and kills it when the test ends.
func Launch(t Tester, cmd *exec.Cmd) *Process {
	t.Helper()
	p := NewProcess(t, cmd.Args)
	if cmd.Stdin == nil {
		var err error
		p.Stdin, err = cmd.StdinPipe()
		p.Check(err)
	}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	cmd.WaitDelay = Patience
	p.Check(cmd.Start())
	p.Signal = cmd.Process.Signal
	go func() {
		_ = cmd.Wait() // the status says it all
		p.Status = cmd.ProcessState.ExitCode()
		close(p.Exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Output(), "DATA RACE") {
			t.Fatalf("%q\n%s", p.args, p.Output())
		}
	})
	return p
}

// Check fails the test if err is not nil, and shows the output so far.
func (p *Process) Check(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatalf("%v\n%v", err, p)
	}
}

// Say writes a line to stdin.
func (p *Process) Say(format string, args ...any) {
	p.T.Helper()
	_, err := fmt.Fprintf(p.Stdin, format+"\n", args...)
	p.Check(err)
}

// Until waits for done, and gives up when the process exits without it.
func (p *Process) Until(what string, done func() bool) {
	p.T.Helper()
	for deadline := time.Now().Add(Patience); !done(); {
		if time.Now().After(deadline) {
			p.T.Fatalf("gave up waiting for %s\n%v", what, p)
		}
		select {
		case <-p.Exited:
			if !done() {
				p.T.Fatalf("exited with %d before %s\n%v", p.Status, what, p)
			}
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Await waits for a matching event that no earlier call has returned.
func (p *Process) Await(name string, conditions ...string) (found Event) {
	p.T.Helper()
	p.Until(fmt.Sprint("event ", name, conditions), func() bool {
		found = p.events.Take(p.Stdout.String(), name, conditions)
		return found != nil
	})
	return found
}

// AwaitText waits for text on stdout or stderr. Neither is ordered with the other.
func (p *Process) AwaitText(text string) {
	p.T.Helper()
	p.Until(text, func() bool { return strings.Contains(p.Output(), text) })
}

// MustExit waits for the process to end with that status.
func (p *Process) MustExit(want int) {
	p.T.Helper()
	select {
	case <-p.Exited:
	case <-time.After(Patience):
		p.T.Fatalf("still running\n%v", p)
	}
	if p.Status != want {
		p.T.Fatalf("exit status %d, want %d\n%v", p.Status, want, p)
	}
}

// Kill ends the process and waits until it is gone.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill) // it may be gone already
	<-p.Exited
}

// Output returns stdout followed by stderr.
func (p *Process) Output() string { return p.Stdout.String() + p.Stderr.String() }

func (p *Process) String() string {
	tail := func(s string) string { return s[max(0, len(s)-6000):] }
	return fmt.Sprintf("%q\n[stdout]\n%s[stderr]\n%s", p.args, tail(p.Stdout.String()), tail(p.Stderr.String()))
}
