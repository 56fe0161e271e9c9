package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxCommand      = 8 << 20 // bytes, as for a line of the pipe
	maxWaiting      = 4096
	maxWaitingBytes = 64 << 20
)

// checkCommand refuses plain text too, which the console would say to everyone as chat.
func checkCommand(line string) error {
	switch {
	case len(line) > maxCommand:
		return fmt.Errorf("%w: a command may have %d bytes", p2pnet.ErrTooLarge, maxCommand)
	case strings.HasPrefix(line, "/"):
		return nil
	case !json.Valid([]byte(line)):
		return BadJSON(json.Unmarshal([]byte(line), new(json.RawMessage)))
	case line[0] != '{':
		return BadJSON(errors.New("a command is an object"))
	}
	return nil
}

// A commandQueue holds the commands that have not had their turn. It is safe from any goroutine.
type commandQueue struct {
	mu     sync.Mutex
	lines  []string
	bytes  int
	sealed bool
}

func (q *commandQueue) put(line string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.sealed:
		return ErrEnded
	case len(q.lines) >= maxWaiting || q.bytes+len(line) > maxWaitingBytes:
		return fmt.Errorf("%w: %d commands, with %d bytes, wait for their turn", p2pnet.ErrQueueFull, len(q.lines), q.bytes)
	}
	q.lines, q.bytes = append(q.lines, line), q.bytes+len(line)
	return nil
}

func (q *commandQueue) take() (r command.Request, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		return r, false
	}
	r.Line, q.lines[0] = q.lines[0], ""
	q.lines, q.bytes = q.lines[1:], q.bytes-len(r.Line)
	return r, true
}

// takeAll is take as an iterator.
func (q *commandQueue) takeAll(yield func(command.Request) bool) {
	for {
		if r, ok := q.take(); !ok || !yield(r) {
			return
		}
	}
}

func (q *commandQueue) count() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.lines)
}

// seal refuses all further commands.
func (q *commandQueue) seal() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sealed = true
}
