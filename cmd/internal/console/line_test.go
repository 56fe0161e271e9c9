package console

import (
	"bufio"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

func typeIn(keys string) *typedLine {
	line := &typedLine{commands: []string{"rpc", "rpc-to", "quit"}}
	for reader := bufio.NewReader(strings.NewReader(keys)); ; {
		key, err := readKey(reader)
		switch {
		case err != nil:
			return line
		case isEnter(key):
			line.enter()
		default:
			line.press(key)
		}
	}
}

func TestEditingKeys(t *testing.T) {
	const left, up, down = "\x1b[D", "\x1b[A", "\x1bOB"
	for keys, want := range map[string]string{
		"ac" + left + "b":               "ab|c",
		"日本語\x7fx":                      "日本x|",
		"Zoe\u0308" + left + "\x7f":     "Z|e\u0308",
		"a👍🏽b\x01\x1b[C\x1b[3~":         "a|b",
		"one two  \x17":                 "one |",
		"one two\x1bb\x0b":              "one |",
		"one two\x1b[H\x1b[1;5C\x15":    "|two",
		"a\x1b[15~\x00\x1b[F":           "a|",
		"one\rtwo\rtwo\rdra" + up + up:  "one|",
		"one\rdra" + up + up + down:     "dra|",
		"/q\t":                          "/quit |",
		"/r\t":                          "/rpc|",
		"/x\t":                          "/x|",
		"\x7f\x17\x1b[3~" + left + down: "|",
	} {
		if line := typeIn(keys); line.before+"|"+line.after != want {
			t.Errorf("%q gives %q, want %q", keys, line.before+"|"+line.after, want)
		}
	}
}

func TestLongLineScrollsToKeepTheCursorInView(t *testing.T) {
	line := typedLine{before: "abc日本語def", after: "ghijklmnop"}
	if left, right := line.window(8); left != "語def" || right != "ghi" {
		t.Errorf("got %q and %q", left, right)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("日本\x1b[D\x7f\r\x1b[A\x1bb\t")
	f.Fuzz(func(t *testing.T, keys string) {
		line := typeIn(keys)
		left, right := line.window(20)
		if !utf8.ValidString(line.before) || strings.ContainsAny(line.text(), "\x1b\n") || displaywidth.String(left) > 20 || !strings.HasPrefix(line.after, right) {
			t.Fatalf("%q gives %+v", keys, line)
		}
	})
}
