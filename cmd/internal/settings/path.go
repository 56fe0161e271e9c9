package settings

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// IsPath reports whether the flag's help calls its value a FILE or a DIR.
func IsPath(flag *pflag.Flag) bool {
	placeholder, _ := pflag.UnquoteUsage(flag)
	return strings.Contains(placeholder, "FILE") || strings.Contains(placeholder, "DIR")
}

// shellFolder matches the start of a path that a shell would replace: ~/, ~user/, $NAME/, ${NAME}/ or %NAME%\.
var shellFolder = regexp.MustCompile(`^(?:~([^/\\]*)|\$(\w+)|\$\{(\w+)\}|%(\w+)%)[/\\]`)

// ExpandPath reads a path that was typed at the console as one in a flag is read.
func ExpandPath(path string) (string, error) { return new(Settings).expandPath(path) }

// expandPath does for a path what no shell has done if it comes from a file, a variable or --flag=~/x.
// A file that exists under the literal name is kept, with a warning: it may be a player's only key.
func (s *Settings) expandPath(path string) (string, error) {
	match := shellFolder.FindStringSubmatch(path + "/")
	if match == nil || path != "~" && len(match[0]) > len(path) {
		return path, nil
	}
	folder, err := folderOf(match[1], cmp.Or(match[2], match[3], match[4]))
	expanded := folder + path[len(match[0])-1:]
	if _, missing := os.Lstat(path); missing == nil && path != "~" {
		advice := "give it another name"
		if err == nil {
			advice = "move it to " + expanded
		}
		s.warn(fmt.Sprintf("using ./%s, a file under the current folder, because it exists; %s", path, advice))
		return path, nil
	}
	if err != nil {
		return "", fmt.Errorf("cannot tell where %s is: %w", path, err)
	}
	return expanded, nil
}

// folderOf returns the value of variable if one is named, and otherwise the home of a user, by default this one.
func folderOf(userName, variable string) (string, error) {
	switch {
	case variable != "" && os.Getenv(variable) == "":
		return "", fmt.Errorf("the variable %s is not set", variable)
	case variable != "":
		return os.Getenv(variable), nil
	case userName == "":
		return os.UserHomeDir()
	}
	owner, err := user.Lookup(userName)
	if err != nil {
		return "", err
	}
	return owner.HomeDir, nil
}

func (s *Settings) expandFlag(flag *pflag.Flag) error {
	path, err := s.expandPath(flag.Value.String())
	if err != nil {
		return err
	}
	return flag.Value.Set(path)
}
