package cmd

import (
	"os"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

func (r *runner) openInput() {
	if r.lines != nil {
		return
	}
	keyboard, ok := r.in.(*os.File)
	switch {
	case !ok || !tty.IsTerminal(keyboard):
		r.lines = textio.Stream(r.interruption, r.in)
	case !r.out.Interactive():
		r.lines = textio.Stream(r.interruption, tty.Patient(keyboard))
	default:
		r.out.Logf("%s", ui.Dim("Type to chat. /help lists the commands, and /quit leaves."))
		r.editor = console.Edit(r.out, console.EditorConfig{
			Keyboard:  keyboard,
			Commands:  r.console.Names(),
			Interrupt: r.interrupt,
			EndAtEOF:  r.exitOnEOF,
		})
		r.lines = r.editor.Lines
	}
}

func (r *runner) closeEditor() {
	if r.editor != nil {
		r.editor.Close()
		r.editor = nil
	}
}

// runLine takes what r.lines gave.
func (r *runner) runLine(line textio.Line, open bool) {
	switch {
	case open:
		r.console.Run(line)
	case r.exitOnEOF:
		r.console.Run(textio.Line{Text: "/quit"})
	default:
		r.lines, r.scriptOver = make(chan textio.Line), true // nothing more will come
	}
}

// setStatus shows a few words in front of the prompt, if there is one.
func (r *runner) setStatus(status ui.Text) {
	if r.editor != nil && status == "" {
		r.editor.SetStatus("")
	} else if r.editor != nil {
		r.editor.SetStatus(status + " ")
	}
}

// skipUnreadLines fails the lines of a script that the session did not last for. A program
// may keep its pipe open, or write for ever, so only what comes within a moment counts.
func (r *runner) skipUnreadLines(why error) {
	if keyboard, ok := r.in.(*os.File); r.scriptOver || ok && tty.IsTerminal(keyboard) {
		return
	}
	r.openInput()
	for moment := time.After(100 * time.Millisecond); ; {
		select {
		case line, open := <-r.lines:
			if !open || r.console.Skip(line, why) {
				return
			}
		case <-moment:
			return
		}
	}
}
