package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/internal/typo"
)

const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3
)

func exitStatus(err error) int {
	if err == nil {
		return exitDone
	}
	return map[problem.Kind]int{problem.Failure: exitFailed, problem.BadInput: exitUsage, problem.Refusal: exitRefused}[problem.KindOf(err)]
}

// commandLineError rewords what cobra says of a command line that it cannot run.
func commandLineError(cmd *cobra.Command, err error) error {
	if problem.Hints(err) != nil {
		return problem.Usage(err)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		err = fmt.Errorf("invalid value %q for --%s: %w", invalid.GetValue(), invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		for _, flag := range settings.Flags(cmd) {
			names = append(names, flag.Name)
		}
		word := unknown.GetSpecifiedShortnames()
		if word == "" {
			word = unknown.GetSpecifiedName()
		}
		if closest, ok := typo.Closest(word, names); ok && len(word) > 1 {
			err = problem.Hint(err, "did you mean --%s?", closest)
		}
	}
	if cause, suggestions, ok := strings.Cut(err.Error(), "\n\nDid you mean this?"); ok {
		err = problem.Hint(errors.New(cause), "did you mean %s?", strings.Join(strings.Fields(suggestions), " or "))
	}
	return problem.Hint(problem.Usage(err), "see \"%s --help\"", cmd.CommandPath())
}
