package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func setUpHelp(a *app, root *cobra.Command) {
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		columns, _ := a.out.Size()
		_, err := fmt.Fprint(cmd.OutOrStderr(), usage(cmd, min(columns, 100)))
		return err
	})
	root.SetHelpCommand(&cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Explain a command",
		Example: "  p2pnet help host",
		GroupID: "Set up",
		Args:    namedArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return root.Help()
			}
			cmd, err := commandNamed(root, args[0])
			if err != nil {
				return commandLineError(root, err)
			}
			cmd.InitDefaultHelpFlag()
			return cmd.Help()
		},
		ValidArgsFunction: completeCommandName,
	})
	root.InitDefaultHelpCmd()
	root.PersistentFlags().BoolP("help", "h", false, "explain the command")
	root.Flags().Bool("version", false, "print the version")
	for _, cmd := range root.Commands() {
		completeValues(cmd)
	}
}

func commandNamed(root *cobra.Command, name string) (*cobra.Command, error) {
	cmd, _, err := root.Find([]string{name})
	if err == nil && cmd == root { // Find passes over an empty word, and one that looks like a flag
		err = fmt.Errorf("unknown command %q", name)
	}
	return cmd, err
}

func usage(cmd *cobra.Command, columns int) string {
	var b strings.Builder
	if cmd.HasSubCommands() {
		fmt.Fprintf(&b, "Usage:\n  %s COMMAND [flags]\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	}
	fmt.Fprintf(&b, "\nExamples:\n%s\n", cmd.Example)
	for _, group := range cmd.Groups() {
		fmt.Fprintf(&b, "\n%s:\n", group.Title)
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID {
				fmt.Fprintf(&b, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
	}
	for _, section := range FlagSections(cmd) {
		fmt.Fprintf(&b, "\n%s:\n%s", section.Name(), section.FlagUsagesWrapped(columns))
	}
	if cmd.HasSubCommands() {
		fmt.Fprintf(&b, "\n\"%s COMMAND --help\" explains a command.\n", cmd.CommandPath())
	}
	return b.String()
}

// FlagSections returns cmd's flags as sets named for their headings, for its help and its man page.
func FlagSections(cmd *cobra.Command) []*pflag.FlagSet {
	var sections []*pflag.FlagSet
	add := func(heading string, f *pflag.Flag) {
		i := slices.IndexFunc(sections, func(s *pflag.FlagSet) bool { return s.Name() == heading })
		if i < 0 {
			i, sections = len(sections), append(sections, pflag.NewFlagSet(heading, pflag.ContinueOnError))
			sections[i].SortFlags = false
		}
		sections[i].AddFlag(f)
	}
	inherited := cmd.InheritedFlags()
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if heading := f.Annotations[headingAnnotation]; heading != nil {
			add(heading[0], f)
		} else if inherited.Lookup(f.Name) == nil {
			add("Flags", f)
		}
	})
	slices.SortStableFunc(sections, func(a, b *pflag.FlagSet) int { return headingRank(a.Name()) - headingRank(b.Name()) })
	inherited.VisitAll(func(f *pflag.Flag) { add("Global flags", f) })
	return sections
}

// headingRank puts the flags that are needed most often first.
func headingRank(heading string) int {
	first := []string{"Flags", "Host flags", "Network flags", "Internet flags", lobbyHeading, "Voice flags"}
	if i := slices.Index(first, heading); i >= 0 {
		return i
	}
	return len(first)
}
