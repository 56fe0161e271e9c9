// Package dump fetches, shows, compares, saves and reads a game's snapshot.
package dump

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// CheckSavePath finds the usual mistakes before a long download instead of after it.
func CheckSavePath(path string) error {
	if path == "" {
		return nil
	}
	if path == "-" {
		return problem.Hint(problem.Usagef("--out needs a file's name"), "--json writes the snapshot to stdout")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return problem.Usagef("cannot write %s: it is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return problem.Usagef("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	return nil
}

// ReadFile reads a saved snapshot, and adds hints to a failure.
func ReadFile(path string) (*p2pnet.Snapshot, error) {
	snapshot, err := p2pnet.ReadSnapshotFile(path)
	switch {
	case errors.Is(err, p2pnet.ErrBadSnapshot):
		return nil, problem.Hint(err, `"p2pnet dump-snapshot TARGET --out FILE" saves a fresh one`)
	case err != nil:
		return nil, problem.Usagef("cannot read the snapshot: %w", err)
	}
	return snapshot, nil
}

// Options say what to do with a snapshot besides showing it.
type Options struct {
	SaveTo string // a file for a copy
	Diff   string // a saved snapshot; only the differences from it are shown
}

// File shows a saved snapshot.
func File(out *ui.Output, path string, o Options) error {
	before, err := readBaseline(o.Diff)
	if err != nil {
		return err
	}
	snapshot, e, err := readDescribed(path)
	if err != nil {
		return err
	}
	if err := Save(out, snapshot, o.SaveTo); err != nil {
		return err
	}
	if before != nil {
		return before.compare(out, e)
	}
	e.Show(out, func(id p2pnet.PeerID) ui.Text { return render.PeerCell(nil, id) })
	return nil
}

func readDescribed(path string) (*p2pnet.Snapshot, Description, error) {
	snapshot, err := ReadFile(path)
	if err != nil {
		return nil, Description{}, err
	}
	e, err := Describe(snapshot)
	if err != nil {
		return nil, e, problem.Usagef("%s: %w", path, err)
	}
	return snapshot, e, nil
}

// Session is File for the snapshot of a running game.
func Session(ctx context.Context, via *network.Options, target string, o Options) error {
	out, saveTo := via.Out, o.SaveTo
	before, err := readBaseline(o.Diff) // first, since SaveTo may be the same file
	if err != nil {
		return err
	}
	s, err := via.JoinAsTool(ctx, target)
	if err != nil {
		if info, statErr := os.Stat(target); statErr == nil && info.Mode().IsRegular() {
			return problem.Hint(err, "to show a saved snapshot, use --file %s", target)
		}
		return err
	}
	snapshot, err := Fetch(ctx, out, s)
	s.Leave() // before printing, so that a slow reader of stdout does not hold up the game
	if errors.Is(err, context.Canceled) && saveTo != "" {
		out.Logf("Stopped; %s was not written.", saveTo)
	}
	if err != nil {
		return err
	}
	// The file is saved first, so that a closed pipe or a world that this build cannot read does not lose the download.
	if err := Save(out, snapshot, saveTo); err != nil {
		return err
	}
	e, err := Describe(snapshot)
	if err != nil {
		return problem.Hint(err, `compare "p2pnet version" with the version that the game is built on`)
	}
	if before != nil {
		return before.compare(out, e)
	}
	e.Show(out, func(id p2pnet.PeerID) ui.Text { return render.PeerCell(s.Session, id) })
	return nil
}

// Save writes the snapshot to path, unless that is empty.
func Save(out *ui.Output, snapshot *p2pnet.Snapshot, path string) error {
	if path == "" {
		return nil
	}
	if err := snapshot.WriteFile(path); err != nil {
		return err
	}
	out.Logf("Saved the snapshot to %s.", path)
	return nil
}

// ReadWorld returns the part of a snapshot file that this program can host.
func ReadWorld(out *ui.Output, path string) (*p2pnet.Snapshot, error) {
	snapshot, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	section, ok := snapshot.Section(world.Section)
	if !ok {
		return nil, problem.Hint(problem.Usagef("%s holds no world", path), "\"p2pnet dump-snapshot --file %s\" shows what it holds", path)
	}
	hosted := &p2pnet.Snapshot{Sections: []p2pnet.Section{section}}
	for _, other := range snapshot.Sections {
		if !strings.HasPrefix(other.Name, capturefile.LibraryPrefix) {
			out.Warnf("provider %q in %s is left out, unless a program claims it with provide", other.Name, path)
			hosted.Sections = append(hosted.Sections, other)
		}
	}
	return hosted, nil
}
