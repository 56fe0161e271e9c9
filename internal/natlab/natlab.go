// Package natlab gives tests two homes behind real NATs, in Linux network
// namespaces that nothing links to the real network. The header of the natlab
// script beside this file has the machines and their addresses.
package natlab

import (
	"context"
	"crypto/rand"
	_ "embed"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

//go:embed natlab
var script string

// A NAT is a kind of router.
type NAT string

// The kinds of router.
const (
	Cone      NAT = "cone"      // keeps one public port for all destinations
	Symmetric NAT = "symmetric" // picks a new one for each
)

// A Lab has the machines net, ra, a1, a2, rb and b1.
type Lab struct {
	tb   testing.TB
	name string
}

// Up builds a lab that lasts as long as the test, or skips the test with the
// reason why it cannot run here.
func Up(tb testing.TB, routerA, routerB NAT) *Lab {
	tb.Helper()
	Isolated(tb, func() {})
	Need(tb, "bash", "nft")
	lab := &Lab{tb: tb, name: "p2p" + rand.Text()[:8]}
	lab.run("up", lab.name, string(routerA), string(routerB))
	tb.Cleanup(func() { lab.run("down", lab.name) })
	return lab
}

// Need skips the test unless the programs are installed.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			tb.Skipf("needs %s, which is not installed", program)
		}
	}
}

func (l *Lab) run(args ...string) {
	l.tb.Helper()
	// The test's context has already ended when the lab is taken down.
	cmd := exec.CommandContext(context.Background(), "bash", append([]string{"-c", script, "natlab"}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		l.tb.Fatalf("natlab %v: %v\n%s", args, err, out)
	}
}

// Command prepares a program to run on a machine. It is killed when the test ends.
func (l *Lab) Command(machine, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(l.tb.Context(), "ip",
		append([]string{"netns", "exec", l.name + "-" + machine, program}, args...)...)
}

// On calls open on a machine. Sockets that open creates stay there, whoever
// uses them later; goroutines that it starts are not on the machine.
func (l *Lab) On(machine string, open func()) {
	l.tb.Helper()
	if err := onThread(func() error { return l.enter(machine) }, open); err != nil {
		l.tb.Fatalf("entering %s: %v", machine, err)
	}
}

func (l *Lab) enter(machine string) error { return enter("/run/netns/" + l.name + "-" + machine) }

// Isolated is like [Lab.On], for a new machine that has only loopback.
func Isolated(tb testing.TB, open func()) {
	tb.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		tb.Skip("network namespaces need root on Linux")
	}
	Need(tb, "ip")
	err := onThread(func() error { return isolate(tb.Context()) }, open)
	if err != nil {
		tb.Skipf("cannot make a network namespace here: %v", err)
	}
}

func isolate(ctx context.Context) error {
	if err := unshare(); err != nil {
		return err
	}
	return exec.CommandContext(ctx, "ip", "link", "set", "lo", "up").Run()
}

// onThread runs move and then open on the caller's thread, and moves it back.
func onThread(move func() error, open func()) error {
	runtime.LockOSThread()
	restore, err := remember()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		if restore() == nil { // otherwise the thread ends with its goroutine
			runtime.UnlockOSThread()
		}
	}()
	if err := move(); err != nil {
		return err
	}
	open()
	return nil
}
