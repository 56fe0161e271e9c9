// Package browsertest lets tests drive a real browser.
package browsertest

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
)

// A Browser is one tab of headless Chromium, on a machine with no network. It is driven by the DevTools protocol, over a pipe.
type Browser struct {
	T *testing.T
	// Requests are the URLs that the page has asked for, and Errors what it has thrown or logged.
	Requests, Errors []string

	in      *bufio.Reader
	inPipe  *os.File
	out     *os.File
	calls   int
	session string
	loaded  bool
}

// Params are the parameters of a DevTools method.
type Params map[string]any

// Start opens a browser, or skips the test. It calls listen on the browser's machine, to open what a page may reach.
func Start(t *testing.T, listen func()) *Browser {
	natlab.Need(t, "chromium")
	theirIn, out, err := os.Pipe()
	must(t, err)
	in, theirOut, err := os.Pipe()
	must(t, err)
	// Its helper processes may still write to the profile after it has gone, which would fail t.TempDir's cleanup.
	profile, err := os.MkdirTemp("", "p2pnet-chromium")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	// The namespace takes root, as which Chromium starts only without its sandbox.
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu",
		"--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync")
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	natlab.Isolated(t, func() {
		listen()
		err = cmd.Start()
	})
	must(t, err)
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		out.Close() // which ends it
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		in.Close()
	})

	b := &Browser{T: t, in: bufio.NewReader(in), inPipe: in, out: out}
	target := Call[struct{ TargetID string }](b, "Target.createTarget", Params{"url": "about:blank"})
	b.session = Call[struct{ SessionID string }](b, "Target.attachToTarget", Params{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		Call[struct{}](b, domain+".enable", Params{})
	}
	Call[struct{}](b, "Emulation.setDeviceMetricsOverride", Params{"width": 1360, "height": 1000, "deviceScaleFactor": 1, "mobile": false})
	return b
}

type devToolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

// next reads a message, and notes what an event tells.
func (b *Browser) next() (m devToolsMessage) {
	text, err := b.in.ReadBytes(0)
	must(b.T, err)
	must(b.T, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = len(b.Requests) > 0 // and not the blank page's
	case "Network.requestWillBeSent":
		var p struct{ Request struct{ URL string } }
		must(b.T, json.Unmarshal(m.Params, &p))
		b.Requests = append(b.Requests, p.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.Errors = append(b.Errors, string(m.Params))
	}
	return m
}

// Call runs a DevTools method.
func Call[T any](b *Browser, method string, p Params) (result T) {
	b.T.Helper()
	must(b.T, b.inPipe.SetReadDeadline(time.Now().Add(3*time.Minute)))
	b.calls++
	request := Params{"id": b.calls, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.T, err)
	_, err = b.out.Write(append(text, 0))
	must(b.T, err)
	m := b.next()
	for m.ID != b.calls {
		m = b.next()
	}
	if m.Error != nil {
		b.T.Fatalf("%s: %s", method, m.Error)
	}
	must(b.T, json.Unmarshal(m.Result, &result))
	return result
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.loaded, b.Requests = false, nil
	Call[struct{}](b, "Page.navigate", Params{"url": url})
	for !b.loaded {
		b.next()
	}
}

// Eval returns the value of some JavaScript, in which $ and $$ find elements as in the console.
func Eval[T any](b *Browser, script ...string) T {
	b.T.Helper()
	answer := Call[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", Params{"expression": strings.Join(script, ""), "returnByValue": true, "includeCommandLineAPI": true, "awaitPromise": true})
	if answer.ExceptionDetails != nil {
		b.T.Fatalf("%s: %s", script, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// Click presses the mouse on an element, at a share of its width.
func (b *Browser) Click(selector string, share float64) {
	b.T.Helper()
	box := Eval[struct{ X, Y, Width, Height float64 }](b, "{ const e = $('", selector, "'); e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }")
	for _, step := range []string{"mousePressed", "mouseReleased"} {
		Call[struct{}](b, "Input.dispatchMouseEvent", Params{"type": step, "button": "left", "clickCount": 1, "x": box.X + share*box.Width, "y": box.Y + box.Height/2})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
