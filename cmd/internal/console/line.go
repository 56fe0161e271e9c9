package console

import (
	"bufio"
	"slices"
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

// Keys, by their control codes. readKey maps the arrows and other special keys onto these.
const (
	keyHome       = 'A' - '@'
	keyLeft       = 'B' - '@'
	keyInterrupt  = 'C' - '@'
	keyEOF        = 'D' - '@'
	keyEnd        = 'E' - '@'
	keyRight      = 'F' - '@'
	keyEraseRight = 'K' - '@'
	keyClear      = 'L' - '@'
	keyDown       = 'N' - '@'
	keyUp         = 'P' - '@'
	keyEraseLeft  = 'U' - '@'
	keyEraseWord  = 'W' - '@'
	keySuspend    = 'Z' - '@'
	keyEscape     = 0x1b
	keyBackspace  = 0x7f

	keyDelete    = -1
	keyWordLeft  = -2
	keyWordRight = -3
)

var escapeSequences = map[string]rune{
	"A": keyUp, "B": keyDown, "C": keyRight, "D": keyLeft, "3~": keyDelete,
	"H": keyHome, "1~": keyHome, "7~": keyHome, "F": keyEnd, "4~": keyEnd, "8~": keyEnd,
	"1;3C": keyWordRight, "1;5C": keyWordRight, "1;3D": keyWordLeft, "1;5D": keyWordLeft,
}

// readKey returns 0 for a key that means nothing here.
func readKey(keys *bufio.Reader) (rune, error) {
	key, _, err := keys.ReadRune()
	// A terminal sends a sequence in one piece, so a lone escape is the key itself.
	if key != keyEscape || keys.Buffered() == 0 {
		return key, err
	}
	if key, _, err = keys.ReadRune(); key != '[' && key != 'O' {
		return map[rune]rune{'b': keyWordLeft, 'f': keyWordRight, keyBackspace: keyEraseWord}[key], err
	}
	for sequence := ""; len(sequence) < 16; {
		c, err := keys.ReadByte()
		sequence += string(c)
		if err != nil || c >= '@' {
			return escapeSequences[sequence], err
		}
	}
	return 0, nil
}

const (
	longestTyped = 64 << 10
	recallDepth  = 500
)

// A typedLine is the line being edited. The editor in golang.org/x/term cannot do this job: it takes
// every rune for one column and one character, which garbles Chinese, Japanese, Korean, accents and
// emoji; it stops at 4,096 runes; it reports Ctrl-C as it does Ctrl-D; and it ignores Ctrl-Z.
type typedLine struct {
	before, after string // the text on each side of the cursor

	commands []string // for Tab
	recall   []string // earlier lines, the oldest first
	back     int      // how many lines up from the draft
	draft    string
}

func (l *typedLine) text() string { return l.before + l.after }

func (l *typedLine) moveTo(cursor int) {
	text := l.text()
	l.before, l.after = text[:cursor], text[cursor:]
}

func (l *typedLine) press(key rune) {
	switch cursor := len(l.before); key {
	case keyLeft:
		l.moveTo(lastCharacter(l.before))
	case keyRight:
		l.moveTo(cursor + firstCharacter(l.after))
	case keyHome:
		l.moveTo(0)
	case keyEnd:
		l.moveTo(cursor + len(l.after))
	case keyWordLeft:
		l.moveTo(lastWord(l.before))
	case keyWordRight:
		_, rest, _ := strings.Cut(l.after, " ")
		l.moveTo(cursor + len(l.after) - len(strings.TrimLeft(rest, " ")))
	case keyBackspace, '\b':
		l.before = l.before[:lastCharacter(l.before)]
	case keyDelete, keyEOF:
		l.after = l.after[firstCharacter(l.after):]
	case keyEraseWord:
		l.before = l.before[:lastWord(l.before)]
	case keyEraseLeft:
		l.before = ""
	case keyEraseRight:
		l.after = ""
	case keyUp:
		l.browse(l.back + 1)
	case keyDown:
		l.browse(l.back - 1)
	case '\t':
		l.complete()
	default:
		if key > 0 && !unicode.IsControl(key) && cursor+len(l.after) < longestTyped {
			l.before += string(key)
		}
	}
}

// enter returns the line, and starts a new one.
func (l *typedLine) enter() string {
	text := l.text()
	l.before, l.after, l.back = "", "", 0
	if n := len(l.recall); text != "" && (n == 0 || l.recall[n-1] != text) {
		l.recall = append(l.recall[max(0, n-recallDepth):], text)
	}
	return text
}

func (l *typedLine) browse(back int) {
	if back < 0 || back > len(l.recall) {
		return
	}
	if l.back == 0 {
		l.draft = l.text()
	}
	l.back, l.before, l.after = back, l.draft, ""
	if back > 0 {
		l.before = l.recall[len(l.recall)-back]
	}
}

// complete extends a command's name as far as it is unambiguous.
func (l *typedLine) complete() {
	common := ""
	for _, name := range l.commands {
		name = "/" + name + " "
		if !strings.HasPrefix(name, l.before) {
			continue
		}
		if common == "" {
			common = name
		}
		for !strings.HasPrefix(name, common) {
			common = common[:len(common)-1]
		}
	}
	if common != "" {
		l.before = common
	}
}

// window returns the text on each side of the cursor that fits in one row.
func (l *typedLine) window(columns int) (left, right string) {
	before, after := characters(l.before), characters(l.after)
	ahead := min(displaywidth.String(l.after), columns/4)
	for _, c := range slices.Backward(before) {
		if displaywidth.String(c+left)+ahead > columns {
			break
		}
		left = c + left
	}
	for _, c := range after {
		if displaywidth.String(left+right+c) > columns {
			break
		}
		right += c
	}
	return left, right
}

// characters splits text into what a reader takes for single characters.
func characters(text string) []string {
	var all []string
	for text != "" {
		size := firstCharacter(text)
		all, text = append(all, text[:size]), text[size:]
	}
	return all
}

// firstCharacter returns where the first character ends.
func firstCharacter(text string) int {
	if all := displaywidth.StringGraphemes(text); all.Next() {
		return len(all.Value())
	}
	return 0
}

// lastCharacter returns where the last character starts.
func lastCharacter(text string) int {
	if all := characters(text); all != nil {
		return len(text) - len(all[len(all)-1])
	}
	return 0
}

func lastWord(text string) int {
	return strings.LastIndexByte(strings.TrimRight(text, " "), ' ') + 1
}
