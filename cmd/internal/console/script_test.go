package console

import (
	"fmt"
	"strings"
	"testing"
)

func numbered(script string) (lines []string) {
	for line := range ScriptLines(strings.NewReader(script)) {
		lines = append(lines, fmt.Sprint(line.Number, " ", line.Text))
	}
	return lines
}

func TestScriptIsTheSameHoweverItWasSaved(t *testing.T) {
	const script = "#!/usr/bin/env p2pnet\n\n  hi  # why\n/set 1 c #f00\n/await chat text=\"a \\\" # b\"\t#\n\t# note\nC#\n"
	const want = `3 hi|4 /set 1 c #f00|5 /await chat text="a \" # b"|7 C#`
	utf16 := "\xff\xfe" + strings.Join(strings.Split(script, ""), "\x00") + "\x00"
	for _, saved := range []string{script, "\ufeff" + script, strings.ReplaceAll(script, "\n", "\r\n"), strings.ReplaceAll(script, "\n", "\r"), utf16} {
		if got := strings.Join(numbered(saved), "|"); got != want {
			t.Errorf("%q gives %s", saved, got)
		}
	}
}

func FuzzScriptLines(f *testing.F) {
	f.Add("\ufeff# a\r\n/chat \"b # \\\" c\" # d\n")
	f.Fuzz(func(t *testing.T, script string) {
		for line := range ScriptLines(strings.NewReader(script)) {
			// A scenario reads a line, and its peer then reads it again.
			if line.Text == "" || cutComment(line.Text) != line.Text {
				t.Errorf("%q has the line %q", script, line.Text)
			}
		}
	})
}
