package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ApplyJSON sets the flags of cmd from the members of a JSON object, and from nowhere else.
// A name may have underscores for its dashes, as the members of commands have.
func ApplyJSON(cmd *cobra.Command, members map[string]json.RawMessage) error {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		flag := cmd.Flags().Lookup(strings.ReplaceAll(key, "_", "-"))
		switch {
		case flag == nil:
			return fmt.Errorf("unknown option %.40q for %s%s", key, cmd.Name(), suggest(key, keysOf(cmd)))
		case flag.Changed:
			return fmt.Errorf("the option %q is given twice", flag.Name)
		}
		if err := assignJSON(flag, members[key]); err != nil {
			return fmt.Errorf("invalid value %.80s for %q: %w", members[key], key, err)
		}
	}
	return nil
}

func assignJSON(flag *pflag.Flag, value json.RawMessage) error {
	if string(value) == "null" {
		return nil
	}
	items := []json.RawMessage{value}
	if value[0] == '[' {
		items = nil
		if err := json.Unmarshal(value, &items); err != nil {
			return err
		}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = flagText(item); err != nil {
			return err
		}
	}
	if _, repeatable := flag.Value.(pflag.SliceValue); !repeatable {
		texts = []string{strings.Join(texts, ",")}
	}
	ParseStrictly(flag)
	for _, text := range texts {
		if err := flag.Value.Set(text); err != nil {
			return err
		}
	}
	flag.Changed = true
	if IsPath(flag) {
		return new(Settings).expandFlag(flag)
	}
	return nil
}

// flagText returns a JSON value as it would be typed after a flag.
func flagText(value json.RawMessage) (text string, err error) {
	switch value[0] {
	case '"':
		err = json.Unmarshal(value, &text)
		return text, err
	case '{', '[', 'n':
		return "", errors.New("expected a string, a number, true or false")
	}
	// Some engines write every number with a fraction, as in 7777.0.
	if n, err := strconv.ParseFloat(string(value), 64); err == nil && bytes.ContainsAny(value, ".eE") && math.Abs(n) < 1<<53 {
		return strconv.FormatFloat(n, 'f', -1, 64), nil
	}
	return string(value), nil
}
