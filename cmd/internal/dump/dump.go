// Package dump fetches, shows, saves and reads a game's snapshot.
package dump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type snapshotEvent struct {
	Providers []providerFields `json:"providers"`
	Objects   []events.Object  `json:"objects"`
	events.RootVars
}

type providerFields struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	events.Payload
	Error string `json:"error,omitempty"`
}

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

// File shows a saved snapshot, and copies it to saveTo unless that is empty.
func File(out *ui.Output, path, saveTo string) error {
	snapshot, err := ReadFile(path)
	if err != nil {
		return err
	}
	e, err := describeSnapshot(snapshot)
	if err != nil {
		return problem.Usagef("%s: %w", path, err)
	}
	if err := saveSnapshot(out, snapshot, saveTo); err != nil {
		return err
	}
	e.show(out, nil)
	return nil
}

// Session is File for the snapshot of a running game.
func Session(ctx context.Context, via *network.Options, target, saveTo string) error {
	out := via.Out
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
	if err := saveSnapshot(out, snapshot, saveTo); err != nil {
		return err
	}
	e, err := describeSnapshot(snapshot)
	if err != nil {
		return problem.Hint(err, `compare "p2pnet version" with the version that the game is built on`)
	}
	e.show(out, s.Session)
	return nil
}

func saveSnapshot(out *ui.Output, snapshot *p2pnet.Snapshot, path string) error {
	if path == "" {
		return nil
	}
	if err := snapshot.WriteFile(path); err != nil {
		return err
	}
	out.Logf("Saved the snapshot to %s.", path)
	return nil
}

func describeSnapshot(snapshot *p2pnet.Snapshot) (snapshotEvent, error) {
	e := snapshotEvent{Providers: []providerFields{}, Objects: []events.Object{}}
	for _, section := range snapshot.Sections {
		f := providerFields{ID: section.ID, Name: section.Name, Bytes: len(section.Data)}
		switch {
		case section.Err != nil:
			f.Error = section.Err.Error()
		case section.Name == world.Section:
			states, err := world.Decode(section.Data)
			if err != nil {
				return e, fmt.Errorf("cannot read the snapshot's objects: %w", err)
			}
			root, err := world.DecodeRoot(section.Data)
			if err != nil {
				return e, fmt.Errorf("cannot read the world's own variables: %w", err)
			}
			e.RootVars = events.DescribeRoot(root)
			for _, state := range states {
				e.Objects = append(e.Objects, events.DescribeObject(state))
			}
		default:
			// A provider saves what it likes. CBOR is the convention, so that is tried first.
			f.Payload = events.DescribeData(p2pnet.Payload{Typed: true, Data: section.Data})
			if f.Value == nil {
				exact := f.ValueCBOR
				f.Payload = events.DescribeData(p2pnet.Payload{Data: section.Data})
				f.ValueCBOR = exact
			}
		}
		e.Providers = append(e.Providers, f)
	}
	return e, nil
}

// show prints the snapshot. It takes the owners' names from s, which is nil for a file.
func (e snapshotEvent) show(out *ui.Output, s *p2pnet.Session) {
	if out.JSON {
		out.Event("snapshot", e, "")
		return
	}
	if len(e.Providers) == 0 {
		out.Print("The snapshot is empty: the game has no providers.")
		return
	}
	out.Print(e.providerTable(out) + render.RootLines(e.RootVars))
	if len(e.Objects) > 0 {
		out.Print("\n" + render.ObjectTable(out, s, e.Objects))
	}
}

func (e snapshotEvent) providerTable(out *ui.Output) ui.Text {
	const otherColumns, longestName = 24, 24
	room, nameWidth := 200, 0
	for _, f := range e.Providers {
		nameWidth = max(nameWidth, len("PROVIDER"), ui.Escape(f.Name).Width())
	}
	if out.Interactive() {
		columns, _ := out.Size()
		nameWidth = min(nameWidth, longestName)
		room = max(columns-otherColumns-nameWidth, 10)
	}
	table := ui.NewTable("PROVIDER", "ID", ">SIZE", "CONTENT")
	for _, f := range e.Providers {
		content := ui.Sprintf("%.*s", room+1, f.String()).Cut(room)
		if f.Error != "" {
			content = ui.Bad(ui.Escape("failed: " + f.Error).Cut(room))
		} else if f.Name == world.Section {
			content = ui.Count(len(e.Objects), "object")
		}
		table.Row(ui.Escape(f.Name).Cut(nameWidth), fmt.Sprintf("%08x", f.ID), ui.Size(f.Bytes), content)
	}
	return table.Text()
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
	for _, other := range snapshot.Sections {
		if !strings.HasPrefix(other.Name, bridge.LibraryPrefix) {
			out.Warnf("provider %q in %s is left out: only its game can load it", other.Name, path)
		}
	}
	return &p2pnet.Snapshot{Sections: []p2pnet.Section{section}}, nil
}
