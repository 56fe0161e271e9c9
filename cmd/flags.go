package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// namedArgs accepts the arguments that the command's Use line names after the
// command itself, of which those in brackets are optional.
func namedArgs(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) > len(names) {
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s needs a %s", cmd.Name(), names[len(args)])
	}
	return nil
}

// choiceVar defines a flag that takes one of choices, spelled as it prints. Its default is *value.
func choiceVar[T any](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	c := choice[T]{value: value, usual: *value, choices: choices}
	for _, one := range choices {
		c.words = append(c.words, fmt.Sprint(one))
	}
	cmd.Flags().Var(c, name, usage)
	completeWith(cmd, name, c.words...)
}

var channels = []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable, p2pnet.UnreliableSequenced}

type choice[T any] struct {
	value   *T
	usual   T
	choices []T
	words   []string
}

func (c choice[T]) String() string { return fmt.Sprint(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.words, "|") }

func (c choice[T]) Set(text string) error {
	if text == "" && fmt.Sprint(c.usual) == "" { // choosing none is the default, and a flag can undo a config file
		*c.value = c.usual
		return nil
	}
	i := slices.Index(c.words, strings.ToLower(strings.TrimSpace(text)))
	if last := len(c.words) - 1; i < 0 {
		return fmt.Errorf("expected %s or %s", strings.Join(c.words[:last], ", "), c.words[last])
	}
	*c.value = c.choices[i]
	return nil
}

// parsedVar defines a flag whose text parse turns into *value, so that a bad
// one is refused with the flag, variable or config line that it came from.
func parsedVar[T any](cmd *cobra.Command, value *T, name, usage string, parse func(string) (T, error)) {
	cmd.Flags().Var(&parsed[T]{value: value, usual: *value, parse: parse}, name, usage)
}

type parsed[T any] struct {
	value *T
	usual T
	text  string
	parse func(string) (T, error)
}

func (p *parsed[T]) String() string { return p.text }

func (p *parsed[T]) Type() string { return "value" }

func (p *parsed[T]) Set(text string) error {
	value := p.usual // an empty text restores the default, so that a flag can undo a config file
	if text != "" {
		var err error
		if value, err = p.parse(text); err != nil {
			return err
		}
	}
	*p.value, p.text = value, text
	return nil
}

const headingAnnotation = "heading"

// flagHeading calls define, and puts the flags that it adds under a heading in the help.
func flagHeading(cmd *cobra.Command, heading string, define func()) {
	flags := cmd.Flags()
	flags.SortFlags = false
	before := map[string]bool{}
	flags.VisitAll(func(f *pflag.Flag) { before[f.Name] = true })
	define()
	flags.VisitAll(func(f *pflag.Flag) {
		if !before[f.Name] && f.Annotations[headingAnnotation] == nil {
			must(flags.SetAnnotation(f.Name, headingAnnotation, []string{heading}))
		}
	})
}

func checkRange(flag string, value, least, most float64) error {
	if value < least || value > most {
		return problem.Usagef("--%s must be from %.0f to %.0f, not %v", flag, least, most, value)
	}
	return nil
}
