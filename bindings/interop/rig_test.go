// Package interop tests the C library and the C# package, alone and in sessions with Go peers. The programs in
// testdata are the other peers. "make bindings" builds them, and runs these tests.
package interop

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const patience = time.Minute

var isBuilt = flag.Bool("built", false, "scripts/bindings has built the programs; without it the tests that run them skip")

// built returns the path of a program that scripts/bindings builds.
func built(t *testing.T, name string) string {
	t.Helper()
	if !*isBuilt {
		t.Skip(`it needs the programs that "make bindings" builds`)
	}
	path, err := filepath.Abs("../../bin/interop/" + name)
	must(t, err)
	return path
}

// assembly returns the path of a C# program. It skips the test without .NET, which compiles it, or without the runtime.
func assembly(t *testing.T, runtime, name string) string {
	t.Helper()
	path := built(t, "csharp/bin/"+name+"/release/"+name+".dll")
	for _, tool := range []string{"dotnet", runtime} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip("it needs", tool)
		}
	}
	return path
}

// underEachRuntime passes test the name of each program that runs C#, and the path of testdata/csharp's program.
func underEachRuntime(t *testing.T, test func(t *testing.T, runtime, checks string)) {
	t.Helper()
	for _, runtime := range []string{"dotnet", "mono"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			test(t, runtime, assembly(t, runtime, "Checks"))
		})
	}
}

func command(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "MONO_DEBUG=no-gdb-backtrace", "MONO_CRASH_NOFILE=1")
	return cmd
}

// A program is a peer in another process.
type program struct {
	cmd    *exec.Cmd
	lines  chan string
	exited chan struct{}
	err    error
}

func start(t *testing.T, name string, args ...string) *program {
	t.Helper()
	var stderr bytes.Buffer
	p := &program{cmd: command(t, name, args...), lines: make(chan string, 1024), exited: make(chan struct{})}
	p.cmd.Stderr = &stderr
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			p.lines <- lines.Text()
		}
		close(p.lines)
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited // the end of the test's context has killed it, if it was still running
		if t.Failed() {
			t.Logf("%s: %v\n%s", name, p.err, &stderr)
		}
	})
	return p
}

func (p *program) line(t *testing.T) string {
	t.Helper()
	line, ok := <-p.lines
	if !ok {
		t.Fatal(p.cmd, "ended before it printed a line")
	}
	return line
}

func (p *program) succeeds(t *testing.T) {
	t.Helper()
	<-p.exited
	must(t, p.err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func host(t *testing.T) *p2pnet.Session {
	t.Helper()
	s, err := p2pnet.Host(p2pnet.Config{Name: "Go", Listen: "127.0.0.1:0", Migrate: true})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func join(t *testing.T, code string) *p2pnet.Session {
	t.Helper()
	s, err := p2pnet.Join(t.Context(), code, p2pnet.Config{Name: "Go", Listen: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// until updates a session until done says so. The other peers are processes, so the time is real.
func until(t *testing.T, s *p2pnet.Session, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); s.Update() {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
		select {
		case <-s.Arrived():
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func call[Answer, Request any](t *testing.T, s *p2pnet.Session, to p2pnet.PeerID, name string, request Request) (answer Answer, failure error) {
	t.Helper()
	var answered bool
	must(t, p2pnet.NewCall[Request, Answer](name).Go(s, to, request, patience, func(a Answer, err error) { answer, failure, answered = a, err, true }))
	until(t, s, "the answer to "+name, func() bool { return answered })
	return answer, failure
}
