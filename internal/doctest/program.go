// Package doctest checks the Go code in the README and the manual, and helps tests to run small programs.
package doctest

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// patience is how long a program may live. It only matters when a test fails.
const patience = 2 * time.Minute

// Build compiles a main package or a Go file, and returns the program's path.
func Build(t *testing.T, source string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program.exe")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// Program is a running program, which ends with the test.
type Program struct {
	Stdin io.WriteCloser

	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Scanner
}

// Start runs a program.
func Start(t *testing.T, path string, args ...string) *Program {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = filepath.Dir(path) // for any files that it makes
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it was killed, or has been waited for
	})
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return &Program{stdin, t, cmd, bufio.NewScanner(stdout)}
}

// StartPair runs "host" on loopback, and "join" with the code that it prints.
func StartPair(t *testing.T, path string) (host, guest *Program) {
	t.Helper()
	host = Start(t, path, "host", "127.0.0.1:0")
	return host, Start(t, path, "join", host.Await(`code: (\w{10})\b`)[1])
}

// Type writes to the program's input.
func (p *Program) Type(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p.Stdin, text); err != nil {
		p.t.Fatal(err)
	}
}

// Await reads output up to a line that matches, and returns the match and its groups.
func (p *Program) Await(pattern string) []string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	var skipped []string
	for p.output.Scan() {
		if match := wanted.FindStringSubmatch(p.output.Text()); match != nil {
			return match
		}
		skipped = append(skipped[max(len(skipped)-20, 0):], p.output.Text())
	}
	p.t.Fatalf("%v ended without printing %s. Its last lines:\n%s", p.cmd.Args[1:], pattern, strings.Join(skipped, "\n"))
	return nil
}

// Wait returns the program's exit code.
func (p *Program) Wait() int {
	for p.output.Scan() {
	}
	_ = p.cmd.Wait() // the code says it
	return p.cmd.ProcessState.ExitCode()
}
