package bluetooth

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

func open(name string) (*Adapter, error) {
	return openFirst(os.DirFS("/sys/class/bluetooth"), name, func(name string) (*Adapter, error) {
		r, err := openBlueZ(name)
		if err != nil {
			return nil, err
		}
		return newAdapter(name, r.address, r), nil
	})
}

// openFirst opens the first adapter that works, of all in the kernel's list or of the one that
// is wanted. If none does, the error is the first one's.
func openFirst(list fs.FS, wanted string, openOne func(name string) (*Adapter, error)) (*Adapter, error) {
	names, _ := fs.Glob(list, "hci*")
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, ":") }) // hci0:42 is a connection
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	if len(names) == 0 {
		return nil, fmt.Errorf("%w was found on this machine", ErrNoAdapter)
	}
	if wanted != "" {
		if !slices.Contains(names, strings.ToLower(wanted)) {
			return nil, fmt.Errorf("%w is called %q; this machine has %s", ErrNoAdapter, wanted, strings.Join(names, ", "))
		}
		names = []string{strings.ToLower(wanted)}
	}
	var first error
	for _, name := range names {
		err := checkBlock(list, name)
		if err == nil {
			var a *Adapter
			if a, err = openOne(name); err == nil {
				return a, nil
			}
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func checkBlock(list fs.FS, name string) error {
	isSet := func(kind string) bool {
		files, _ := fs.Glob(list, path.Join(name, "rfkill*", kind))
		return slices.ContainsFunc(files, func(file string) bool {
			state, _ := fs.ReadFile(list, file)
			return strings.TrimSpace(string(state)) == "1"
		})
	}
	switch {
	case isSet("hard"):
		return fmt.Errorf("%w: %s is disabled by a switch or by the firmware", ErrBlocked, name)
	case isSet("soft"):
		return fmt.Errorf("%w: %s is disabled in software, as in airplane mode", ErrBlocked, name)
	}
	return nil
}
