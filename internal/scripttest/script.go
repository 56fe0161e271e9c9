// Package scripttest runs programs in the background for tests, from Go or from a script, and waits for their JSON events.
package scripttest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
)

// LongJoin is a connect time-out that keeps a busy machine from being taken for a host that does not answer.
const LongJoin = "60s"

// A Launcher starts the command line args for a script.
type Launcher func(t Tester, ts *testscript.TestScript, args []string) *Process

// LaunchReal starts a real process, in the script's folder and with its environment.
// The test binary must offer [PrintEnvironment] as the command print-environment.
func LaunchReal(t Tester, ts *testscript.TestScript, args []string) *Process {
	ts.Check(ts.Exec("print-environment")) // only a child can tell a script's whole environment
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), strings.Split(ts.ReadFile("stdout"), "\n")
	return Launch(t, cmd)
}

// PrintEnvironment is the command that [LaunchReal] needs.
func PrintEnvironment() { fmt.Print(strings.Join(os.Environ(), "\n")) }

// A script is one .txtar file as it runs.
type script struct {
	*testscript.TestScript
	launch    Launcher
	processes map[string]*Process
}

func (*script) Helper()            {}
func (s *script) Cleanup(f func()) { s.Defer(f) }

type (
	scriptKey     struct{}
	scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)
)

// Params runs the scripts in dir, with the commands that README.md lists.
// It calls setup before each script, to add to its environment and to choose how it starts programs.
func Params(dir string, setup func(*testscript.Env) Launcher) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, ".config"))
			env.Setenv("AppData", filepath.Join(env.WorkDir, ".config"))
			env.Setenv("P2PNET_CONNECT_TIMEOUT", LongJoin)
			env.Values[scriptKey{}] = &script{launch: setup(env), processes: map[string]*Process{}}
			return nil
		},
		Cmds: map[string]scriptCommand{
			"await":      negatable(2, (*script).await),
			"event":      negatable(1, (*script).event),
			"expect":     negatable(2, (*script).expect),
			"closedport": positive(1, (*script).closedPort),
			"eof":        positive(1, func(s *script, args []string) { s.Check(s.named(args[0]).Stdin.Close()) }),
			"finish":     positive(1, (*script).finish),
			"host":       positive(1, (*script).host),
			"join":       positive(2, (*script).join),
			"send":       positive(2, func(s *script, args []string) { s.named(args[0]).Say("%s", strings.Join(args[1:], " ")) }),
			"signal":     positive(2, (*script).signal),
			"silentport": positive(1, (*script).silentPort),
			"start":      positive(2, (*script).start),
			"status":     positive(2, (*script).status),
		},
	}
}

func negatable(leastArgs int, run func(s *script, negated bool, args []string)) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if len(args) < leastArgs {
			ts.Fatalf("this command takes at least %d arguments", leastArgs)
		}
		s, _ := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, negated, args)
	}
}

func positive(leastArgs int, run func(*script, []string)) scriptCommand {
	return negatable(leastArgs, func(s *script, negated bool, args []string) {
		if negated {
			s.Fatalf("this command takes no !")
		}
		run(s, args)
	})
}

func (s *script) named(name string) *Process {
	p := s.processes[name]
	if p == nil {
		s.Fatalf("no process is named %s", name)
	}
	return p
}

func (s *script) start(args []string) { s.processes[args[0]] = s.launch(s, s.TestScript, args[1:]) }

// player starts "PROGRAM VERB" for the commands host and join, whose args are NAME[=PROGRAM] and the rest.
func (s *script) player(verb string, args []string, flags ...string) (name string) {
	name, program, chosen := strings.Cut(args[0], "=")
	if !chosen {
		program = "p2pnet"
	}
	s.start(slices.Concat([]string{name, program, verb, "--json", "--name", name, "--bind", "127.0.0.1"}, flags, args[1:]))
	return name
}

func (s *script) host(args []string) {
	name := s.player("host", args, "--port", "0")
	s.await(false, []string{name, "listening", "address->" + name + "_addr", "code->" + name + "_code"})
}

func (s *script) join(args []string) {
	name := s.player("join", args)
	s.await(false, []string{name, "connected", "peer->" + name + "_peer"})
	s.await(false, []string{name, "synced"})
}

func (s *script) await(negated bool, args []string) {
	if p := s.named(args[0]); negated {
		s.checkEvent(true, p.events.Take(p.Stdout.String(), args[1], args[2:]), args[1:])
	} else {
		s.checkEvent(false, p.Await(args[1], args[2:]...), args[1:])
	}
}

func (s *script) event(negated bool, args []string) {
	s.checkEvent(negated, FindEvent(s.ReadFile("stdout"), args[0], args[1:]...), args)
}

func (s *script) checkEvent(negated bool, event Event, args []string) {
	if (event == nil) != negated {
		s.Fatalf("looked for %v, found %v", args, event)
	}
	for _, condition := range args[1:] {
		if parts := conditionSyntax.FindStringSubmatch(condition); parts[2] == "->" {
			s.Setenv(parts[3], event.Get(parts[1]))
		}
	}
}

func (s *script) expect(negated bool, args []string) {
	p, pattern := s.named(args[0]), regexp.MustCompile("(?m)"+args[1])
	var match []string
	seen := func() bool {
		match = pattern.FindStringSubmatch(p.Output())
		return match != nil
	}
	if negated {
		if seen() {
			s.Fatalf("unexpected %q\n%v", match[0], p)
		}
		return
	}
	p.Until(args[1], seen)
	for i, variable := range args[2:] {
		s.Setenv(variable, match[i+1])
	}
}

var signals = map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}

func (s *script) signal(args []string) {
	signal, ok := signals[args[1]]
	if !ok {
		s.Fatalf("this system has no signal %s", args[1])
	}
	s.Check(s.named(args[0]).Signal(signal))
}

func (s *script) finish(args []string) {
	want, err := strconv.Atoi(append(args, "0")[1])
	s.Check(err)
	p := s.named(args[0])
	p.MustExit(want)
	fmt.Fprint(s.Stdout(), p.Stdout.String())
	fmt.Fprint(s.Stderr(), p.Stderr.String())
}

func (s *script) status(args []string) {
	status := 0
	if err := s.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			s.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// silentPort holds its socket, or another test could be given the port.
func (s *script) silentPort(args []string) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	s.Check(err)
	s.Defer(func() { socket.Close() })
	s.Setenv(args[0], socket.LocalAddr().String())
}

// closedPort is the near end of a connection: it is taken, but accepts nobody.
func (s *script) closedPort(args []string) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	s.Check(err)
	s.Defer(func() { listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp4", listener.Addr().String())
	s.Check(err)
	s.Defer(func() { conn.Close() })
	s.Setenv(args[0], conn.LocalAddr().String())
}
