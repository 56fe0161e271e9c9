package cmd

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

func program(args ...string) *exec.Cmd { return exec.Command("p2pnet", args...) }

func mustRun(t *testing.T, status int, args ...string) *scripttest.Process {
	t.Helper()
	p := scripttest.Launch(t, program(args...))
	p.MustExit(status)
	return p
}

func loopbackHost(t *testing.T, args ...string) (host *scripttest.Process, address string) {
	t.Helper()
	host = scripttest.Launch(t, program(append([]string{"host", "--json", "--bind", "127.0.0.1", "--port", "0"}, args...)...))
	return host, host.Await("listening").Get("address")
}

func mustContain(t *testing.T, text fmt.Stringer, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}
