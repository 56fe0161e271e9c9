package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/yamlfile"
	"github.com/p2pnet/p2pnet/internal/typo"
)

const envPrefix = "P2PNET_"

// completionVariables are cobra's. Its PowerShell script leaves the first in the user's shell.
var completionVariables = []string{envPrefix + "ACTIVE_HELP", envPrefix + "COMPLETION_DESCRIPTIONS"}

func envName(key string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

func (s *Settings) checkEnvironment() error {
	keys := append(keysOf(s.root.Commands()...), "config")
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		rest, ours := strings.CutPrefix(name, envPrefix)
		if !ours || slices.Contains(completionVariables, name) {
			continue
		}
		if key, ok := meantKey(yamlfile.Key(rest), keys); !ok {
			// The environment is shared, so it may be a script's own.
			s.warn(fmt.Sprintf("ignoring %s, which is not a setting", name))
		} else if envName(key) != name {
			return fmt.Errorf("unknown setting %s in the environment; did you mean %s?", name, envName(key))
		}
	}
	return nil
}

// meantKey finds the key that word is, misspells or abbreviates. A short word such as BIN resembles too many keys, so it must match exactly.
func meantKey(word string, keys []string) (string, bool) {
	const shortestSlip = 4
	if len(word) < shortestSlip {
		return word, slices.Contains(keys, word)
	}
	if key, ok := typo.Closest(word, keys); ok {
		return key, true
	}
	for _, key := range keys {
		if rest, ok := strings.CutPrefix(key, word); ok && !strings.Contains(rest, "-") {
			return key, true
		}
	}
	return "", false
}
