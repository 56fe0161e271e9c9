package cmd

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// A terminal is a pseudo-terminal with one program in it. All that it shows is in stdout.
type terminal struct {
	*scripttest.Process
	keyboard *os.File
	seen     int
}

func inTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals: %v", err)
	}
	must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(int(keyboard.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	t.Cleanup(func() {
		device.Close()
		keyboard.Close()
	})
	p := scripttest.Launch(t, cmd)
	go func() { _, _ = io.Copy(&p.Stdout, keyboard) }()
	return &terminal{Process: p, keyboard: keyboard}
}

func (term *terminal) press(keys string) {
	_, err := io.WriteString(term.keyboard, keys)
	must(err)
}

// see waits for a pattern in what was shown since the last one, and returns its groups.
func (term *terminal) see(pattern string) []string {
	term.T.Helper()
	re := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(scripttest.Patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		shown := term.Stdout.String()[term.seen:]
		if at := re.FindStringIndex(shown); at != nil {
			term.seen += at[1]
			return re.FindStringSubmatch(shown)
		}
	}
	term.T.Fatalf("never saw %q in %q", pattern, term.Stdout.String())
	return nil
}

func (term *terminal) isRaw() bool {
	state, err := unix.IoctlGetTermios(int(term.keyboard.Fd()), unix.TCGETS)
	must(err)
	return state.Lflag&(unix.ICANON|unix.ECHO) != unix.ICANON|unix.ECHO
}

func TestIncomingLinesDoNotBreakWhatIsBeingTyped(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t, "--name", "Ada")
	term := inTerminal(t, program("join", address, "--bind", "127.0.0.1", "--no-color"))
	term.see(`\[K> `)
	term.press("helo")
	term.see(`helo`)
	host.Say("interruption")
	term.see(`\x1b\[K<Ada> interruption\r\n> helo`)
	term.press("\x1b[Dl\r")
	host.Await("chat", "text=hello")
	term.press("\x1b[A again\r")
	host.Await("chat", "text=hello again")
	if regexp.MustCompile(`\x1b\[\d*m`).MatchString(term.Stdout.String()) {
		t.Errorf("--no-color printed %q", term.Stdout.String())
	}
}

func TestTerminalIsRestoredOnEveryExit(t *testing.T) {
	t.Parallel()
	if signal.Ignored(unix.SIGHUP) { // under nohup; a child inherits that, but not a handler
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, unix.SIGHUP)
		t.Cleanup(func() { signal.Stop(hangUps) })
	}
	for name, c := range map[string]struct {
		end    func(term *terminal, host *scripttest.Process)
		status int
	}{
		"quit": {func(term *terminal, _ *scripttest.Process) {
			term.press("\x04")
			term.see(`leaves the session(?s:.*)> `)
			term.press("/q\t\r")
		}, exitDone},
		"Ctrl-C":       {func(term *terminal, _ *scripttest.Process) { term.press("/wait 1h\r\x03") }, exitDone},
		"SIGTERM":      {func(term *terminal, _ *scripttest.Process) { must(term.Signal(unix.SIGTERM)) }, exitDone},
		"SIGHUP":       {func(term *terminal, _ *scripttest.Process) { must(term.Signal(unix.SIGHUP)) }, exitDone},
		"failure":      {func(term *terminal, _ *scripttest.Process) { term.press("/nonsense\r") }, exitFailed},
		"kick":         {func(_ *terminal, host *scripttest.Process) { host.Say("/kick 2") }, exitRefused},
		"session ends": {func(_ *terminal, host *scripttest.Process) { host.Say("/end") }, exitDone},
	} {
		t.Run(name, func(t *testing.T) {
			host, address := loopbackHost(t)
			term := inTerminal(t, program("join", address, "--bind", "127.0.0.1", "--strict"))
			term.see(`\x1b\[32mConnected(?s:.*)\[K> `)
			if !term.isRaw() {
				t.Fatal("the terminal is not in raw mode")
			}
			c.end(term, host)
			term.MustExit(c.status)
			if term.isRaw() {
				t.Error("the terminal was left in raw mode")
			}
		})
	}
}

func TestHostRunsAsAShellsBackgroundJob(t *testing.T) {
	t.Parallel()
	shell := exec.Command("bash", "--norc", "--noprofile", "-i")
	if shell.Err != nil {
		t.Skip("needs bash")
	}
	shell.Env = append(shell.Environ(), "PS1=shell$ ", "NO_COLOR=1", "HISTFILE=/dev/null")
	term := inTerminal(t, shell)
	term.press("p2pnet host --bind 127.0.0.1 --port 0 --name Ada --for 10m &\r")
	code := term.see(`Join code: (\w+)`)[1]
	stillServes := func() {
		t.Helper()
		term.press("echo $((6*7)) typed\r")
		term.see(`42 typed`)
		scripttest.Launch(t, program("send-rpc", code, "echo", "--reply", "--bind", "127.0.0.1")).MustExit(exitDone)
	}
	stillServes()

	term.press("fg\r")
	term.see(`\[K> `)
	term.press("hello\r")
	term.see(`<Ada> hello`)
	term.press("\x1a")
	term.see(`Stopped`)
	term.press("bg\r")
	stillServes()
	term.press("kill $!; wait $!; echo status $?\r")
	term.see(`status 0`)
}

func TestOneCtrlDEndsAnEmptyList(t *testing.T) {
	t.Parallel()
	term := inTerminal(t, program("decode-code"))
	term.see(`Type one a line`)
	term.press("\x04")
	term.MustExit(exitDone)
}
