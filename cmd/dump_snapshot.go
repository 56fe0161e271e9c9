package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type snapshotEvent struct {
	Providers []providerFields `json:"providers"`
	Objects   []objectFields   `json:"objects"`
}

type providerFields struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	dataFields
	Error string `json:"error,omitempty"`
}

func newDumpSnapshotCmd(a *app) *cobra.Command {
	var saveTo, readFrom string
	cmd := &cobra.Command{
		Use:   "dump-snapshot [TARGET]",
		Short: "Show or save the state of a running game",
		Long: `Fetch the snapshot that a late joiner would get, and show its providers and
objects. It works on any game built on p2pnet, without its source. Hidden state
is included only if the host gives tools a full view.`,
		Example: `  p2pnet dump-snapshot 60N00GM7K1
  p2pnet dump-snapshot 60N00GM7K1 --out evening.snap
  p2pnet dump-snapshot --file evening.snap --json
  p2pnet host --restore evening.snap`,
		Args: namedArgs,
	}
	cmd.Flags().StringVarP(&saveTo, "out", "o", "", "also save it to `FILE`, for --file or host --restore")
	cmd.Flags().StringVar(&readFrom, "file", "", "show the snapshot saved in `FILE` instead")
	network := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (readFrom == "") {
			return withHint(usageErrorf("dump-snapshot needs either a TARGET or --file FILE"), "see \"%s --help\"", cmd.CommandPath())
		}
		if err := checkSavePath(saveTo); err != nil {
			return err
		}
		if readFrom != "" {
			return dumpFile(a.out, readFrom, saveTo)
		}
		return dumpSession(cmd.Context(), network, args[0], saveTo)
	}
	return cmd
}

// checkSavePath finds the usual mistakes before a long download instead of after it.
func checkSavePath(path string) error {
	if path == "" {
		return nil
	}
	if path == "-" {
		return withHint(usageErrorf("--out needs a file's name"), "--json writes the snapshot to stdout")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return usageErrorf("cannot write %s: it is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return usageErrorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	return nil
}

func readSnapshot(path string) (*p2pnet.Snapshot, error) {
	snapshot, err := p2pnet.ReadSnapshotFile(path)
	switch {
	case errors.Is(err, p2pnet.ErrBadSnapshot):
		return nil, withHint(err, `"p2pnet dump-snapshot TARGET --out FILE" saves a fresh one`)
	case err != nil:
		return nil, usageErrorf("cannot read the snapshot: %w", err)
	}
	return snapshot, nil
}

func dumpFile(out *ui.Output, path, saveTo string) error {
	snapshot, err := readSnapshot(path)
	if err != nil {
		return err
	}
	e, err := describeSnapshot(snapshot)
	if err != nil {
		return usageErrorf("%s: %w", path, err)
	}
	if err := saveSnapshot(out, snapshot, saveTo); err != nil {
		return err
	}
	e.show(out, nil)
	return nil
}

func dumpSession(ctx context.Context, network *networkFlags, target, saveTo string) error {
	out := network.app.out
	s, err := network.joinAsTool(ctx, target)
	if err != nil {
		if info, statErr := os.Stat(target); statErr == nil && info.Mode().IsRegular() {
			return withHint(err, "to show a saved snapshot, use --file %s", target)
		}
		return err
	}
	snapshot, err := fetchSnapshot(ctx, out, s)
	s.leave() // now, so that a slow reader holds up no game
	if errors.Is(err, context.Canceled) && saveTo != "" {
		out.Logf("Stopped; %s was not written.", saveTo)
	}
	if err != nil {
		return err
	}
	// Saved first: a reader that closes the pipe, or a world that this build cannot read, must not lose it.
	if err := saveSnapshot(out, snapshot, saveTo); err != nil {
		return err
	}
	e, err := describeSnapshot(snapshot)
	if err != nil {
		return withHint(err, `compare "p2pnet version" with the version that the game is built on`)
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
	e := snapshotEvent{Providers: []providerFields{}, Objects: []objectFields{}}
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
			for _, state := range states {
				e.Objects = append(e.Objects, describeObject(state))
			}
		default:
			// A provider saves what it likes. CBOR is the convention, so that is tried first.
			f.dataFields = describeData(p2pnet.Payload{Typed: true, Data: section.Data})
			if f.Value == nil {
				exact := f.ValueCBOR
				f.dataFields = describeData(p2pnet.Payload{Data: section.Data})
				f.ValueCBOR = exact
			}
		}
		e.Providers = append(e.Providers, f)
	}
	return e, nil
}

// show names the owners if there is a session, s, to ask.
func (e snapshotEvent) show(out *ui.Output, s *p2pnet.Session) {
	if out.JSON {
		out.Event("snapshot", e, "")
		return
	}
	if len(e.Providers) == 0 {
		out.Print("The snapshot is empty: the game has no providers.")
		return
	}
	out.Print(e.providerTable(out))
	if len(e.Objects) > 0 {
		out.Print("\n" + objectTable(out, s, e.Objects))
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
