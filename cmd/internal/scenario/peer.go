package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// A peer plays one script, through any number of kills and restarts.
type peer struct {
	*peerPlan
	run      *run
	log      *logFile
	verdict  verdict
	launcher launcher

	started  chan struct{}
	finished chan struct{} // its script has ended and, if it is waited for, it has exited

	control sync.Mutex // is held for a kill or a launch, since another peer's script may ask for one
	process atomic.Pointer[process]
	exited  atomic.Bool // with the status that its plan expects, if that is not 0
}

func newPeer(r *run, plan *peerPlan) *peer {
	p := &peer{
		peerPlan: plan, run: r, log: &logFile{path: filepath.Join(r.artifacts, plan.name+".log"), began: r.began},
		started: make(chan struct{}), finished: make(chan struct{}),
	}
	p.launcher.peer = p
	return p
}

// fail ends the run, unless that is over already: what fails then is only an effect of the end.
func (p *peer) fail(at step, format string, args ...any) {
	if p.run.ctx.Err() == nil {
		p.verdict.fail(at, fmt.Sprintf(format, args...))
		p.run.abort(errors.New("a peer failed"))
	}
}

// whole stands for the peer itself, where no line of its script is to blame.
func (p *peer) whole() step { return step{place: p.place} }

func (p *peer) play() {
	r := p.run
	if p.after != "" && !r.await(r.named(p.after).finished) || p.role != roleHost && !r.await(r.host.up) {
		return
	}
	p.verdict.note(p.whole(), "before it had started")
	if !r.sleep(p.start) || !p.launch() {
		return
	}
	close(p.started)
	for steps := p.steps; len(steps) > 0; {
		batch := p.consoleLines(steps)
		if batch > 0 && !p.runInConsole(steps[:batch]) || batch == 0 && !p.runStep(steps[0]) {
			return
		}
		steps = steps[max(batch, 1):]
	}
	if p.exec != nil {
		_ = p.process.Load().Stdin.Close()
	}
	if p.awaitExit() {
		close(p.finished)
	}
}

// consoleLines counts the first steps that the peer's console runs by itself. They are sent together, so that
// each follows the last as quickly as in --script. A /wait at their end is ours, since the process may not outlive it.
func (p *peer) consoleLines(steps []step) (count int) {
	for i, s := range steps {
		if !p.hasConsole() || s.kind != stepLine && s.kind != stepWait {
			break
		}
		if s.kind == stepLine {
			count = i + 1
		}
	}
	return count
}

func (p *peer) runInConsole(steps []step) bool {
	process := p.process.Load()
	process.submit(steps)
	for {
		over := isClosed(process.exited)
		next, waiting := process.unanswered()
		switch {
		case p.run.ctx.Err() != nil:
			return false
		case waiting && over:
			p.fail(next, "the line never ran: the peer had exited")
			return false
		case waiting:
			p.verdict.note(next, "on this line")
		case steps[len(steps)-1].leaves:
			return p.run.await(process.exited)
		default:
			return true
		}
		select {
		case <-process.answers:
		case <-process.exited:
		case <-p.run.ctx.Done():
		}
	}
}

func (p *peer) runStep(s step) bool {
	p.verdict.note(s, "on this line")
	p.log.note(s.text)
	subject := p
	if s.peer != "" {
		subject = p.run.named(s.peer)
	}
	if !p.run.await(subject.started) {
		return false
	}
	switch s.kind {
	case stepWait:
		return p.run.sleep(s.duration)
	case stepAfter:
		return p.run.await(subject.finished)
	case stepKill:
		subject.kill()
	case stepRestart:
		return subject.launch()
	case stepSim:
		p.launcher.impair(s.sim)
	case stepLine:
		written := make(chan struct{})
		go func() {
			defer close(written)
			process := p.process.Load()
			if _, err := fmt.Fprintln(process.Stdin, s.text); err != nil && p.run.await(process.exited) {
				p.fail(s, "the program had exited before it was given this line")
			}
		}()
		return p.run.await(written)
	}
	return true
}

func (p *peer) kill() {
	p.control.Lock()
	defer p.control.Unlock()
	p.process.Load().kill()
}

// launch starts the peer's program, in place of one that still runs, and waits until it is in the session or has exited.
func (p *peer) launch() bool {
	p.control.Lock()
	defer p.control.Unlock()
	if old := p.process.Load(); old != nil {
		old.kill()
	}
	if !isClosed(p.started) { // otherwise a script is at a /restart
		p.verdict.note(p.whole(), "before it was in the session")
	}
	process, err := p.launcher.launch()
	if err != nil {
		p.fail(p.whole(), "cannot start: %v", err)
		return false
	}
	p.process.Store(process)
	return p.run.await(process.ready)
}

func (p *peer) awaitExit() bool {
	if p.run.ctx.Err() != nil {
		return false
	}
	if p.wait && !p.exited.Load() {
		p.verdict.note(p.whole(), `before it had exited; "wait: false" is for a program that runs until it is stopped`)
		if !p.run.await(p.process.Load().exited) {
			return false
		}
	}
	p.verdict.note(p.whole(), "")
	return true
}

// cutShort judges the peer of a run that was aborted.
func (p *peer) cutShort(timedOut bool) {
	at, doing := p.verdict.current()
	process := p.process.Load()
	switch {
	case timedOut && doing != "":
		p.verdict.fail(at, p.run.timeoutMessage(doing))
	case !isClosed(p.finished), doing != "", p.exit != 0 && !p.exited.Load():
		p.verdict.stop()
	case !p.hasConsole() && !isClosed(process.exited): // its exit status would have been its result
		p.verdict.stop()
	}
}

// stop asks the peer to exit, and kills it if that takes too long or hurried ends.
func (p *peer) stop(hurried context.Context) {
	process := p.process.Load()
	if process == nil {
		return
	}
	patience, cancel := context.WithTimeout(hurried, exitPatience)
	defer cancel()
	judged := p.run.ctx.Err() == nil // after a run that went well, one failure must not hide the next
	running := process.terminate(patience)
	switch killed := process.killed.Load(); {
	case !judged:
	case running && p.exec == nil && !killed && !p.accepts(process):
		p.verdict.fail(p.whole(), process.describeExit())
	case running && p.exec == nil && killed && !p.hasConsole():
		p.verdict.fail(p.whole(), fmt.Sprintf("it gave no result within %v of being stopped", exitPatience))
	case p.exit != 0 && !p.exited.Load():
		p.verdict.fail(p.whole(), fmt.Sprintf("it never exited with status %d", p.exit))
	}
}

// accepts notes the status of a process that has exited, and reports whether the plan allows it.
func (p *peer) accepts(process *process) bool {
	status := process.state.ExitCode()
	if status == p.exit && status != 0 {
		p.exited.Store(true)
	}
	return status == 0 || status == p.exit
}

func (p *peer) close() {
	p.launcher.close()
	p.log.close()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
