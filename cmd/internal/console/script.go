package console

import (
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
)

// A Script is the lines that a console runs before those of stdin.
type Script struct {
	name string
	file *os.File // nil if the script is stdin
}

// OpenScript opens the file that --script names, where "-" is stdin.
func OpenScript(path string) (*Script, error) {
	if path == "-" {
		return &Script{name: "stdin"}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, problem.Usagef("cannot read the script: %w", err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close()
		return nil, problem.Usagef("cannot read the script: %s is a folder", path)
	}
	return &Script{name: path, file: file}, nil
}

// Close closes the file.
func (s *Script) Close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

func (s *Script) lines(stdin io.Reader) iter.Seq[textio.Line] {
	if s.file == nil {
		return ScriptLines(stdin)
	}
	return ScriptLines(s.file)
}

func (s *Script) origin(line textio.Line) string {
	return fmt.Sprintf("%s: line %d", s.name, line.Number)
}

// ScriptLines yields the lines of a script that are left without comments and the blanks around them.
func ScriptLines(r io.Reader) iter.Seq[textio.Line] {
	return func(yield func(textio.Line) bool) {
		for line := range textio.Lines(r) {
			line.Text = strings.TrimSpace(cutComment(strings.TrimSpace(line.Text)))
			if (line.Text != "" || line.Err != nil) && !yield(line) {
				return
			}
		}
	}
}

// cutComment ends a line at a # that starts it, or that stands alone outside double quotes. So #ff0000 stays a value.
func cutComment(line string) string {
	var quoted, escaped, afterBlank bool
	for i, c := range line {
		switch {
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case c == '\\':
			escaped = quoted
		case c == '#' && i == 0, c == '#' && !quoted && afterBlank && endsWord(line[i+1:]):
			return line[:i]
		}
		afterBlank = unicode.IsSpace(c)
	}
	return line
}

func endsWord(rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	return rest == "" || unicode.IsSpace(next)
}
