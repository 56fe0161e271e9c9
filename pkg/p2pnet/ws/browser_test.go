//go:build !js

package ws

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/p2pnet/p2pnet/internal/browsertest"
	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A mortalListener's connections can die as on a lost link: they stay open, and nothing passes.
type mortalListener struct {
	net.Listener
	accepted, dead atomic.Int32 // the first dead connections are dead
	ended          chan struct{}
}

// kill ends the link of every connection so far, and of the next few.
func (l *mortalListener) kill(next int32) { l.dead.Store(l.accepted.Load() + next) }

func (l *mortalListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return mortalConn{conn, l, l.accepted.Add(1)}, nil
}

type mortalConn struct {
	net.Conn
	listener *mortalListener
	number   int32
}

func (c mortalConn) stall() {
	if c.number <= c.listener.dead.Load() {
		<-c.listener.ended
	}
}

func (c mortalConn) Read(p []byte) (int, error)  { defer c.stall(); return c.Conn.Read(p) }
func (c mortalConn) Write(p []byte) (int, error) { c.stall(); return c.Conn.Write(p) }
func (c mortalConn) Close() error                { c.stall(); return c.Conn.Close() }

// A page is testdata/page in a browser, beside a host.
type page struct {
	*browsertest.Browser
	link *mortalListener
	url  string
	left chan p2pnet.Reason
}

func openPage(t *testing.T) page {
	t.Helper()
	natlab.Need(t, "chromium")
	program := buildWasm(t, "./testdata/page")
	server, routes := NewServer(Config{}), http.NewServeMux()
	var web *httptest.Server
	p := page{left: make(chan p2pnet.Reason, 8)}
	p.Browser = browsertest.Start(t, func() { web = httptest.NewUnstartedServer(routes) })
	p.link, p.url = &mortalListener{Listener: web.Listener, ended: make(chan struct{})}, "ws://"+web.Listener.Addr().String()
	for path, file := range map[string]string{
		"/{$}": "testdata/page/index.html", "/program.wasm": program, "/wasm_exec.js": wasmSupport("wasm_exec.js"),
	} {
		routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	}
	routes.Handle("/host", server)
	routes.HandleFunc("/rude/{kind}", func(w http.ResponseWriter, r *http.Request) {
		conn := must(websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}}))
		kind, data := websocket.MessageBinary, make([]byte, 9000)
		if r.PathValue("kind") == "text" {
			kind, data = websocket.MessageText, []byte("hello")
		}
		_ = conn.Write(r.Context(), kind, data)
		_, _, _ = conn.Read(r.Context())
		_ = conn.CloseNow()
	})
	web.Listener = p.link
	web.Start()
	t.Cleanup(web.Close)
	host(t, server).OnLeave(func(_ p2pnet.Peer, why p2pnet.DisconnectError) { p.left <- why.Reason })
	t.Cleanup(func() { close(p.link.ended) })
	p.Open(web.URL)
	return p
}

func (p page) must(command, url, want string) {
	p.T.Helper()
	got := browsertest.Eval[string](p.Browser, fmt.Sprintf("started.then(() => player(%q, %q))", command, url))
	if !strings.Contains(got, want) {
		p.T.Fatalf("%s %s: got %q, want %q", command, url, got, want)
	}
}

func (p page) join() {
	p.T.Helper()
	p.must("dial", p.url+"/host", "<nil>")
	p.must("join", p.url+"/host", "<nil>")
	p.must("call", "", "100000 bytes from Page <nil>")
}

// mustHold checks how many of the page's sockets are open or opening, and that none threw as it was closed.
func (p page) mustHold(want int) {
	p.T.Helper()
	live := browsertest.Eval[int](p.Browser, "sockets.filter(s => s.readyState < WebSocket.CLOSING).length")
	if thrown := browsertest.Eval[[]string](p.Browser, "thrown"); live != want || len(thrown) > 0 {
		p.T.Fatalf("%d sockets are live, want %d; closing threw %q", live, want, thrown)
	}
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	p := openPage(t)
	for _, test := range []struct {
		name string
		run  func(page)
	}{
		{"a dead link is dialled again", deadLinkIsDialledAgain},
		{"a dead link closes at once", deadLinkClosesAtOnce},
		{"other servers are left", otherServersAreLeft},
	} {
		t.Run(test.name, func(t *testing.T) {
			p.T = t
			browsertest.Eval[int](p.Browser, "sockets.length = thrown.length = 0")
			test.run(p)
		})
	}
}

func deadLinkIsDialledAgain(p page) {
	p.join()
	p.link.kill(1) // so the first redial gets no answer either
	p.must("call", "", "100000 bytes from Page <nil>")
	p.mustHold(1)
	p.must("leave", "", "<nil>")
	p.mustHold(0)
	if reason := <-p.left; reason != p2pnet.ReasonLeft {
		p.T.Errorf("the player left with %s", reason)
	}
}

func deadLinkClosesAtOnce(p page) {
	p.must("dial", p.url+"/host", "<nil>")
	p.link.kill(0)
	start := time.Now()
	p.must("hang up", "", "<nil>")
	if took := time.Since(start); took > 10*time.Second { // the browser itself waits 20 s
		p.T.Errorf("Close took %v", took)
	}
	p.mustHold(0)
}

func otherServersAreLeft(p page) {
	p.must("dial", p.url+"/nothing", "the connection failed")
	p.must("dial", p.url+"/host#fragment", "fragment") // which the browser throws at
	for _, kind := range []string{"text", "long"} {
		p.must("dial", p.url+"/rude/"+kind, "<nil>")
		browsertest.Eval[bool](p.Browser, `new Promise(done => { const s = sockets.at(-1); s.onclose = () => done(true);
			setTimeout(done, s.readyState == WebSocket.CLOSED ? 0 : 10000, false) })`)
		p.must("hang up", "", "<nil>")
		p.mustHold(0)
	}
}
