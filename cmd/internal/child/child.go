// Package child runs a program so that neither it nor what it starts is left behind.
package child

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	maxLine = 64 << 10 // a longer line of output is passed on in pieces
	// outputPatience is how long the pipes are read after the exit, if a program that got away still holds them.
	outputPatience = 2 * time.Second
)

// A Process is a running program and its descendants. Its methods are safe from any goroutine.
type Process struct {
	Stdin io.WriteCloser

	cmd     *exec.Cmd
	pipes   []*os.File
	reading sync.WaitGroup

	mu    sync.Mutex
	group *group // nil once it has ended, since its id may then be another's
}

// Start runs cmd, and passes each line of its output, which is only borrowed, to stdout or stderr. Call Wait.
func Start(cmd *exec.Cmd, stdout, stderr func(line []byte)) (*Process, error) {
	p := &Process{cmd: cmd}
	outPipe, err := p.pipe(stdout)
	if err != nil {
		return nil, err
	}
	defer outPipe.Close()
	errPipe, err := p.pipe(stderr)
	if err != nil {
		return nil, err
	}
	defer errPipe.Close()
	cmd.Stdout, cmd.Stderr = outPipe, errPipe
	if p.Stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if p.group, err = startGroup(cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// pipe is our own, because exec's would make Wait wait for every descendant that has inherited it.
func (p *Process) pipe(deliver func([]byte)) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.pipes = append(p.pipes, r)
	p.reading.Go(func() {
		defer r.Close()
		for lines := bufio.NewReaderSize(r, maxLine); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			deliver(line)
		}
	})
	return w, nil
}

// Wait waits for the program's exit, kills its descendants, and returns once all output has been passed on.
func (p *Process) Wait() *os.ProcessState {
	_ = p.cmd.Wait() // the state tells
	p.mu.Lock()
	p.group.close()
	p.group = nil
	p.mu.Unlock()
	for _, pipe := range p.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(outputPatience)) // it may be closed already
	}
	p.reading.Wait()
	return p.cmd.ProcessState
}

// Terminate asks the program and its descendants to exit.
func (p *Process) Terminate() { p.signal((*group).terminate) }

// Kill ends them at once, as a crash would.
func (p *Process) Kill() { p.signal((*group).kill) }

func (p *Process) signal(send func(*group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		send(p.group)
	}
}
