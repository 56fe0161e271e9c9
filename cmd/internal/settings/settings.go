// Package settings fills a command's flags from the environment and the config
// file. A flag beats P2PNET_*, which beats the file, which beats the default.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/p2pnet/p2pnet/internal/typo"
)

// Settings are the config file and the environment, checked against a command tree.
type Settings struct {
	Path  string // of the config file
	Found bool   // false if there is no file in the default place

	// Warnings are what Load and Apply found odd, but could go on with.
	Warnings []string

	root    *cobra.Command
	entries []entry
}

// Load reads the config file at path, or else the one that P2PNET_CONFIG names,
// or else the one in the user's config folder, if there is one. With an error it
// still returns what it could read, which may say how errors are to be shown.
func Load(root *cobra.Command, path string) (*Settings, error) {
	s := &Settings{root: root, Path: cmp.Or(path, os.Getenv(envName("config")))}
	return s, cmp.Or(s.checkEnvironment(), s.readFile())
}

func (s *Settings) warn(text string) {
	if !slices.Contains(s.Warnings, text) {
		s.Warnings = append(s.Warnings, text)
	}
}

func (s *Settings) readFile() (err error) {
	named := s.Path != ""
	if s.Path, err = s.expandPath(s.Path); err != nil {
		return fmt.Errorf("cannot read the config file: %w", err)
	}
	if dir, err := os.UserConfigDir(); !named && err == nil {
		s.Path = filepath.Join(dir, "p2pnet", "config.yaml")
	}
	file, err := os.Open(s.Path)
	if !named && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the config file: %w", err)
	}
	defer file.Close()
	s.Found = true
	if s.entries, err = parseFile(file); err == nil {
		err = s.checkEntries()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	return nil
}

// Flags returns the flags of cmd that are settings, sorted by name.
func Flags(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if !slices.Contains([]string{"help", "version", "config"}, f.Name) {
				flags = append(flags, f)
			}
		})
	}
	slices.SortFunc(flags, func(a, b *pflag.Flag) int { return strings.Compare(a.Name, b.Name) })
	return flags
}

func keysOf(commands ...*cobra.Command) []string {
	var keys []string
	for _, cmd := range commands {
		for _, f := range Flags(cmd) {
			keys = append(keys, f.Name)
		}
	}
	return keys
}

func (s *Settings) checkEntries() error {
	var names []string
	keys := map[string][]string{"": keysOf(s.root.Commands()...)}
	for _, cmd := range s.root.Commands() {
		names = append(names, cmd.Name())
		keys[cmd.Name()] = keysOf(cmd)
	}
	seen := map[[2]string]int{}
	for _, e := range s.entries {
		known, ok := keys[e.section]
		_, nearCommand := typo.Closest(e.section, names)
		switch {
		case e.reused && e.section == "" && !slices.Contains(known, e.key):
			continue // it only gives a value a name
		case e.reused && !ok && !nearCommand:
			continue // it only holds keys for other sections to merge
		case e.merged && ok && slices.Contains(keys[""], e.key):
			continue // like a key at the top, it applies if the command has it
		case !ok:
			return fmt.Errorf("line %d: section %q is not a command%s", e.line, e.section, suggest(e.section, names))
		case e.section == "" && e.values == nil && slices.Contains(names, e.key):
			continue // a section with nothing in it
		case !slices.Contains(known, e.key) && e.section == "":
			return fmt.Errorf("line %d: unknown key %q%s", e.line, e.key, suggest(e.key, known))
		case !slices.Contains(known, e.key):
			return fmt.Errorf("line %d: unknown key %q for %s%s", e.line, e.key, e.section, suggest(e.key, known))
		}
		id := [2]string{e.section, e.key}
		if first, twice := seen[id]; twice {
			return fmt.Errorf("line %d: %q is already set on line %d", e.line, e.key, first)
		}
		seen[id] = e.line
	}
	return nil
}

func suggest(word string, candidates []string) string {
	if closest, ok := typo.Closest(word, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

const ownSectionAnnotation = "own-section"

// OwnSection makes a flag ignore the environment and the top of the config file, where its name
// already means something else: the flag of another command.
func OwnSection(flag *pflag.Flag) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[ownSectionAnnotation] = []string{"true"}
}

// A Setting is the value in force for one flag.
type Setting struct {
	Flag   *pflag.Flag
	Source string // flag, env, file or default
	Origin string // the variable, or the file and line
}

// Apply sets each flag of cmd that the command line did not. It goes on past a bad value, and returns the first.
func (s *Settings) Apply(cmd *cobra.Command) (all []Setting, firstErr error) {
	// Each command gets its own viper, because two commands may have a flag of the same name with different values.
	v := viper.New()
	for _, flag := range Flags(cmd) {
		setting, err := s.bind(v, cmd.Name(), flag)
		if err == nil && !flag.Changed && v.IsSet(flag.Name) {
			err = assign(flag, v)
		}
		if err == nil && IsPath(flag) {
			err = s.expandFlag(flag)
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", cmp.Or(setting.Origin, "--"+flag.Name), err)
		}
		all = append(all, setting)
	}
	return all, firstErr
}

// bind tells v of every place that may set flag, from the weakest to the strongest.
func (s *Settings) bind(v *viper.Viper, command string, flag *pflag.Flag) (Setting, error) {
	setting := Setting{Flag: flag, Source: "default"}
	// A joiner that took the host's port from a shared file could not run beside the host.
	shared := (flag.Name != "port" || command == "host") && flag.Annotations[ownSectionAnnotation] == nil
	var errs []error
	for _, section := range []string{"", command} {
		for _, e := range s.entries {
			if e.section == section && e.key == flag.Name && e.values != nil && (shared || section != "") {
				errs = append(errs, v.MergeConfigMap(map[string]any{e.key: e.values}))
				setting.Source, setting.Origin = "file", fmt.Sprintf("%s: line %d", s.Path, e.line)
			}
		}
	}
	if name := envName(flag.Name); shared && os.Getenv(name) != "" {
		errs = append(errs, v.BindEnv(flag.Name, name))
		setting.Source, setting.Origin = "env", name
	}
	if flag.Changed {
		setting.Source, setting.Origin = "flag", ""
	}
	return setting, errors.Join(errs...)
}

func assign(flag *pflag.Flag, v *viper.Viper) error {
	values, fromFile := v.Get(flag.Name).([]string)
	if !fromFile {
		values = []string{v.GetString(flag.Name)}
	}
	if _, repeatable := flag.Value.(pflag.SliceValue); !repeatable {
		values = []string{strings.Join(values, ",")}
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("invalid value %q for %q: %w", value, flag.Name, err)
		}
	}
	flag.Changed = true
	return nil
}
