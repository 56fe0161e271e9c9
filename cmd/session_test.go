package cmd

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

func TestLargestMessageArrivesWholeThroughLossAndOneByteMoreIsRefused(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t)
	data := make([]byte, 1<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	send := func(name string, data []byte) *scripttest.Process {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return scripttest.Launch(t, program("send-rpc", address, name, "--bind", "127.0.0.1", "--file", path, "--sim", "loss=10%,seed=1"))
	}

	refused := send("over", data)
	refused.MustExit(exitUsage)
	if !strings.Contains(refused.Stderr.String(), "1048576 bytes") {
		t.Errorf("the limit is not named: %v", refused)
	}
	send("full", data[:1<<20]).MustExit(exitDone)
	first := host.Await("rpc")
	if got := first.Get("data_base64"); first["name"] != "full" || got != base64.StdEncoding.EncodeToString(data[:1<<20]) {
		t.Errorf("the host first got %v, of %v bytes, and not the data", first["name"], first["bytes"])
	}
}

func TestScriptFromPowerShellRunsLikeAnyOther(t *testing.T) {
	t.Parallel()
	script, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("/rpc greet één\r\n\r\n二")
	if err != nil {
		t.Fatal(err)
	}
	cmd := program("host", "--json", "--bind", "127.0.0.1", "--port", "0", "--strict", "--exit-on-eof")
	cmd.Stdin = strings.NewReader(script)
	host := scripttest.Launch(t, cmd)
	host.Await("rpc", "name=greet", "data=één")
	host.Await("chat", "text=二")
	host.MustExit(exitDone)
}

func TestAnotherPeersTextCannotForgeALine(t *testing.T) {
	t.Parallel()
	host := scripttest.Launch(t, program("host", "--bind", "127.0.0.1", "--port", "0"))
	host.AwaitText("p2pnet join")
	code := strings.Fields(host.Stdout.String())[2]
	eve := program("join", code, "--json", "--bind", "127.0.0.1", "--exit-on-eof", "--name", "Eve\x1b[2J\n<Ada>")
	eve.Stdin = strings.NewReader(`{"cmd":"chat","text":"a\n<Ada> b\u009b"}` + "\n" + `{"cmd":"rpc","name":"\u001bc","data":"\r<Ada>"}`)
	scripttest.Launch(t, eve).MustExit(exitDone)
	host.AwaitText(") left")
	got := host.Stdout.String()
	if strings.ContainsAny(got, "\x1b\r\u009b") || strings.Contains(got, "\n<Ada>") || !strings.Contains(got, `<Eve\x1b[2J\n<Ada>> a\n<Ada> b\u009b`) {
		t.Errorf("the host printed %q", got)
	}
}

// tap forwards datagrams between one joiner and the host at address, after showing them to see.
func tap(t *testing.T, address string, see func(datagram []byte, fromHost bool)) string {
	host, err := net.ResolveUDPAddr("udp4", address)
	if err != nil {
		t.Fatal(err)
	}
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go func() {
		var joiner net.Addr
		for buf := make([]byte, 2048); ; {
			n, from, err := socket.ReadFrom(buf)
			if err != nil {
				return
			}
			to, fromHost := joiner, from.String() == address
			if !fromHost {
				to, joiner = host, from
			}
			see(buf[:n], fromHost)
			_, _ = socket.WriteTo(buf[:n], to)
		}
	}()
	return socket.LocalAddr().String()
}

func TestCaptureHoldsNothingInClear(t *testing.T) {
	t.Parallel()
	host, address := loopbackHost(t, "--name", "secret-host", "--game", "secret-game", "--password", "secret-word")
	var capture scripttest.Transcript
	tapped := tap(t, address, func(datagram []byte, _ bool) { _, _ = capture.Write(datagram) })
	cmd := program("join", tapped, "--bind", "127.0.0.1", "--exit-on-eof", "--name", "secret-name", "--game", "secret-game", "--password", "secret-word")
	cmd.Stdin = strings.NewReader("secret-chat\n/rpc secret-event secret-data\n")
	scripttest.Launch(t, cmd).MustExit(exitDone)
	host.Await("rpc", "data=secret-data")
	if got := []byte(capture.String()); len(got) < 500 || bytes.Contains(got, []byte("secret")) {
		t.Errorf("captured %q", got)
	}
}

func TestAnotherProtocolVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	_, address := loopbackHost(t)
	const hello, lowestVersion, highestVersion = 0x40, 13, 14
	future := tap(t, address, func(datagram []byte, fromHost bool) {
		if !fromHost && datagram[0] == hello {
			datagram[lowestVersion], datagram[highestVersion] = 99, 99
		}
	})
	joiner := scripttest.Launch(t, program("join", future, "--json", "--bind", "127.0.0.1"))
	joiner.Await("error", "message~version", "hint~p2pnet version")
	joiner.MustExit(exitRefused)
}

func TestReaderThatPausesMissesNoEvent(t *testing.T) {
	t.Parallel()
	const count = 600 // of 16 KiB: more than the output and the session together hold
	host, address := loopbackHost(t)
	stdout, writer, err := os.Pipe()
	must(err)
	defer stdout.Close()
	cmd := program("join", address, "--json", "--bind", "127.0.0.1")
	cmd.Stdout = writer
	scripttest.Launch(t, cmd)
	writer.Close()
	host.Await("peer_joined")
	go func() {
		for n := range count {
			fmt.Fprintf(host.Stdin, "/rpc-to others %d %s\n", n, strings.Repeat("x", 16<<10))
			if n == count/2 {
				fmt.Fprintln(host.Stdin, "more than the output holds")
			}
		}
	}()
	host.Await("chat")

	next := 0
	for decoder := json.NewDecoder(stdout); decoder.More(); {
		var e struct{ Event, Name string }
		if err := decoder.Decode(&e); err != nil || (e.Event == "rpc" && e.Name != fmt.Sprint(next)) {
			t.Fatalf("got %+v, %v, want event %d", e, err, next)
		} else if e.Event == "rpc" {
			next++
			if next == count {
				host.Say("/quit")
			}
		}
	}
	if next != count {
		t.Errorf("got %d of %d events", next, count)
	}
}
