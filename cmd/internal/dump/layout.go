package dump

import (
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/codec"
)

// layout is the part of a world that is not an object.
type layout struct {
	Scene string       `json:"scene,omitempty"`
	Zones []zoneFields `json:"zones,omitempty"`
}

type zoneFields struct {
	Name   string              `json:"name"`
	Parent string              `json:"parent,omitempty"`
	Box    *[2]events.Position `json:"box,omitempty"`
	Keep   bool                `json:"keep,omitempty"`
}

// describeLayout reads the keys of docs/spec/world.md from a section that world.Decode has checked.
func describeLayout(data []byte) (layout, error) {
	var section struct {
		Scene struct {
			Name string `cbor:"name"`
		} `cbor:"scene"`
		Zones []zoneFields `cbor:"zones"`
	}
	err := codec.Unmarshal(data, &section)
	return layout{section.Scene.Name, section.Zones}, err
}

func (l layout) lines() (text ui.Text) {
	if l.Scene != "" {
		text = ui.Sprintf("\nThe scene is %s", l.Scene)
	}
	var names []ui.Text
	for _, z := range l.Zones {
		names = append(names, ui.Escape(z.Name))
	}
	if len(names) > 0 {
		text += "\nZones: " + ui.Join(names, ", ")
	}
	return text
}
