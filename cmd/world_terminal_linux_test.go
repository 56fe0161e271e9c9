package cmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestWatchRedrawsItsMapOnATerminal(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t)
	term := inTerminal(t, program("watch", address, "--bind", "127.0.0.1", "--no-color"))
	term.see(`0 objects(?s:.*)No objects are in view yet`)
	host.Say("/spawn avatar\n/move $ 3 0 4 1s")
	term.see(`\x1b\[\d+A\x1b\[K┌─ 1 object (?s:.*)@1(?s:.*) 1 +avatar +1 +3.0 +0.0 +4.0 +resting`)
	fmt.Fprint(host.Stdin, strings.Repeat("/spawn rock\n", 30))
	term.see(`and 24 more`)
	term.press("\x03")
	term.MustExit(exitDone)
}

func TestLargeWorldDoesNotFloodOrOverflowATerminal(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t)
	fmt.Fprint(host.Stdin, strings.Repeat("/spawn rock\n", 50))
	fmt.Fprintf(host.Stdin, "/set $ first %s\n/set $ second %[1]s\n", strings.Repeat("長", 100))
	host.Await("var", "key=second")
	term := inTerminal(t, program("join", address, "--bind", "127.0.0.1", "--no-color"))
	term.see(`rock 12 at [^\n]*\n +… and 38 more(?s:.*)> `)
	term.press("/world\r")
	table := term.see(`(?s)ID +KIND.*second=[^\r]*…`)[0]
	for line := range strings.SplitSeq(table, "\r\n") {
		if ui.Text(line).Width() > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestDumpDrawsAProgressBarAndStopsCleanly(t *testing.T) {
	t.Parallel()
	address := hostGame(t, func(s *p2pnet.Session) { provide(s, "map", sessiontest.Noise(1, 16<<20), nil) })
	term := inTerminal(t, program("dump-snapshot", address, "--bind", "127.0.0.1", "--sim", "rate=4mbit", "--out", t.TempDir()+"/map.snap"))
	term.see(`Receiving 16.0 MiB +\d+% \|`)
	term.press("\x03")
	term.see(`map.snap was not written`)
	term.MustExit(exitDone)
}
