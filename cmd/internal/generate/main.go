// Command generate writes the files that follow from the command tree: man/,
// completions/ and configs/all.yaml, and the bridge's list of events. Run it from the top of the repository.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd"
)

func main() {
	log.SetFlags(0)
	check := flag.Bool("check", false, "change nothing, and fail if a file is stale")
	flag.Parse()
	if err := run(*check); err != nil {
		log.Fatal(err)
	}
}

func run(check bool) error {
	files, err := generate(cmd.Tree())
	if err != nil {
		return err
	}
	pages, err := filepath.Glob("man/*.1")
	if err != nil {
		return err
	}
	for _, page := range pages {
		page = filepath.ToSlash(page)
		if files[page] == nil {
			files[page] = nil // its command is gone
		}
	}
	var stale []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		switch old, _ := os.ReadFile(path); {
		case bytes.Equal(old, files[path]):
		case check:
			stale = append(stale, path)
		case files[path] == nil:
			err = errors.Join(err, os.Remove(path))
		default:
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, files[path], 0o644))
		}
	}
	if stale != nil {
		return fmt.Errorf("stale, so run \"make generate\": %s", strings.Join(stale, " "))
	}
	return err
}

func generate(root *cobra.Command) (map[string][]byte, error) {
	var bash, zsh, fish, powershell bytes.Buffer
	eventList, err := everyEvent()
	err = errors.Join(err, root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh),
		root.GenFishCompletion(&fish, true), root.GenPowerShellCompletionWithDesc(&powershell))
	files := map[string][]byte{
		"completions/p2pnet.bash": bash.Bytes(),
		"completions/_p2pnet":     zsh.Bytes(),
		"completions/p2pnet.fish": fish.Bytes(),
		"completions/p2pnet.ps1":  powershell.Bytes(),
		"configs/all.yaml":        everyKey(root),
		eventsDir + "/all.go":     eventList,
	}
	for _, c := range append(documented(root), root) {
		files["man/"+pageName(c)+".1"] = manPage(c)
	}
	return files, err
}

func documented(root *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(root.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}
