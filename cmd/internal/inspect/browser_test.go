package inspect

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

// A browser is one tab of headless Chromium, on a machine with no network. It is driven by the DevTools protocol, over a pipe.
type browser struct {
	t       *testing.T
	in      *bufio.Reader
	out     *os.File
	calls   int
	session string

	loaded           bool
	requests, errors []string
}

type params map[string]any

func openBrowser(t *testing.T) *browser {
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
	natlab.Isolated(t, func() { err = cmd.Start() })
	must(t, err)
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		out.Close() // which ends it
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		in.Close()
	})
	must(t, in.SetReadDeadline(time.Now().Add(3*time.Minute)))

	b := &browser{t: t, in: bufio.NewReader(in), out: out}
	target := call[struct{ TargetID string }](b, "Target.createTarget", params{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		call[struct{}](b, domain+".enable", params{})
	}
	call[struct{}](b, "Emulation.setDeviceMetricsOverride", params{"width": 1360, "height": 1000, "deviceScaleFactor": 1, "mobile": false})
	return b
}

type devToolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

// next reads a message, and notes what an event tells.
func (b *browser) next() (m devToolsMessage) {
	text, err := b.in.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = len(b.requests) > 0 // and not the blank page's
	case "Network.requestWillBeSent":
		var p struct{ Request struct{ URL string } }
		must(b.t, json.Unmarshal(m.Params, &p))
		b.requests = append(b.requests, p.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.errors = append(b.errors, string(m.Params))
	}
	return m
}

func call[T any](b *browser, method string, p params) (result T) {
	b.t.Helper()
	b.calls++
	request := params{"id": b.calls, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.out.Write(append(text, 0))
	must(b.t, err)
	m := b.next()
	for m.ID != b.calls {
		m = b.next()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error)
	}
	must(b.t, json.Unmarshal(m.Result, &result))
	return result
}

func (b *browser) open(path string) {
	b.loaded, b.requests = false, nil
	call[struct{}](b, "Page.navigate", params{"url": "file://" + path})
	for !b.loaded {
		b.next()
	}
}

// eval returns the value of some JavaScript, in which $ and $$ find elements as in the console.
func eval[T any](b *browser, script ...string) T {
	b.t.Helper()
	answer := call[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", params{"expression": strings.Join(script, ""), "returnByValue": true, "includeCommandLineAPI": true, "awaitPromise": true})
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// click presses the mouse on an element, at a share of its width.
func (b *browser) click(selector string, share float64) {
	b.t.Helper()
	box := eval[struct{ X, Y, Width, Height float64 }](b, "{ const e = $('", selector, "'); e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }")
	for _, step := range []string{"mousePressed", "mouseReleased"} {
		call[struct{}](b, "Input.dispatchMouseEvent", params{"type": step, "button": "left", "clickCount": 1, "x": box.X + share*box.Width, "y": box.Y + box.Height/2})
	}
}
