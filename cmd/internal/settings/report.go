package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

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

// inForce gives a key one row for all the commands that agree on it.
func (s *Settings) inForce(commands []*cobra.Command, running *cobra.Command) ([]settingEvent, error) {
	var rows []settingEvent
	for _, cmd := range commands {
		cmd.InheritedFlags().VisitAll(func(f *pflag.Flag) {
			f.Changed = false
			_ = f.Value.Set(f.DefValue) // a default is always valid
		})
		running.Flags().Visit(func(f *pflag.Flag) { _ = cmd.InheritedFlags().Set(f.Name, f.Value.String()) }) // the value was accepted once already
		applied, err := s.Apply(cmd)
		if err != nil {
			return nil, problem.Usage(err)
		}
		for _, one := range applied {
			row := settingEvent{Key: one.Flag.Name, Value: shownValue(one.Flag), Source: one.Source, Origin: one.Origin}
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
	isSecret := func(ending string) bool { return strings.HasSuffix(flag.Name, ending) }
	if value != "" && flag.Value.Type() != "bool" && slices.ContainsFunc([]string{"password", "token", "join-payload"}, isSecret) {
		return "(hidden)"
	}
	return value
}

// Show prints the settings in force for commands, whose flags must still be unset. The global flags given to running count too.
func (s *Settings) Show(out *ui.Output, commands []*cobra.Command, running *cobra.Command) error {
	warned := len(s.Warnings)
	rows, err := s.inForce(commands, running)
	for _, warning := range s.Warnings[warned:] {
		out.Warnf("%s", warning)
	}
	if err != nil {
		return err
	}
	file := ui.Sprintf("Config file: %s", s.Path)
	if !s.Found {
		file += ui.Dim(" (there is none)")
	}
	out.Event("config", configEvent{s.Path, s.Found}, file+"\n")
	headings := []string{"KEY", "VALUE", "FROM", "FOR"}
	if len(commands) == 1 {
		headings = headings[:3]
	}
	table := ui.NewTable(headings...)
	for _, row := range rows {
		out.Event("setting", row, "")
		from := ui.Dim(row.Source)
		if row.Source != "default" {
			from = ui.Good(cmp.Or(strings.Replace(row.Origin, s.Path+":", "file,", 1), row.Source))
		}
		commands := ui.Count(len(row.Commands), "command")
		if len(row.Commands) <= 3 {
			commands = ui.Escape(strings.Join(row.Commands, ", "))
		}
		table.Row([]any{row.Key, row.Value, from, commands}[:len(headings)]...)
	}
	out.Print(table.Text())
	return nil
}
