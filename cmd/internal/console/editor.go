package console

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

const (
	prompt   = "> "
	eraseRow = "\r\x1b[K"

	// Typing goes on during a /wait, so that Ctrl-C is still heard.
	typeAhead = 4096
)

// An Editor reads lines from a terminal, with history and completion. The line
// being typed has the last row, below whatever is printed, and scrolls sideways.
type Editor struct {
	// Lines is closed when the input ends.
	Lines <-chan textio.Line

	config EditorConfig
	out    *ui.Output

	mu     sync.Mutex
	line   typedLine
	status string
	cooked *term.State // nil unless the keyboard is in raw mode
	closed bool
}

// EditorConfig is what an Editor works with.
type EditorConfig struct {
	Keyboard  *os.File
	Commands  []string // for Tab to complete
	Interrupt func()   // called at Ctrl-C
	EndAtEOF  bool     // Ctrl-D ends the input
}

// Edit starts an editor, through which out prints until Close.
func Edit(out *ui.Output, config EditorConfig) *Editor {
	lines := make(chan textio.Line, typeAhead)
	e := &Editor{Lines: lines, config: config, out: out, line: typedLine{commands: config.Commands}}
	out.Through(e)
	go e.run(lines)
	return e
}

// Close restores the terminal.
func (e *Editor) Close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.leaveRawMode()
	e.out.Through(nil)
}

// SetStatus shows a few words in front of the prompt.
func (e *Editor) SetStatus(status ui.Text) {
	columns, _ := e.out.Size()
	text := status.Cut(columns / 2).Plain()
	e.mu.Lock()
	defer e.mu.Unlock()
	if text != e.status {
		e.status = text
		e.draw("")
	}
}

// Write prints whole lines above the one being typed.
func (e *Editor) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.draw(string(p))
	return len(p), nil
}

// draw prints lines, and then the prompt.
func (e *Editor) draw(lines string) {
	if e.cooked == nil {
		fmt.Fprint(e.out.Screen(), lines)
		return
	}
	columns, _ := e.out.Size()
	left, right := e.line.window(columns - 1 - displaywidth.String(e.status+prompt))
	frame := eraseRow + strings.ReplaceAll(lines, "\n", "\r\n") + e.status + prompt + left + right
	if width := displaywidth.String(right); width > 0 {
		frame += fmt.Sprintf("\x1b[%dD", width)
	}
	fmt.Fprint(e.out.Screen(), frame)
}

func (e *Editor) run(lines chan<- textio.Line) {
	defer close(lines)
	defer e.leaveRawMode()
	keys := bufio.NewReader(tty.ForegroundReader(e.config.Keyboard))
	for number := 1; e.enterRawMode(); {
		key, err := readKey(keys)
		if err != nil {
			return
		}
		switch text := e.press(key, keys.Buffered() > 0); {
		case key == keyInterrupt:
			e.config.Interrupt()
			return
		case key == keySuspend:
			e.leaveRawMode()
			tty.Suspend()
		case key == keyEOF && text == "" && e.config.EndAtEOF:
			return
		case key == keyEOF && text == "":
			e.out.Logf("%s", ui.Dim("/quit or Ctrl-C leaves the session."))
		case isEnter(key) && strings.TrimSpace(text) != "":
			lines <- textio.Line{Number: number, Text: text}
			number++
		}
	}
}

func isEnter(key rune) bool { return key == '\r' || key == '\n' }

// press returns the line as it was before the key. While more keys wait, as in a paste, nothing is drawn.
func (e *Editor) press(key rune, more bool) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := e.line.text()
	switch {
	case e.closed:
	case isEnter(key) && strings.HasPrefix(text, "/"): // chat comes back by itself, with its sender
		e.draw(prompt + e.line.enter() + "\n")
	case isEnter(key):
		e.line.enter()
		e.draw("")
	case key == keyClear:
		e.draw("\x1b[H\x1b[2J")
	default:
		e.line.press(key)
		if !more {
			e.draw("")
		}
	}
	return text
}

// enterRawMode waits until this process may use the terminal, and reports whether editing can go on.
func (e *Editor) enterRawMode() bool {
	tty.AwaitForeground(e.config.Keyboard)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked == nil && !e.closed {
		e.cooked, _ = term.MakeRaw(int(e.config.Keyboard.Fd())) // nil if the terminal is gone
		e.draw("")
	}
	return e.cooked != nil
}

func (e *Editor) leaveRawMode() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked != nil {
		fmt.Fprint(e.out.Screen(), eraseRow)
		_ = term.Restore(int(e.config.Keyboard.Fd()), e.cooked) // it fails only if the terminal is gone
		e.cooked = nil
	}
}
