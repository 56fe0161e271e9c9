package dump

import (
	"fmt"

	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A Description is a snapshot in readable form, and the event of that name.
type Description struct {
	Providers []providerFields `json:"providers"`
	Objects   []events.Object  `json:"objects"`
	events.RootVars
	layout
}

type providerFields struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	events.Payload
	Lobby *lobbyFields `json:"lobby,omitempty"`
	Error string       `json:"error,omitempty"`
}

// Describe decodes what it can of a snapshot.
func Describe(snapshot *p2pnet.Snapshot) (Description, error) {
	e := Description{Providers: []providerFields{}, Objects: []events.Object{}}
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
			if e.layout, err = describeLayout(section.Data); err != nil {
				return e, fmt.Errorf("cannot read the world's scene and zones: %w", err)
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
			if section.Name == lobby.Section {
				f.Lobby = describeLobby(section.Data)
			}
		}
		e.Providers = append(e.Providers, f)
	}
	return e, nil
}

// Show prints the snapshot, with peers as peerCell names them.
func (e Description) Show(out *ui.Output, peerCell func(p2pnet.PeerID) ui.Text) {
	if out.JSON {
		out.Event("snapshot", e, "")
		return
	}
	if len(e.Providers) == 0 {
		out.Print("The snapshot is empty: the game has no providers.")
		return
	}
	text := e.providerTable(out)
	for _, f := range e.Providers {
		text += f.Lobby.lines(peerCell)
	}
	out.Print(text + e.lines() + render.RootLines(e.RootVars))
	if len(e.Objects) > 0 {
		out.Print("\n" + render.ObjectTable(out, peerCell, e.Objects))
	}
}

func (e Description) providerTable(out *ui.Output) ui.Text {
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
		switch {
		case f.Error != "":
			content = ui.Bad(ui.Escape("failed: " + f.Error).Cut(room))
		case f.Name == world.Section:
			content = ui.Count(len(e.Objects), "object")
		case f.Lobby != nil:
			content = f.Lobby.summary().Cut(room)
		}
		table.Row(ui.Escape(f.Name).Cut(nameWidth), fmt.Sprintf("%08x", f.ID), ui.Size(f.Bytes), content)
	}
	return table.Text()
}
