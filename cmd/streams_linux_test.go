package cmd

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// stdoutKinds returns the ends of a shell's pipe, and of the socket pair that Node.js gives a child.
func stdoutKinds() [][2]int {
	var pipe [2]int
	must(unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	return [][2]int{pipe, sockets}
}

func TestClosedStdoutEndsTheCommandQuietly(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t)
	for _, ends := range stdoutKinds() {
		reader, writer := os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer")
		cmd := program("join", address, "--json", "--bind", "127.0.0.1")
		cmd.Stdout = writer
		joiner := scripttest.Launch(t, cmd)
		writer.Close()
		for lines := bufio.NewScanner(reader); lines.Scan() && !strings.Contains(lines.Text(), "synced"); {
			continue // after that line it writes nothing, and must notice all the same
		}
		reader.Close()
		joiner.MustExit(exitDone)
		if joiner.Stderr.String() != "" {
			t.Errorf("got %v", joiner)
		}
		host.Await("peer_left", "reason=left")
	}
}

func TestStdinThatNohupLeavesIsEmpty(t *testing.T) {
	t.Parallel()
	writeOnly, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	must(err)
	defer writeOnly.Close()
	cmd := program("host", "--bind", "127.0.0.1", "--port", "0", "--strict", "--exit-on-eof")
	cmd.Stdin = writeOnly
	scripttest.Launch(t, cmd).MustExit(exitDone)
}

func TestFullDiskIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	var stderr strings.Builder
	if status := new(app).run(t.Context(), []string{"version"}, full, &stderr); status != exitFailed || !strings.Contains(stderr.String(), "no space") {
		t.Errorf("exit status %d: %s", status, &stderr)
	}
}
