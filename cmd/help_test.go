package cmd

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEveryHelpHasExamplesAndFitsEightyColumns(t *testing.T) {
	root := Tree()
	for _, cmd := range append(root.Commands(), root) {
		var help strings.Builder
		if status := new(app).run(t.Context(), append(strings.Fields(cmd.CommandPath())[1:], "--help"), &help, &help); status != exitDone {
			t.Errorf("%s: exit status %d", cmd.Name(), status)
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s: too wide: %s", cmd.Name(), line)
			}
		}
	}
}

func TestExamplesUseOnlyFlagsThatExist(t *testing.T) {
	invocation, flagName := regexp.MustCompile(`p2pnet ([a-z-]+)([^|\n]*)`), regexp.MustCompile(` --([a-z0-9-]+)`)
	root := Tree()
	for _, cmd := range append(root.Commands(), root) {
		for _, example := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
			used, _, err := root.Find(example[1:2])
			if err != nil {
				t.Fatalf("%s: %v", example[0], err)
			}
			for _, flag := range flagName.FindAllStringSubmatch(example[2], -1) {
				if used.Flag(flag[1]) == nil {
					t.Errorf("%s: there is no --%s", example[0], flag[1])
				}
			}
		}
	}
}
