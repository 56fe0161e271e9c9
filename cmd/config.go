package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

func newConfigCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config [COMMAND]",
		Short: "Show each setting in force and where it came from",
		Long: `Show each setting in force, for one command or all, and where it came from.
Passwords and tokens are hidden.

A flag beats the environment, which beats the config file, which beats the
default. Keys are the flags' names: --max-players, P2PNET_MAX_PLAYERS,
max-players. The file is the one that --config or P2PNET_CONFIG names, or else
p2pnet/config.yaml in your config folder. A section named for a command applies
to it alone. Outside a flag or a section, port is only the host's.

    name: Ada
    host:
      max-players: 8`,
		Example:           "  p2pnet config\n  p2pnet config host --config configs/lan-party.yaml",
		Args:              namedArgs,
		ValidArgsFunction: completeCommandName,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A second tree, because this one's shared flags have been filled in already.
			root := Tree()
			commands := root.Commands()
			if len(args) > 0 {
				one, err := commandNamed(root, args[0])
				if err != nil {
					return commandLineError(cmd, err)
				}
				commands = []*cobra.Command{one}
			}
			warned := len(a.settings.Warnings)
			rows, err := settingsInForce(a.settings, commands, cmd)
			for _, warning := range a.settings.Warnings[warned:] {
				a.out.Warnf("%s", warning)
			}
			if err == nil {
				printSettings(a, rows, len(args) == 0)
			}
			return err
		},
	}
}

type settingEvent struct {
	Key      string   `json:"key"`
	Value    string   `json:"value"`
	Source   string   `json:"source"`
	Origin   string   `json:"origin,omitempty"`
	Commands []string `json:"commands"`
}

type configEvent struct {
	File  string `json:"file"`
	Found bool   `json:"found"`
}

// settingsInForce gives a key one row for all the commands that agree on it.
func settingsInForce(loaded *settings.Settings, commands []*cobra.Command, running *cobra.Command) ([]settingEvent, error) {
	var rows []settingEvent
	for _, cmd := range commands {
		cmd.InheritedFlags().VisitAll(func(f *pflag.Flag) {
			f.Changed = false
			must(f.Value.Set(f.DefValue))
		})
		running.Flags().Visit(func(f *pflag.Flag) { must(cmd.InheritedFlags().Set(f.Name, f.Value.String())) })
		applied, err := loaded.Apply(cmd)
		if err != nil {
			return nil, usageError(err)
		}
		for _, s := range applied {
			row := settingEvent{Key: s.Flag.Name, Value: shownValue(s.Flag), Source: s.Source, Origin: s.Origin}
			i := slices.IndexFunc(rows, func(r settingEvent) bool {
				return r.Key == row.Key && r.Value == row.Value && r.Origin == row.Origin
			})
			if i < 0 {
				i, rows = len(rows), append(rows, row)
			}
			rows[i].Commands = append(rows[i].Commands, cmd.Name())
		}
	}
	slices.SortStableFunc(rows, func(a, b settingEvent) int { return cmp.Compare(a.Key, b.Key) })
	return rows, nil
}

func shownValue(flag *pflag.Flag) string {
	value := flag.Value.String()
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		value = strings.Join(list.GetSlice(), ",")
	}
	if value != "" && (strings.HasSuffix(flag.Name, "password") || strings.HasSuffix(flag.Name, "token")) {
		return "(hidden)"
	}
	return value
}

func printSettings(a *app, rows []settingEvent, withCommands bool) {
	file := ui.Sprintf("Config file: %s", a.settings.Path)
	if !a.settings.Found {
		file += ui.Dim(" (there is none)")
	}
	a.out.Event("config", configEvent{a.settings.Path, a.settings.Found}, file+"\n")
	headings := []string{"KEY", "VALUE", "FROM", "FOR"}
	if !withCommands {
		headings = headings[:3]
	}
	table := ui.NewTable(headings...)
	for _, row := range rows {
		a.out.Event("setting", row, "")
		from := ui.Dim(row.Source)
		if row.Source != "default" {
			from = ui.Good(cmp.Or(strings.Replace(row.Origin, a.settings.Path+":", "file,", 1), row.Source))
		}
		commands := ui.Count(len(row.Commands), "command")
		if len(row.Commands) <= 3 {
			commands = ui.Escape(strings.Join(row.Commands, ", "))
		}
		table.Row([]any{row.Key, row.Value, from, commands}[:len(headings)]...)
	}
	a.out.Print(table.Text())
}
