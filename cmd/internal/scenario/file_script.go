package scenario

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/yamlfile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

type stepKind int

const (
	stepLine stepKind = iota // for the peer's console, or its stdin
	stepWait
	stepAfter
	stepKill
	stepRestart
	stepSim // for an exec's proxy
)

// A step is one line of a script.
type step struct {
	place
	text string
	kind stepKind

	leaves   bool // it is /quit or /end
	duration time.Duration
	peer     string // whom it is about, if not the script's own peer
	sim      netsim.Schedule
}

// readScript takes a list of lines, a block of them, or the name of a file.
func (r *reader) readScript(p *peerPlan, e entry) error {
	node := e.value
	if node.Kind == yaml.ScalarNode && node.Value != "" && node.Style != yaml.LiteralStyle && !strings.Contains(node.Value, "\n") {
		return r.readScriptFile(p, e)
	}
	var previous *yaml.Node
	for _, item := range yamlfile.Items(node) {
		item = yamlfile.Dealias(item)
		at, numbered := r.at(item), item.Style == yaml.LiteralStyle
		switch {
		case item.Kind != yaml.ScalarNode:
			return at.mistake(`expected one line of a script; it needs quotes if it has ": " in it, or starts with { or [`)
		case item.Style == yaml.FoldedStyle && item == node:
			return at.mistake("> joins the lines of the script into one; use | instead")
		case cutAtComma(previous, item):
			return at.mistake("inside brackets, a line with a comma needs quotes: %.40s,%.40s", previous.Value, item.Value)
		}
		if _, err := yamlfile.Scalars(item); err != nil {
			return err
		}
		if err := r.readLines(p, strings.NewReader(item.Value), at, numbered); err != nil {
			return err
		}
		previous = item
	}
	return nil
}

// cutAtComma notices [/sim delay=9ms,loss=2%], whose second half would be sent as chat.
func cutAtComma(first, second *yaml.Node) bool {
	return first != nil && first.Style == 0 && second.Style == 0 && strings.HasPrefix(first.Value, "/") && !strings.HasPrefix(second.Value, "/") &&
		first.Line == second.Line && second.Column == first.Column+utf8.RuneCountInString(first.Value)+1
}

func (r *reader) readScriptFile(p *peerPlan, e entry) error {
	path := e.value.Value
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.plan.path), path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return e.mistake("there is no script file %.200q; to give lines here, write a list", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return e.mistake("%v", err)
	}
	defer file.Close()
	if err := r.spend(e.place, int(min(info.Size(), maxText+1))); err != nil {
		return err
	}
	return r.readLines(p, file, place{file: path}, true)
}

// readLines adds the lines of text. If they are numbered, the first is the one after start.
func (r *reader) readLines(p *peerPlan, text io.Reader, start place, numbered bool) error {
	if err := r.spend(start, 0); err != nil {
		return err
	}
	for line := range console.ScriptLines(text) {
		s := step{place: start, text: line.Text}
		if numbered {
			s.line += line.Number
		}
		if err := r.spend(s.place, len(s.text)); err != nil {
			return err
		}
		err := line.Err
		if err == nil {
			err = r.classify(p, &s)
		}
		if err == nil && p.down && (s.kind == stepLine || s.kind == stepSim || s.kind == stepKill && s.peer == "") {
			err = errors.New("the peer is not running here, so this line needs a /restart before it")
		}
		if err != nil {
			return s.mistake("%v", err)
		}
		p.steps = append(p.steps, s)
		if s.kind == stepRestart && s.peer == "" {
			p.restarts, p.down = true, false
		} else if s.leaves || s.kind == stepKill && s.peer == "" {
			p.down = true
		}
	}
	return nil
}

func (r *reader) classify(p *peerPlan, s *step) (err error) {
	end := strings.IndexFunc(s.text+" ", unicode.IsSpace)
	switch word, rest := strings.ToLower(s.text[:end]), strings.Trim(strings.TrimSpace(s.text[end:]), `"'`); {
	case word == "/kill", word == "/restart":
		s.kind = map[string]stepKind{"/kill": stepKill, "/restart": stepRestart}[word]
		if !strings.EqualFold(rest, p.name) {
			s.peer = rest
		}
	case word == "/after":
		s.kind, s.peer = stepAfter, rest
		if rest == "" || strings.EqualFold(rest, p.name) {
			err = errors.New("/after needs the name of another peer")
		}
	case word == "/wait":
		s.kind = stepWait
		s.duration, err = parseDuration(rest)
	case p.hasConsole():
		var command string
		command, err = r.checkLine(s.text)
		s.leaves = command == "quit" || command == "end"
	case p.exec == nil:
		err = errors.New(string(p.role) + " has no console, so its script takes only /wait, /after, /kill and /restart")
	case word == "/sim":
		s.kind = stepSim
		s.sim, err = netsim.ParseSchedule(rest)
	}
	return err
}
