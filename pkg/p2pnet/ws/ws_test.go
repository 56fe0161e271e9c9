//go:build !js

package ws

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var measure = p2pnet.NewCall[[]byte, string]("measure")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, s *p2pnet.Session) *p2pnet.Session {
	t.Helper()
	sessiontest.FailOnPanic(t, s)
	err := measure.Handle(s, func(from p2pnet.PeerID, data []byte) (string, error) {
		peer, _ := s.Peer(from)
		return fmt.Sprint(len(data), " bytes from ", peer.Name), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Run(context.Background()) }()
	t.Cleanup(func() { s.Close() })
	return s
}

func host(t *testing.T, server *Server) *p2pnet.Session {
	t.Helper()
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0"}))
	if err := s.AddTransport(server); err != nil {
		t.Fatal(err)
	}
	return run(t, s)
}

func join(t *testing.T, url string, config Config) *p2pnet.Session {
	t.Helper()
	conn := must(Dial(t.Context(), url, config))
	return run(t, must(p2pnet.Join(t.Context(), url, p2pnet.Config{Name: "Web", Transports: []net.PacketConn{conn}})))
}

func mustCall(t *testing.T, from *p2pnet.Session, to p2pnet.PeerID) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got, err := measure.Do(ctx, from, to, make([]byte, 300_000)); err != nil || got != "300000 bytes from "+from.Name() {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestUDPAndWebSocketPlayersShareASession(t *testing.T) {
	server := must(Listen("127.0.0.1:0", Config{}))
	h := host(t, server)
	udp := run(t, must(p2pnet.Join(t.Context(), h.Code(), p2pnet.Config{Name: "Udp", Listen: "127.0.0.1:0"})))
	web := join(t, server.LocalAddr().String()+"/any/path", Config{})
	mustCall(t, web, udp.ID())
	mustCall(t, udp, web.ID())
	if a, b := udp.Stats()[0].Via, web.Stats()[0].Via; a != p2pnet.ViaDirect || b != p2pnet.ViaWebSocket {
		t.Errorf("connected via %s and %s", a, b)
	}
	h.Close()
	<-web.Done()
	if end, _ := errors.AsType[*p2pnet.DisconnectError](web.Err()); end.Reason != p2pnet.ReasonEnded {
		t.Errorf("the goodbye was lost: %v", web.Err())
	}
}

func TestSecureServerIsVerified(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // for its certificate
	lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	server := must(Listen("127.0.0.1:0", Config{TLS: &tls.Config{Certificates: lender.TLS.Certificates}}))
	h, url := host(t, server), server.LocalAddr().String()

	if _, err := Dial(t.Context(), url, Config{}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	mustCall(t, join(t, url, Config{TLS: &tls.Config{RootCAs: roots}}), h.ID())
}

func TestBrokenConnectionIsDialledAgain(t *testing.T) {
	server := NewServer(Config{})
	web := httptest.NewUnstartedServer(server)
	upgraded := make(chan net.Conn, 10)
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateHijacked {
			upgraded <- conn
		}
	}
	web.Start()
	defer web.Close()
	h := host(t, server)
	guest := join(t, "ws://"+web.Listener.Addr().String(), Config{})
	for range 2 {
		(<-upgraded).Close()
		mustCall(t, guest, h.ID())
	}
}

func TestDialNamesWhatIsWrong(t *testing.T) {
	for _, url := range []string{"http://127.0.0.1", "ws://", "ws://127.0.0.1:port"} {
		if _, err := Dial(t.Context(), url, Config{}); !errors.Is(err, p2pnet.ErrBadTarget) {
			t.Errorf("%s: %v", url, err)
		}
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = must(websocket.Accept(w, r, nil)).CloseNow()
	}))
	defer other.Close()
	if _, err := Dial(t.Context(), "ws://"+other.Listener.Addr().String(), Config{}); err == nil || !strings.Contains(err.Error(), "not a p2pnet host") {
		t.Errorf("another program's server: %v", err)
	}
}

func TestServerKeepsItsLimits(t *testing.T) {
	server := must(Listen("127.0.0.1:0", Config{MaxConns: 1, Origins: []string{"game.test"}}))
	defer server.Close()
	dial := func(origin string) (*websocket.Conn, int) {
		conn, response, _ := websocket.Dial(t.Context(), server.LocalAddr().String(),
			&websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://" + origin}}})
		return conn, response.StatusCode
	}
	conn, status := dial("game.test")
	if conn == nil {
		t.Fatalf("the game's own page got %d", status)
	}
	if _, status := dial("game.test"); status != http.StatusServiceUnavailable {
		t.Errorf("one connection too many got %d", status)
	}
	_ = conn.Write(t.Context(), websocket.MessageBinary, make([]byte, 9000))
	if _, _, err := conn.Read(t.Context()); err == nil {
		t.Error("an oversized message left the connection open")
	}
	for status = http.StatusServiceUnavailable; status == http.StatusServiceUnavailable; {
		_, status = dial("other.test")
	}
	if status != http.StatusForbidden {
		t.Errorf("another page got %d", status)
	}
}

func TestReadFollowsDeadlineAndClose(t *testing.T) {
	server := NewServer(Config{})
	var reading sync.WaitGroup
	for _, step := range []struct {
		interrupt func() error
		want      error
	}{
		{func() error { return server.SetDeadline(time.Now()) }, os.ErrDeadlineExceeded},
		{server.Close, net.ErrClosed},
	} {
		_ = server.SetDeadline(time.Time{})
		reading.Go(func() {
			if _, _, err := server.ReadFrom(nil); !errors.Is(err, step.want) {
				t.Errorf("got %v, want %v", err, step.want)
			}
		})
		_ = step.interrupt()
		reading.Wait()
	}
}

func TestWebAssemblyPlayerJoinsUnderNode(t *testing.T) {
	t.Parallel()
	// Node has had WebSocket since 20.10, at first behind this flag.
	node := []string{"--experimental-websocket"}
	if exec.Command("node", "-e", "WebSocket").Run() == nil {
		node = nil
	} else if exec.Command("node", node[0], "-e", "WebSocket").Run() != nil {
		t.Skip("needs Node.js 20.10 or later")
	}
	program := buildWasm(t, "./testdata/player")

	server := must(Listen("127.0.0.1:0", Config{}))
	left := make(chan p2pnet.Reason, 1)
	host(t, server).OnLeave(func(_ p2pnet.Peer, why p2pnet.DisconnectError) { left <- why.Reason })
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	player := exec.CommandContext(ctx, "node",
		append(node, wasmSupport("wasm_exec_node.js"), program, server.LocalAddr().String())...)
	player.Env = []string{} // WebAssembly has little room for an environment
	if out, err := player.CombinedOutput(); err != nil || !strings.Contains(string(out), "100000 bytes from wasm <nil>") {
		t.Fatalf("%v\n%s", err, out)
	}
	if reason := <-left; reason != p2pnet.ReasonLeft {
		t.Errorf("the player left with %s", reason)
	}
}

func buildWasm(t *testing.T, dir string) (program string) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a program for WebAssembly")
	}
	program = filepath.Join(t.TempDir(), "program.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, dir)
	build.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// wasmSupport returns the path of one of Go's scripts for WebAssembly.
func wasmSupport(script string) string {
	goroot := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	return filepath.Join(goroot, "lib", "wasm", script)
}
