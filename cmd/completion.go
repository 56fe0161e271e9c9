package cmd

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
)

func newCompletionCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a completion script for bash, zsh, fish or powershell",
		Long: `Print a script that makes a shell complete commands, flags and their values.
SHELL is bash, zsh, fish or powershell. "make install" and the .deb install the
first three already.`,
		Example: `  source <(p2pnet completion bash)
  p2pnet completion zsh > "${fpath[1]}/_p2pnet"
  p2pnet completion fish > ~/.config/fish/completions/p2pnet.fish
  p2pnet completion powershell | Out-String | Invoke-Expression`,
		Args: namedArgs,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return []string{"bash", "zsh", "fish", "powershell"}, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, w := cmd.Root(), a.out.Stdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(w, true)
			case "zsh":
				return root.GenZshCompletion(w)
			case "fish":
				return root.GenFishCompletion(w, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(w)
			}
			return problem.Usagef("unknown shell %q: expected bash, zsh, fish or powershell", args[0])
		},
	}
}

const wordsAnnotation = "words"

// completeWith notes the words to offer for a flag's value. They are registered with the whole tree, because
// cobra keeps a registered flag for good, and the C library makes a command for each session.
func completeWith(cmd *cobra.Command, flag string, words ...string) {
	must(cmd.Flags().SetAnnotation(flag, wordsAnnotation, words))
}

// offerWords completes a flag's value, also after a comma.
func offerWords(words []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		before := typed[:strings.LastIndexByte(typed, ',')+1]
		var offers []string
		for _, word := range words {
			if strings.HasPrefix(before+word, typed) {
				offers = append(offers, before+word)
			}
		}
		if len(offers) == 1 && strings.TrimRight(offers[0], "=.") != offers[0] { // its value comes next
			return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeCommandName(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, c := range cmd.Root().Commands() {
		if c.IsAvailableCommand() && len(args) == 0 {
			names = append(names, cobra.CompletionWithDesc(c.Name(), c.Short))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeValues offers each flag's words, and keeps shells from offering files for a port or a join code.
func completeValues(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if words := f.Annotations[wordsAnnotation]; words != nil {
			must(cmd.RegisterFlagCompletionFunc(f.Name, offerWords(words)))
		}
		_, completes := cmd.GetFlagCompletionFunc(f.Name)
		if placeholder, _ := pflag.UnquoteUsage(f); !completes && placeholder != "" && !settings.IsPath(f) {
			must(cmd.RegisterFlagCompletionFunc(f.Name, cobra.NoFileCompletions))
		}
	})
}

// describeFlagsPlainly removes the backquotes from the flags' help, which cobra would pass on to the shell.
func describeFlagsPlainly(root *cobra.Command) {
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { _, f.Usage = pflag.UnquoteUsage(f) })
	}
}
