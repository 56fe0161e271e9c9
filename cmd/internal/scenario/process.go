package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/p2pnet/p2pnet/cmd/internal/bots"
	"github.com/p2pnet/p2pnet/cmd/internal/child"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A process is one launch of a peer's program. It follows the output, and fails the peer if the program does.
type process struct {
	*child.Process
	peer *peer

	ready     chan struct{} // it is in the session, or never will be
	markReady func()
	exited    chan struct{}
	state     *os.ProcessState // once it has exited
	killed    atomic.Bool
	stopping  atomic.Bool

	answers chan struct{} // has a token after a line has finished
	id      p2pnet.PeerID // only the reader of stdout uses it

	mu        sync.Mutex
	sent      []step // its console numbers them from 1
	answered  int
	lastWords string // the line of output that best explains a failure
	spokeUp   bool   // lastWords is an error, and ordinary output does not replace it
}

func startProcess(owner *peer, cmd *exec.Cmd) (_ *process, err error) {
	p := &process{peer: owner, ready: make(chan struct{}), exited: make(chan struct{}), answers: make(chan struct{}, 1)}
	p.markReady = sync.OnceFunc(func() { close(p.ready) })
	cmd.Dir = owner.run.dir
	owner.log.note(fmt.Sprintf("starting %q", cmd.Args))
	if p.Process, err = child.Start(cmd, p.stdout, p.stderr); err != nil {
		return nil, err
	}
	go func() {
		defer p.markReady()
		defer close(p.exited)
		p.state = p.Wait()
		owner.log.note(p.state.String())
		if !p.killed.Load() && !p.stopping.Load() && !owner.accepts(p) {
			at, _ := owner.verdict.current()
			owner.fail(at, "%s", p.describeExit())
		}
	}()
	return p, nil
}

func (p *process) describeExit() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	how := fmt.Sprint("it exited with status ", p.state.ExitCode())
	if !p.state.Exited() {
		how = fmt.Sprint("it was ended by a ", p.state)
	}
	if p.lastWords == "" {
		return how
	}
	return how + ": " + p.lastWords
}

func (p *process) kill() {
	if !isClosed(p.exited) {
		p.killed.Store(true)
		p.Kill()
		<-p.exited
	}
}

// terminate returns once the process is gone, and reports whether it was still running.
func (p *process) terminate(patience context.Context) bool {
	if isClosed(p.exited) {
		return false
	}
	p.stopping.Store(true)
	p.Terminate()
	select {
	case <-p.exited:
	case <-patience.Done():
		p.kill()
	}
	return true
}

// submit does not wait for the console to read the lines.
func (p *process) submit(steps []step) {
	var text strings.Builder
	for _, s := range steps {
		text.WriteString(s.text + "\n")
	}
	p.mu.Lock()
	p.sent = append(p.sent, steps...)
	p.mu.Unlock()
	go func() { _, _ = io.WriteString(p.Stdin, text.String()) }() // if it has exited, the lines stay unanswered
}

// unanswered returns the line that the console is at, if any.
func (p *process) unanswered() (step, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answered == len(p.sent) {
		return step{}, false
	}
	return p.sent[p.answered], true
}

func (p *process) stderr(line []byte) {
	p.peer.log.write(line)
	if p.peer.exec != nil {
		p.remember(string(line), true)
	} else if p.peer.role == roleBots && bots.SaysJoined(string(line)) {
		p.markReady()
	} else if text := string(line); strings.HasPrefix(text, "panic: ") || strings.HasPrefix(text, "fatal error: ") {
		p.remember(text, true)
	}
}

func (p *process) remember(words string, isError bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if words = strings.TrimSpace(words); words != "" && (isError || !p.spokeUp) {
		p.lastWords, p.spokeUp = fmt.Sprintf("%.300s", words), isError
	}
}

// news has the members that a scenario reads from the events of our own commands.
type news struct {
	Event   string         `json:"event"`
	Address netip.AddrPort `json:"address"`
	Code    string         `json:"code"`
	Peer    p2pnet.PeerID  `json:"peer"`
	Host    p2pnet.PeerID  `json:"host"`
	Message string         `json:"message"`
	events.ScriptLine
}

func (p *process) stdout(line []byte) {
	p.peer.log.write(line)
	if p.peer.exec != nil {
		p.remember(string(line), false)
		return
	}
	var n news
	if json.Unmarshal(line, &n) != nil { // a piece of a long event, or one whose members mean something else
		return
	}
	switch n.Event {
	case "listening":
		p.id = n.Peer
		p.peer.run.host.set(p.peer, n.Address)
	case "connected":
		p.id = n.Peer
	case "host_changed":
		if invite, err := joincode.Parse(n.Code); err == nil && n.Host == p.id && len(invite.Addrs) > 0 {
			p.peer.run.host.set(p.peer, invite.Addrs[0])
		}
	case "synced", "reply", "lost":
		p.markReady()
	case "script_line":
		p.lineFinished(n.ScriptLine)
	case "error":
		p.remember(n.Message, true)
	}
}

func (p *process) lineFinished(e events.ScriptLine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case e.Line < 1 || e.Line > len(p.sent):
	case e.Error != "":
		p.peer.fail(p.sent[e.Line-1], "%s", e.Error)
	default:
		p.answered = e.Line
		select {
		case p.answers <- struct{}{}:
		default:
		}
	}
}
