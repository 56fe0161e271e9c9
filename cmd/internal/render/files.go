package render

import (
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

func (p *Printer) fileText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.File:
		return ui.Sprintf("* %s %s from %s (%s) as %s", ui.Good("Saved"), ui.Bold(e.Name), p.name(e.From), ui.Size(e.Bytes), e.Path)
	case events.CaptureSaved:
		moved := either(e.MovedTo != "", "; the file that was there is now "+e.MovedTo, "")
		return ui.Sprintf("* %s the capture as %s%s", ui.Good("Saved"), ui.Bold(e.Path), moved)
	case events.Transfer:
		return p.transferText(e)
	}
	return ""
}

func (p *Printer) transferText(e events.Transfer) ui.Text {
	what := ui.Sprintf("%s %s %s", ui.Bold(e.Name), either(e.Incoming, "from", "to"), p.name(e.Peer))
	switch {
	case e.Milestone:
		return ui.Sprintf("* %s %s: %s of %s", either(e.Incoming, "Receiving", "Sending"), what, ui.Size(e.Bytes), ui.Size(e.Total))
	case !e.Done || e.Answered:
		return ""
	case e.Error != "":
		return ui.Sprintf("* %s %s: %s", ui.Warn("Stopped"), what, e.Error)
	case e.Incoming: // File follows
		return ""
	case e.Skipped > 0 && e.Skipped == e.Total:
		return ui.Sprintf("* %s has %s already", p.name(e.Peer), ui.Bold(e.Name))
	}
	return ui.Sprintf("* %s %s (%s)", ui.Good("Sent"), what, ui.Size(e.Total))
}
