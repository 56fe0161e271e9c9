package interop

import (
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/doctest"
)

func TestTheCLibraryKeepsItsHeadersPromises(t *testing.T) {
	t.Parallel()
	calls := built(t, "calls")
	names, err := command(t, calls).Output()
	if err != nil || len(names) == 0 {
		t.Fatal("no checks are listed:", err)
	}
	for name := range strings.FieldsSeq(string(names)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := command(t, calls, name).CombinedOutput()
			passed := err == nil
			if name == "overflow" {
				passed = strings.Contains(string(output), "AddressSanitizer: heap-buffer-overflow")
			}
			if !passed {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func TestTheCChat(t *testing.T) {
	t.Parallel()
	chat := built(t, "chat")
	host := doctest.Start(t, chat, `{"role":"host","bind":"127.0.0.1","port":0}`)
	guest := doctest.Start(t, chat, `{"role":"join","bind":"127.0.0.1","target":`+host.Await(`^code: (.*)`)[1]+`}`)
	guest.Type("héllo\n")
	host.Await(`^peer 2: "héllo"$`)
	host.Type("\x1b[2Jbye\n")
	host.Stdin.Close()
	guest.Await(`^peer 1: "\\u001b\[2Jbye"$`)
	if h, g := host.Wait(), guest.Wait(); h != 0 || g != 0 {
		t.Errorf("the host exits with %d and the guest with %d", h, g)
	}
}
