package render

import (
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

func (p *Printer) sceneText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Scene:
		return ui.Sprintf("* scene %s is loading", ui.Bold(e.Name))
	case events.SceneReady:
		var late []ui.Text
		for _, peer := range e.Late {
			late = append(late, p.name(peer))
		}
		return ui.Sprintf("* scene %s is ready", ui.Bold(e.Name)) + either(len(late) > 0, "; late: "+ui.Join(late, ", "), "")
	}
	return ""
}
